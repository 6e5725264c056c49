"""Importing a user's function by name, and reporting a fault in it without a traceback."""

import importlib
import sys
import traceback
from pathlib import Path
from typing import Any

from equijax.errors import InputError, require_choice


def import_function(name: str) -> Any:
    """The function that `module:function` names. The module may be in the current directory."""
    module_name, _, function_name = name.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        module = importlib.import_module(module_name.removesuffix(".py").replace("/", "."))
    except Exception as error:
        raise InputError(
            f"Importing {module_name!r} failed with {describe_exception(error)}. "
            "Write module:function, for a module that is installed or in the current directory."
        ) from error
    functions = [key for key, value in vars(module).items() if callable(value) and not key.startswith("__")]
    require_choice(f"function of {module_name}:", function_name, functions)
    return getattr(module, function_name)


def describe_exception(error: Exception) -> str:
    """One line in place of a traceback: the error, and the last place outside any library that it passed."""
    library = ("site-packages", "dist-packages", "<frozen", str(Path(__file__).parent), sys.base_prefix + "/lib")
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not any(part in f.filename for part in library)]
    place = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
    return f"{type(error).__name__}{place}: {(str(error).strip().splitlines() or ['no message'])[0].rstrip('.')}"
