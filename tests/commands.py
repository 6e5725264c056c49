"""Running programs as a user does."""

import os
import subprocess
import sys


def started(*arguments, cwd=None, **environment):
    """The command, still running."""
    command = [sys.executable, "-m", "equijax", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    return subprocess.Popen(command, cwd=cwd, env=os.environ | environment, **pipes)


def python(*arguments, cwd=None):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", cwd=cwd, timeout=600, check=False)


def equijax(*arguments, cwd=None):
    return python("-m", "equijax", *arguments, cwd=cwd)
