"""Making an environment from its name."""

import dataclasses
import importlib
import sys
import tomllib
import types
from collections.abc import Iterable
from typing import Any

import jax.numpy as jnp
import numpy as np

from equijax.envs.contract import require_usable
from equijax.envs.environment import is_environment
from equijax.envs.gymnax_adapter import as_environment
from equijax.errors import InputError, require_choice
from equijax.support.user_code import describe_exception, import_function


def environment_ids() -> list[str]:
    """All that `gymnax.make` knows, once ours are registered with it."""
    gymnax = _import_gymnax()
    from equijax.envs.predator_prey import PredatorPrey

    if "PredatorPrey-v0" not in gymnax.registered_envs:
        gymnax.register("PredatorPrey-v0", PredatorPrey)
    return list(gymnax.registered_envs)


def make_env(name: str, overrides: Iterable[str] = ()) -> tuple[Any, Any]:
    """Make an environment from its name.

    Args:
        name: An id, ours or gymnax's, or `module:factory`. A factory returns `(env, params)`, or an `Environment`.
        overrides: Changes to the parameters, each a text such as `gravity=5`.

    Returns:
        The environment and its parameters, which are None for an `Environment`.

    Example:
        >>> env, params = make_env("CartPole-v1", ["gravity=5"])
        >>> params.gravity
        5.0
    """
    gymnax, ids = _import_gymnax(), environment_ids()
    if ":" in name:
        factory = import_function(name)
    else:
        require_choice("environment", name, ids)
    try:
        made = factory() if ":" in name else gymnax.make(name)
    except Exception as error:
        raise InputError(f"Making {name} failed with {describe_exception(error)}.") from error
    if is_environment(made):
        made = made, None
    if not (isinstance(made, tuple) and len(made) == 2 and hasattr(made[0], "step")):
        raise InputError(
            f"{name} must return (env, params) as gymnax.make does, or an ej.Environment, but returned {made!r}."
        )
    env, params = made
    for override in overrides:
        if is_environment(env):
            raise InputError(
                f"{name} returns an ej.Environment, which is already built, so --env-params cannot change it. "
                f"Set {override} in the factory, or write one factory for each variant."
            )
        params = _override(params, override)
    inherits_params = (
        getattr(type(env), "default_params", None) is gymnax.environments.environment.Environment.default_params
    )
    if inherits_params and type(params) is gymnax.EnvParams and params.max_steps_in_episode == 1:
        raise InputError(
            f"{name} has no default_params, so gymnax would end every episode after one step. "
            "Give it params with a max_steps_in_episode."
        )
    require_usable(as_environment(env, params), name)
    return env, params


class _LateSeaborn(types.ModuleType):
    """Stands in for seaborn, which is most of gymnax's import time, until gymnax draws with it."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        self.withdraw()
        return getattr(importlib.import_module("seaborn"), name)

    def withdraw(self) -> None:
        if sys.modules.get("seaborn") is self:
            del sys.modules["seaborn"]


def _import_gymnax() -> Any:
    """Not at the top of the file, because it starts the JAX backend."""
    sys.modules.setdefault("seaborn", stand_in := _LateSeaborn("seaborn"))
    try:
        return importlib.import_module("gymnax")
    finally:
        stand_in.withdraw()


def _override(params: Any, override: str) -> Any:
    if not dataclasses.is_dataclass(params) or isinstance(params, type):
        raise InputError(f"Only params that are a dataclass can be overridden. Set {override} in your factory.")
    name, _, text = (part.strip() for part in override.partition("="))
    require_choice("environment parameter", name, [field.name for field in dataclasses.fields(params)])
    if isinstance(getattr(params, name), str):
        return dataclasses.replace(params, **{name: text.strip('"')})
    old = np.asarray(getattr(params, name))
    try:
        new = np.asarray(tomllib.loads(f"value = {text.lower()}")["value"])
    except ValueError:
        new = np.asarray(text)
    if new.dtype.kind not in ("b" if old.dtype == bool else "iuf") or new.shape != old.shape or np.isnan(new).any():
        raise InputError(
            f"Cannot use {override!r}. Write a value like the default: {name}={str(old.tolist()).lower()}."
        )
    if name == "max_steps_in_episode" and not 1 <= new < 2**31:
        raise InputError(f"max_steps_in_episode must be at least 1 and below 2**31, got {text}.")
    # A whole number keeps the default's type. A fraction is never rounded, even if the default is an int.
    new = new.astype(old.dtype) if old.dtype.kind == "f" or (new == np.round(new * 1.0)).all() else new
    return dataclasses.replace(params, **{name: jnp.asarray(new) if new.ndim else new.item()})
