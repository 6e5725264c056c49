"""An environment's parameters and spaces as JSON, and how two such records differ. Comparing imports no JAX."""

import dataclasses
import enum
import hashlib
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from equijax.errors import InputError
from equijax.spaces import describe_space

_MOST_LISTED_ENTRIES = 64
"""A larger array is stored as its shape and a digest."""
_MOST_NAMED_DIFFERENCES = 5


def record_of_env(env: Any, spec: Any) -> dict[str, Any]:
    """Every parameter's value and the action space of an `Environment`, with its `ObservationSpec`."""
    space = describe_space(env.action_space)
    return _as_json({"params": env.params, "obs_shape": spec.shape, "obs_classes": spec.classes, "action_space": space})


def has_default_params(env: Any) -> bool:
    """Whether the parameters of a registered environment are those that `gymnax.make` gives. Others have none."""
    defaults = getattr(getattr(env, "env", None), "default_params", None)
    return defaults is not None and not differences(_as_json(defaults), _as_json(env.params))


def require_same_env(folder: Path, saved: dict[str, Any] | None, current: dict[str, Any]) -> None:
    """Refuse an environment that differs from a folder's record of it, if the folder has one."""
    if saved and (changes := differences(saved, current)):
        raise InputError(
            f"The environment has changed since {folder} was started (then and now): {changes}. "
            "Undo the change, or train again in a new folder."
        )


def differences(first: Any, second: Any) -> str:
    """What differs between two records, as in `params.gravity is 9.8 and 5`. Empty if nothing does."""
    found = _differences("", first, second)
    more = len(found) - _MOST_NAMED_DIFFERENCES
    return "; ".join(found[:_MOST_NAMED_DIFFERENCES]) + (f"; and {more} more" if more > 0 else "")


def _differences(name: str, first: Any, second: Any) -> list[str]:
    if isinstance(first, dict) and isinstance(second, dict):
        return [
            found
            for key in first | second
            for found in _differences(f"{name}.{key}", first.get(key, "absent"), second.get(key, "absent"))
        ]
    return [] if _agree(first, second) else [f"{name[1:]} is {json.dumps(first)} and {json.dumps(second)}"]


def _agree(first: Any, second: Any) -> bool:
    """A parameter that is computed may be rounded differently on another machine."""
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and not any(map(differences, first, second))
    if {type(first), type(second)} in ({float}, {float, int}):
        return math.isclose(first, second, rel_tol=1e-6)
    return first == second


def _as_json(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)  # JSON has no infinity
    if value is None or isinstance(value, str | int):
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: _as_json(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return _as_json(value._asdict())
    if isinstance(value, Mapping):
        return {str(key): _as_json(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        entries = [_as_json(entry) for entry in value]
        return entries if len(entries) <= _MOST_LISTED_ENTRIES else _digest([len(value)], json.dumps(entries).encode())
    if hasattr(value, "dtype") and hasattr(value, "shape") and not isinstance(value, type):
        return _array_as_json(value)
    # The text of a function or of any other object may hold its address, which differs in each process.
    return f"<{getattr(value, '__qualname__', type(value).__qualname__)}>"


def _array_as_json(value: Any) -> Any:
    import jax

    array = np.asarray(jax.random.key_data(value) if jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key) else value)
    if array.size <= _MOST_LISTED_ENTRIES or array.dtype.kind not in "biuf":
        return _as_json(array.tolist())
    # In fixed types, so that JAX's 64-bit mode leaves the digest as it is.
    return _digest(list(array.shape), array.astype("<f4" if array.dtype.kind == "f" else "<i8").tobytes())


def _digest(shape: list[int], content: bytes) -> dict[str, Any]:
    return {"shape": shape, "sha256": hashlib.sha256(content).hexdigest()}
