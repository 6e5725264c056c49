"""Environments in the style of gymnax 0.0.9, whose `terminated` is also true at the time limit.

Taking such a step again under a later limit tells the limit from a real termination on the last step.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.interpreters.partial_eval import dce_jaxpr

from equijax.envs.environment import Outcome

_LIMIT = "max_steps_in_episode"


def may_terminate_at_limit(env: Any, params: Any, key: jax.Array, state: Any, action: jax.Array) -> bool:
    """Whether a step computes `terminated` from the time limit in `params`. This only traces the step."""
    if not dataclasses.is_dataclass(params) or _LIMIT not in (field.name for field in dataclasses.fields(params)):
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
    limit = getattr(params, _LIMIT)
    later = step(_with_limit(params, limit + (limit < 2**31 - 1)))  # the largest int32 cannot grow
    seen = [(own.final_obs, own.reward) for own in (outcome, later)]
    alike = jnp.array(jax.tree.leaves(jax.tree.map(jnp.allclose, *seen))).all()
    return jnp.where(outcome.truncated & alike, outcome.terminated & later.terminated, outcome.terminated)


def _with_limit(params: Any, limit: Any) -> Any:
    return dataclasses.replace(params, **{_LIMIT: limit})
