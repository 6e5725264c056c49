"""From whatever a user passes as an environment to the adapter for its simulator. No simulator is imported to ask."""

from collections.abc import Callable
from typing import Any

from equijax.envs.environment import Environment, is_environment
from equijax.envs.gymnax_adapter import GymnaxEnvironment
from equijax.envs.host.environment import HostEnvironment
from equijax.envs.host.envpool_adapter import EnvPoolEnvironment
from equijax.envs.host.gymnasium_adapter import GymnasiumEnvironment
from equijax.envs.playground_adapter import PlaygroundEnvironment
from equijax.errors import InputError

AnyEnvironment = Environment | HostEnvironment

_CLASSES = (
    *("mujoco_playground.MjxEnv", "envpool.GymnasiumEnvPoolMixin", "envpool.EnvPoolMixin"),
    *("gymnasium.VectorEnv", "gymnasium.Env"),
)


def as_environment(env: Any, params: Any) -> Any:
    """An `Environment` or a `HostEnvironment` for any simulator's environment, or a function that makes one."""
    if is_environment(env) or isinstance(env, HostEnvironment):
        return env
    make = env if isinstance(env, type) or (callable(env) and not hasattr(env, "step")) else None
    env = make() if make else env
    if make and (isinstance(env, tuple) or is_environment(env)):  # as `module:factory` may return
        return as_environment(*env) if isinstance(env, tuple) else env
    if simulator_of(env):
        return adapter_for(env, params, make)
    return GymnaxEnvironment(env, env.default_params if params is None else params)


def simulator_of(env: Any) -> str | None:
    """The name of the most specific class of Gymnasium, EnvPool or Playground that it is an instance of, if any."""
    bases = {f"{base.__module__.partition('.')[0]}.{base.__name__}" for base in type(env).__mro__}
    return next((name for name in _CLASSES if name in bases), None)


def adapter_for(env: Any, params: Any, make: Callable[[], Any] | None) -> AnyEnvironment:
    """For an environment of Gymnasium, EnvPool or Playground. `make` gives further ones like it."""
    match simulator_of(env):
        case "mujoco_playground.MjxEnv":
            return PlaygroundEnvironment(env, params)
        case "envpool.GymnasiumEnvPoolMixin":
            return EnvPoolEnvironment(env)
        case "envpool.EnvPoolMixin":
            raise InputError("It is a pool with DeepMind's interface. Make it with envpool.make_gymnasium.")
        case "gymnasium.VectorEnv":
            raise InputError(
                "It is a vector environment. Give a single Gymnasium environment, or an EnvPool without wrappers: "
                "equijax makes --num-envs of them for each seed."
            )
    return GymnasiumEnvironment(make, env) if make else GymnasiumEnvironment.from_instance(env)
