"""The numbers that an environment reports beside its reward, such as the reward's terms. Imports no JAX."""

from collections.abc import Mapping
from typing import Any

import numpy as np

_BOOKKEEPING = ("discount", "terminated", "truncated", "final_observation", "env_id", "elapsed_step")
"""What gymnax and EnvPool add to every step's info."""


def numbers_in(info: Any, shape: tuple[int, ...] = ()) -> dict[str, Any]:
    """The entries of a step's info that are real numbers or flags of that shape, sorted by name. They may be traced."""

    def is_number(value: Any) -> bool:
        if isinstance(value, int | float):
            return shape == ()
        dtype = getattr(value, "dtype", None)
        return isinstance(dtype, np.dtype) and dtype.kind in "biuf" and value.shape == shape

    entries = info.items() if isinstance(info, Mapping) else ()
    found = {name: value for name, value in entries if name and isinstance(name, str) and is_number(value)}
    return {name: found[name] for name in sorted(found) if name not in _BOOKKEEPING}
