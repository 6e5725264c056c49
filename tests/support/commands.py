"""Running programs as a user does."""

import contextlib
import io
import os
import subprocess
import sys
from unittest import mock

from equijax.cli import main
from equijax.experiments.identity import identity


def started(*arguments, cwd=None, **environment):
    """The command, still running."""
    command = [sys.executable, "-m", "equijax", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    return subprocess.Popen(command, cwd=cwd, env=os.environ | environment, **pipes)


def python(*arguments, cwd=None):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", cwd=cwd, timeout=600, check=False)


@contextlib.contextmanager
def compiled_once():
    """Runs in this process that have the same settings share their programs, which spares tracing them again."""
    from equijax.runner.programs import Programs

    made = {}

    def programs(trainer, sharding, rates):
        key = repr((identity(trainer.config), sharding.seeds, sharding.group, list(rates)))
        if key not in made:
            made[key] = Programs(trainer, sharding, rates)
        return made[key]

    with mock.patch("equijax.experiments.checkpointing.compile_programs", programs):
        yield


def equijax(*arguments, cwd="."):
    """The command in this process, which spares its imports."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.chdir(cwd), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
    return subprocess.CompletedProcess(arguments, status, out.getvalue(), err.getvalue())
