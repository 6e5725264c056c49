"""Taking a gymnax step again under a later time limit, which shows what the limit hid.

In the style of gymnax 0.0.9, `terminated` is also true at the limit. Behind some wrappers, the reset hides the
final observation.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.interpreters.partial_eval import dce_jaxpr

from equijax.envs.environment import Outcome
from equijax.errors import InputError
from equijax.support.pytrees import all_close

_LIMIT = "max_steps_in_episode"


def may_terminate_at_limit(env: Any, params: Any, key: jax.Array, state: Any, action: jax.Array) -> bool:
    """Whether a step computes `terminated` from the time limit in `params`. This only traces the step."""
    if not _has_limit(params):
        return False
    is_limit = [path == (jax.tree_util.GetAttrKey(_LIMIT),) for path, _ in jax.tree.leaves_with_path(params)]
    if not any(is_limit):
        return True  # a static field leaves no trace

    def terminated(limit: jax.Array) -> jax.Array:
        return env.step(key, state, action, _with_limit(params, limit))[3]

    try:
        traced = jax.make_jaxpr(terminated)(getattr(params, _LIMIT))
    except (jax.errors.ConcretizationTypeError, jax.errors.TracerIntegerConversionError):
        return True  # a step without jit may use the limit in Python
    _, (limit_is_used,) = dce_jaxpr(traced.jaxpr, [True] * len(traced.out_avals))
    return limit_is_used


def really_terminated(step: Callable[[Any], Outcome], params: Any, outcome: Outcome) -> jax.Array:
    """The `terminated` of `outcome = step(params)`, unless the episode would have gone on under a later limit.

    A limit that shows in the observation or the reward is the task's own horizon, and stays a termination.
    """
    later = step(_with_later_limit(params))
    alike = all_close((outcome.final_obs, outcome.reward), (later.final_obs, later.reward))
    return jnp.where(outcome.truncated & alike, outcome.terminated & later.terminated, outcome.terminated)


def observation_without_reset(step: Callable[[Any], Outcome], params: Any) -> Any:
    """The final observation, given a `step(params)` whose `final_obs` is that of the next episode once one ends.

    Under a later limit there is no reset. After a termination there still is, but no value is needed, so it is zero.
    """
    if not _has_limit(params):
        raise InputError(
            'A wrapper changes the observation, but not info["final_observation"], which the last step of an '
            "episode is valued by. Change both alike in its step."
        )
    later = step(_with_later_limit(params))
    return jax.tree.map(lambda obs: jnp.where(later.terminated, jnp.zeros_like(obs), obs), later.final_obs)


def without_limit(params: Any) -> Any:
    """The parameters with a time limit that no short trial reaches."""
    return _with_limit(params, max(getattr(params, _LIMIT), 1000)) if _has_limit(params) else params


def _has_limit(params: Any) -> bool:
    return dataclasses.is_dataclass(params) and _LIMIT in (field.name for field in dataclasses.fields(params))


def _with_later_limit(params: Any) -> Any:
    limit = getattr(params, _LIMIT)
    return _with_limit(params, limit + (limit < 2**31 - 1))  # the largest int32 cannot grow


def _with_limit(params: Any, limit: Any) -> Any:
    return dataclasses.replace(params, **{_LIMIT: limit})
