"""Running the examples on a page of the manual."""

import contextlib
import re
import shlex
import sys
import types

import pytest

from commands import equijax

WITH_EXTRAS = ("simulators.md", "robots.md", "blocks.md", "onnx.md")
"""The pages whose examples need the simulators, and so run in tests/simulators."""
_STATUSES = {"Verdict: fail": 1, "Verdict: none": 1, "Verdict: cannot tell": 3}


def run_examples(page, folder):
    """A block whose first line is `# NAME.py` or `# NAME.toml` is saved. A console block's output must appear."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "example", program := types.ModuleType("example"))
        for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE):
            if saved := re.match(r"# (\w+\.(py|toml))\n", block):
                (folder / saved[1]).write_text(block, "utf-8")
            elif language == "python":
                with contextlib.chdir(folder):
                    exec(block, vars(program))
            elif language == "console":
                _run_commands(block, folder)
            else:
                assert language == "sh", "only commands for a shell, such as installing, may go untested"


def _run_commands(block, folder):
    for command, *shown in map(str.splitlines, block.split("$ equijax ")[1:]):
        done = equijax(*shlex.split(command, comments=True), cwd=folder)
        assert done.returncode == max((_STATUSES.get(line, 0) for line in shown), default=0), done.stderr
        for part in (part.strip() for line in shown for part in line.split("…")):
            assert part in done.stdout + done.stderr
