"""Running programs as a user does."""

import subprocess
import sys


def python(*arguments, cwd=None):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", cwd=cwd, timeout=600, check=False)


def equijax(*arguments, cwd=None):
    return python("-m", "equijax", *arguments, cwd=cwd)
