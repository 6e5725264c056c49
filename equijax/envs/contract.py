"""What training needs of a gymnax environment. It is checked by tracing, so nothing is compiled or allocated."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from equijax.errors import InputError
from equijax.spaces import require_supported
from equijax.support.user_code import describe_exception

MAX_STATE_BYTES = 2**26


def require_usable(env: Any, params: Any, name: str) -> None:
    """Trace a reset and a step, so that a faulty environment is named before any long work."""

    def reset_and_step() -> Any:
        key, space = jax.random.key(0), env.action_space(params)
        _, state = env.reset(key, params)
        require_supported(space)
        action = jnp.zeros((), int) if hasattr(space, "n") else jnp.zeros(space.shape, jnp.float32)
        return env.step(key, state, action, params)

    try:
        outcome = jax.eval_shape(reset_and_step)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"A first reset and step of {name} failed with {describe_exception(error)}.{_remedy(env, error)}"
        ) from error
    if len(outcome) != 6 or "final_observation" not in outcome[-1]:
        raise InputError(
            f"{name}'s step must return (obs, state, reward, terminated, truncated, info), with "
            'info["final_observation"]. Subclass the Environment of gymnax 1.1, and write step_env.'
        )
    if outcome[2].size != 1:
        raise InputError(f"{name} must give one reward for a step, but gave shape {outcome[2].shape}. Sum them.")
    if (size := bytes_of(outcome[1])) > MAX_STATE_BYTES:
        raise InputError(
            f"One state of {name} takes {size / 2**20:,.0f} MiB, and the limit is {MAX_STATE_BYTES // 2**20} MiB. "
            "Move what never changes, such as a map or a data set, from the state to the params."
        )


def bytes_of(tree: Any) -> int:
    """The size of a pytree's arrays, which may be traced or only described."""
    return sum(int(np.prod(leaf.shape)) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def _remedy(env: Any, error: Exception) -> str:
    """For the two faults whose own messages do not say what to change."""
    if (
        isinstance(error, NotImplementedError)
        and _inherited(env, "is_terminated")
        and not _inherited(env, "is_terminal")
    ):
        return (
            " It defines is_terminal, as for gymnax 0.0.9, but gymnax 1.1's discount calls is_terminated. "
            "Rename is_terminal to is_terminated, and leave the time limit out of it."
        )
    if isinstance(error, TypeError) and jax.config.values["jax_enable_x64"]:
        return " JAX is in 64-bit mode, in which many environments mix their types. Unset JAX_ENABLE_X64."
    return ""


def _inherited(env: Any, method: str) -> bool:
    from gymnax.environments.environment import Environment  # late: it starts the JAX backend

    return getattr(getattr(env, method, None), "__func__", None) is getattr(Environment, method)
