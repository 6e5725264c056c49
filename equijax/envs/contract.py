"""Refusing a faulty environment before any long work. It is only traced, so nothing is compiled or allocated."""

from typing import Any

import jax
import jax.numpy as jnp

from equijax.envs.adapters import AnyEnvironment
from equijax.envs.environment import Environment, Outcome
from equijax.envs.gymnax_adapter import GymnaxEnvironment
from equijax.envs.host.environment import HostEnvironment
from equijax.errors import InputError
from equijax.spaces import Box, describe_space
from equijax.support.pytrees import bytes_of, first_row, types_and_shapes
from equijax.support.user_code import describe_exception

MAX_STATE_BYTES = 2**26


def require_usable(env: AnyEnvironment, name: str) -> None:
    """Trace a reset and a step. An environment on the host has taken real ones as its adapter was built."""
    if isinstance(env, HostEnvironment):
        return
    try:
        space = describe_space(env.action_space, bounds=False)
        action = jnp.zeros(space.shape, jnp.float32 if isinstance(space, Box) else int)
        state = env.trace_own_step(action) if isinstance(env, GymnaxEnvironment) else _traced_step(env, action)
    except InputError as error:
        raise InputError(f"Cannot use {name}. {error}") from error
    except Exception as error:
        raise InputError(
            f"A first reset and step of {name} failed with {describe_exception(error)}.{_remedy(env, error)}"
        ) from error
    if (size := bytes_of(state)) > MAX_STATE_BYTES:
        raise InputError(
            f"One state of {name} takes {size / 2**20:,.0f} MiB, and the limit is {MAX_STATE_BYTES // 2**20} MiB. "
            "Move what never changes, such as a map or a data set, from the state to the params."
        )


def _traced_step(env: Environment, action: jax.Array) -> Any:
    """The shapes of one state, once a batch of three is seen to keep to the protocol."""

    def reset_and_step() -> Any:
        key = jax.random.key(0)
        obs, state = env.reset(key, 3)
        drawn = first_row(env.draw(key, key, (1, 3)))
        return (obs, state), env.step(state, jnp.stack([action] * 3), drawn)

    first, (*following, outcome) = jax.eval_shape(reset_and_step)
    if not isinstance(outcome, Outcome) or len(following) != 2:
        raise InputError("Its step must return (obs, state, ej.Outcome(reward, terminated, truncated, final_obs)).")
    found = {name: (x.shape, x.dtype.name) for name, x in zip(outcome._fields, outcome[:3], strict=False)}
    if found != {"reward": ((3,), "float32"), "terminated": ((3,), "bool"), "truncated": ((3,), "bool")}:
        raise InputError(
            f"For 3 environments, a step must give 3 float32 rewards and 3 of each flag, but gave {found}."
        )
    if wrong := [name for name, x in (outcome.info or {}).items() if getattr(x, "shape", None) != (3,)]:
        raise InputError(f"Its info {wrong[0]!r} must hold one number for each environment.")
    before, after = types_and_shapes((*first, first[0])), types_and_shapes((*following, outcome.final_obs))
    if before != after or any(leaf.shape[:1] != (3,) for leaf in jax.tree.leaves(first)):
        raise InputError(
            "Each array of (obs, state, final_obs) needs one row for each of 3 environments, and one shape and type "
            f"throughout. After a reset they are {before}, and after a step {after}."
        )
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), first[1])


def _remedy(env: Environment, error: Exception) -> str:
    """For the two faults whose own messages do not say what to change."""
    unwritten = isinstance(error, NotImplementedError) and isinstance(env, GymnaxEnvironment)
    if unwritten and _inherited(env, "is_terminated") and not _inherited(env, "is_terminal"):
        return (
            " It defines is_terminal, as for gymnax 0.0.9, but gymnax 1.1's discount calls is_terminated. "
            "Rename is_terminal to is_terminated, and leave the time limit out of it."
        )
    if isinstance(error, TypeError) and jax.config.values["jax_enable_x64"]:
        return " JAX is in 64-bit mode, in which many environments mix their types. Unset JAX_ENABLE_X64."
    return ""


def _inherited(adapter: Any, method: str) -> bool:
    return getattr(getattr(adapter.env, method, None), "__qualname__", None) == f"Environment.{method}"
