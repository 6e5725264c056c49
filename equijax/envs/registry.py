"""Making an environment from its name."""

import contextlib
import dataclasses
import importlib
import inspect
import sys
import tomllib
import types
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np

from equijax.envs.adapters import adapter_for, as_environment, simulator_of
from equijax.envs.contract import require_usable
from equijax.envs.environment import is_environment
from equijax.envs.gymnax_adapter import GymnaxEnvironment
from equijax.envs.host.gymnasium_batch import call_factory
from equijax.envs.simulators import SIMULATORS, arguments_in, defaults_of, named_parameters
from equijax.errors import InputError, require_choice
from equijax.support.extras import remedy_for
from equijax.support.user_code import Given, describe_exception, import_function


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
        name: An id of ours or of gymnax's, `gymnasium/ID`, `envpool/ID`, `playground/NAME`, or `module:factory`. A
            factory returns `(env, params)` as gymnax does, an `Environment`, or an environment of those simulators.
        overrides: Changes to the parameters, each a text such as `gravity=5`.

    Returns:
        The environment and its parameters, which are None for all but gymnax's environments.

    Example:
        >>> env, params = make_env("CartPole-v1", ["gravity=5"])
        >>> params.gravity
        5.0
    """
    simulator, _, task = name.partition("/")
    if isinstance(name, Given):
        env, params = _from_object(name, list(overrides))
    elif ":" in name:
        env, params = _from_factory(name, list(overrides))
    elif task and simulator in SIMULATORS:
        with _making(name):
            env, params = SIMULATORS[simulator](task, overrides), None
    else:
        _require_id(name)
        with _making(name):
            env, params = _import_gymnax().make(name)
        params = _gymnax_params(name, env, params, overrides)
    require_usable(as_environment(env, params), name)
    return env, params


def _require_id(name: str) -> None:
    try:
        require_choice("environment", name, environment_ids())
    except InputError as error:
        task = name.rpartition("/")[2]
        names = ", ".join(f"{simulator}/{task}" for simulator in SIMULATORS)
        raise InputError(f"{error} For a task of another simulator, write one of {names}.") from None


@contextlib.contextmanager
def _making(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot use {name}. {error}") from error.__cause__
    except Exception as error:
        raise InputError(f"Making {name} failed with {describe_exception(error)}.{remedy_for(error)}") from error


def _from_object(name: Given, overrides: list[str]) -> tuple[Any, Any]:
    env, params = name.value
    with _making(name):
        if overrides and (inspect.isclass(env) or inspect.isfunction(env)) and named_parameters(env):
            env, overrides = partial(env, **arguments_in(overrides, *defaults_of(env))), []
        env = as_environment(env, params)
    if isinstance(env, GymnaxEnvironment):
        return env.env, _gymnax_params(name, env.env, env.params, overrides)
    if overrides:
        raise InputError(
            "This environment is already built, so env_params cannot change it. Pass a function that takes them."
        )
    return env, None


def _from_factory(name: str, overrides: list[str]) -> tuple[Any, Any]:
    """Overrides change gymnax's params. For any other simulator they are the factory's arguments."""
    environment_ids()  # a factory may ask gymnax for one of ours
    factory = import_function(name)
    with _making(name):
        takes_overrides = any(own.default is own.empty for own in named_parameters(factory))
        made = None if takes_overrides and overrides else factory()
        arguments = {}
        if overrides and (takes_overrides or simulator_of(_pair(made)[0])):
            arguments, overrides = arguments_in(overrides, *defaults_of(factory)), []
            made = factory(**arguments)
        env, params = _pair(made)
        if simulator_of(env):
            return adapter_for(env, params, partial(call_factory, name, arguments)), None
    if not hasattr(env, "step") or not (isinstance(made, tuple) or is_environment(env)):
        raise InputError(
            f"{name} must return (env, params) as gymnax.make does, an ej.Environment, or an environment of "
            f"Gymnasium, EnvPool or Playground, but returned {made!r}."
        )
    if is_environment(env) and overrides:
        raise InputError(
            f"{name} returns an ej.Environment, which is already built, so --env-params cannot change it. "
            f"Set {overrides[0]} in the factory, or write one factory for each variant."
        )
    return env, _gymnax_params(name, env, params, overrides)


def _pair(made: Any) -> tuple[Any, Any]:
    return made if isinstance(made, tuple) and len(made) == 2 else (made, None)


def _gymnax_params(name: str, env: Any, params: Any, overrides: Iterable[str]) -> Any:
    gymnax = _import_gymnax()
    for override in overrides:
        params = _override(params, override)
    inherits_params = (
        getattr(type(env), "default_params", None) is gymnax.environments.environment.Environment.default_params
    )
    if inherits_params and type(params) is gymnax.EnvParams and params.max_steps_in_episode == 1:
        raise InputError(
            f"{name} has no default_params, so gymnax would end every episode after one step. "
            "Give it params with a max_steps_in_episode."
        )
    return params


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
