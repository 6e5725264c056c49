"""Optional packages, and how to install one that is missing."""

import importlib.util
import warnings
from typing import Any

from equijax.errors import InputError

_EXTRA_OF_MODULE = {"mujoco": "gymnasium", "envpool": "envpool", "mujoco_playground": "playground", "onnx": "onnx"}


def imported(module: str) -> Any:
    if importlib.util.find_spec(module) is None:
        raise InputError(_install(_EXTRA_OF_MODULE[module]))
    return importlib.import_module(module)


def remedy_for(error: BaseException | None) -> str:
    """How to install the extra, if the error or one of its causes is that of a missing simulator."""
    while error is not None:
        if isinstance(error, ModuleNotFoundError) and error.name in _EXTRA_OF_MODULE:
            return f" {_install(_EXTRA_OF_MODULE[error.name])}"
        error = error.__cause__
    return ""


def ignore_warnings_of_libraries() -> None:
    """Of changes that other libraries have yet to follow, and users cannot mend. Call it only in our own processes."""
    warnings.filterwarnings("ignore", category=DeprecationWarning, module="tensorflow_probability")
    warnings.filterwarnings("ignore", "np.append converted", FutureWarning, r"(mujoco|gymnasium)\.")


def _install(extra: str) -> str:
    return (
        f"It needs equijax's extra {extra!r}. In your clone of equijax, run uv sync --extra {extra}, or without uv, "
        f'pip install ".[{extra}]"'
    )
