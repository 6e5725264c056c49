"""Environments of Gymnasium, EnvPool and Playground from their names. A simulator is imported only when asked for."""

import ast
import contextlib
import difflib
import inspect
import io
import subprocess
import tomllib
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from numbers import Real
from typing import Any

from flax import traverse_util

from equijax.envs.adapters import AnyEnvironment
from equijax.envs.host.envpool_adapter import POOL_SETTINGS, EnvPoolEnvironment
from equijax.envs.host.gymnasium_adapter import GymnasiumEnvironment
from equijax.envs.playground_adapter import PlaygroundEnvironment
from equijax.errors import InputError, require_choice, require_integer
from equijax.support.extras import imported


def arguments_in(overrides: Iterable[str], defaults: Mapping[str, Any], only_those: bool = True) -> dict[str, Any]:
    """Texts such as `frame_skip=2` as a constructor's arguments. Each must be of the kind that its default is."""
    arguments = {}
    for override in overrides:
        name, equals, text = (part.strip() for part in override.partition("="))
        if not (name and equals and text):
            raise InputError(f"Cannot use {override!r}. Write an environment parameter as name=value.")
        if only_those:
            require_choice("environment parameter", name, defaults)
        default = defaults.get(name)
        value = text.strip("\"'") if isinstance(default, str) else _literal(text)
        if _kind_of(default) and value is not None and (_kind_of(value) != _kind_of(default) or value != value):
            example = str(list(default) if isinstance(default, tuple) else default).lower()
            raise InputError(f"Cannot use {override!r}. Write a value like the default: {name}={example}.")
        if isinstance(default, int) and isinstance(value, float) and value.is_integer():
            value = int(value)
        if name == "max_episode_steps":
            require_integer(name, value, most=2**31 - 1)
        arguments[name] = type(default)(value) if isinstance(default, float | tuple) and value is not None else value
    return arguments


def named_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    parameters = inspect.signature(function).parameters.values()
    return [own for own in parameters if own.kind in (own.POSITIONAL_OR_KEYWORD, own.KEYWORD_ONLY)]


def defaults_of(function: Callable[..., Any]) -> tuple[dict[str, Any], bool]:
    """A function's named parameters with their defaults or None, and whether it takes no others."""
    defaults = {own.name: None if own.default is own.empty else own.default for own in named_parameters(function)}
    return defaults, all(own.kind != own.VAR_KEYWORD for own in inspect.signature(function).parameters.values())


def _literal(text: str) -> Any:
    """A value as TOML or Python writes it, and otherwise the text itself."""
    with contextlib.suppress(ValueError):
        return tomllib.loads(f"value = {text}")["value"]
    with contextlib.suppress(ValueError, SyntaxError):
        return ast.literal_eval(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def _kind_of(value: Any) -> Any:
    return next((kind for kind in (bool, Real, list | tuple) if isinstance(value, kind)), None)


def _gymnasium(task: str, overrides: Iterable[str]) -> AnyEnvironment:
    import gymnasium
    from gymnasium.envs.registration import load_env_creator

    _require_task("Gymnasium", task, gymnasium.registry)
    spec = gymnasium.spec(task)
    if "envs.mujoco" in str(spec.entry_point):
        imported("mujoco")
    creator: Any = load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
    defaults, only_those = defaults_of(creator)
    arguments = arguments_in(overrides, defaults | {"max_episode_steps": 1}, only_those)
    if "render_mode" in arguments:
        raise InputError("Leave out render_mode. To see an episode, use equijax eval.")
    # The adapter tries the environment once. Gymnasium's checker would repeat its warnings in every worker.
    make = partial(gymnasium.make, spec, **{"disable_env_checker": True} | arguments)
    return GymnasiumEnvironment(make, make())


def _envpool(task: str, overrides: Iterable[str]) -> AnyEnvironment:
    envpool = imported("envpool")
    _require_task("EnvPool", task, envpool.list_all_envs())
    defaults = {name: x for name, x in envpool.make_spec(task).config._asdict().items() if name not in POOL_SETTINGS}
    with warnings.catch_warnings(action="ignore"):
        return EnvPoolEnvironment(envpool.make_gymnasium(task, **arguments_in(overrides, defaults)))


def _playground(task: str, overrides: Iterable[str]) -> AnyEnvironment:
    registry = imported("mujoco_playground").registry
    _require_task("Playground", task, registry.ALL_ENVS)
    defaults = traverse_util.flatten_dict(registry.get_default_config(task).to_dict(), sep=".")
    with contextlib.redirect_stdout(io.StringIO()):  # it prints a line for a task that has none
        randomize = registry.get_domain_randomizer(task)
    arguments = arguments_in(overrides, defaults | {"domain_randomization": True})
    if arguments.get("domain_randomization") and randomize is None:
        raise InputError("Playground has no domain randomiser for it. Return (env, randomiser) from a factory.")
    randomize = randomize if arguments.pop("domain_randomization", True) else None
    try:
        env = registry.load(task, config_overrides={"impl": "jax"} | arguments)
    except subprocess.CalledProcessError as error:
        raise InputError(
            "Playground could not download its robot models from GitHub, as it does on first use. Load the task once "
            "on a machine with internet access, or use EnvPool's version of it, which needs no download."
        ) from error
    return PlaygroundEnvironment(env, randomize)


SIMULATORS = {"gymnasium": _gymnasium, "envpool": _envpool, "playground": _playground}
"""For each prefix of an environment's name, a function of the rest of the name and the overrides."""


def _require_task(simulator: str, task: str, tasks: Iterable[str]) -> None:
    """A simulator has too many tasks to list."""
    by_lower_case = {name.lower(): name for name in tasks}
    if task not in tasks:
        nearest = [by_lower_case[name] for name in difflib.get_close_matches(task.lower(), by_lower_case, 5, 0.4)]
        raise InputError(f"{simulator} has no task {task!r}. The nearest names are: {', '.join(nearest) or 'none'}.")
