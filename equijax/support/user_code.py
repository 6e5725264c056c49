"""Importing a user's function by name, and reporting a fault in it without a traceback."""

import importlib
import sys
import sysconfig
import traceback
from pathlib import Path
from typing import Any, Self

from equijax.errors import InputError, require_choice

_OBJECT = "<object>:"


class Given(str):
    """Stands for `module:factory` where a user passes the object itself. A run folder keeps only this name."""

    value: Any

    def __new__(cls, value: Any, label: str) -> Self:
        name = super().__new__(cls, _OBJECT + label)
        name.value = value
        return name

    def __deepcopy__(self, memo: object) -> Self:
        return self  # the object may not allow copies


def import_function(name: str) -> Any:
    """The function that `module:function` names. The module may be in the current directory."""
    if isinstance(name, Given):
        return lambda: name.value
    if name.startswith(_OBJECT):
        raise InputError(
            f"This run was given its {name.removeprefix(_OBJECT)} as a Python object, which a folder cannot hold. "
            "Pass it again as env= or network=, to ej.resume, ej.evaluate, ej.load_policy or ej.train."
        )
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


def describe_exception(error: BaseException) -> str:
    """One line in place of a traceback: the error and where it arose, then the same for its innermost cause."""
    chain = [error]
    while (cause := _cause_of(chain[-1])) and cause not in chain:
        chain.append(cause)
    # JAX adds a cause of its own, which holds only the frames that it has hidden.
    innermost = [link for link in chain if type(link).__module__ != "jax._src.traceback_util"][-1]
    return _describe(error) if innermost is error else f"{_describe(error)}, caused by {_describe(innermost)}"


def _cause_of(error: BaseException) -> BaseException | None:
    return error.__cause__ if error.__suppress_context__ else error.__context__


def _describe(error: BaseException) -> str:
    """Names the innermost frame. If that is in a library, also the line of the user's that led there."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not _is_ours_or_pythons(frame.filename)]
    own = [frame for frame in frames if not _is_installed(frame.filename)]
    lines = str(error).strip().splitlines() or ["no message"]
    message = " ".join(lines[:2] if lines[0].endswith(":") else lines[:1]).rstrip(".")
    if not frames:
        return f"{type(error).__name__}: {message}"
    text = f"{type(error).__name__} at {frames[-1].filename}:{frames[-1].lineno}: {message}"
    if own and own[-1] is not frames[-1]:
        return f"{text} (in {frames[-1].name}, reached from {own[-1].filename}:{own[-1].lineno})"
    return text


def _is_installed(filename: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(filename).parts)


def _is_ours_or_pythons(filename: str) -> bool:
    if filename.startswith(("<frozen", "<string>")) or Path(filename).is_relative_to(Path(__file__).parents[1]):
        return True
    return Path(filename).is_relative_to(sysconfig.get_path("stdlib")) and not _is_installed(filename)
