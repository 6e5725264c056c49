"""Running a policy in a batch of gymnax environments."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from equijax.actions import ActionMap
from equijax.envs.contract import bytes_of
from equijax.envs.time_limits import Outcome, may_terminate_at_limit, really_terminated
from equijax.ppo.sampling import draw_noise, sample_with
from equijax.support.names import EXPANDED

_SMALL_STATE_BYTES = 256


class EnvCarry(NamedTuple):
    """Where each environment stands."""

    obs: jax.Array
    env_state: Any


class Transition(NamedTuple):
    """Arrays of shape (time, envs, ...)."""

    obs: jax.Array
    sample: jax.Array
    log_prob: jax.Array
    reward: jax.Array
    terminated: jax.Array
    truncated: jax.Array
    next_obs: jax.Array
    """What the step led to, before any reset."""

    @property
    def done(self) -> jax.Array:
        return self.terminated | self.truncated


@dataclass(frozen=True)
class Simulator:
    """An environment, and the network that acts in it."""

    env: Any
    env_params: Any
    network: Any
    actions: Any
    """Called on samples, it gives the environment's actions."""
    greedy: bool = False
    """Whether to take the distribution's mode in place of a sample."""

    def reset(self, key: jax.Array, num_envs: int) -> EnvCarry:
        position = jax.vmap(lambda key: self.env.reset(key, self.env_params))(jax.random.split(key, num_envs))
        # Without weak types, a state has the same type before and after a step.
        return EnvCarry(*jax.tree.map(lambda leaf: leaf.astype(leaf.dtype), position))

    def unroll(self, variables: Any, start: EnvCarry, key: jax.Array, steps: int) -> tuple[EnvCarry, Transition]:
        """Take that many steps in every environment, resetting each as its episode ends."""
        (like, _), expanded = self.network.apply(variables, start.obs, mutable=[EXPANDED])
        noise_key, step_key, reset_key = jax.random.split(key, 3)
        shape = (steps, len(start.obs))
        resets: Any = jax.random.split(reset_key, shape) if self._steps_plainly else None
        # Drawing all resets at once is faster, but holds a state for every step. The results are the same.
        ahead = bytes_of(start.env_state) <= 2 * bytes_of(start.obs) + _SMALL_STATE_BYTES * len(start.obs)
        if ahead and resets is not None:
            resets = jax.vmap(self._fresh)(resets)

        def step(position: EnvCarry, drawn: Any) -> tuple[EnvCarry, Transition]:
            noise, keys, resets = drawn
            distribution, _ = self.network.apply({**variables, **expanded}, position.obs)
            sample = distribution.mode() if self.greedy else sample_with(distribution, noise)
            fresh = resets if ahead or resets is None else self._fresh(resets)
            following, outcome = jax.vmap(self._step)(keys, position.env_state, self._actions_of(sample), fresh)
            return following, Transition(position.obs, sample, distribution.log_prob(sample), *outcome)

        drawn = (draw_noise(like, noise_key, steps), jax.random.split(step_key, shape), resets)
        return jax.lax.scan(step, start, drawn)

    @property
    def _steps_plainly(self) -> bool:
        """Whether `step` is gymnax's own. A wrapper forwards `step_env` unwrapped, so it must not be bypassed."""
        from gymnax.environments.environment import Environment  # late: it starts the JAX backend

        step = getattr(type(self.env), "step", None)
        return step is Environment.step and "step" not in vars(self.env)

    def _fresh(self, keys: jax.Array) -> EnvCarry:
        return jax.vmap(lambda key: EnvCarry(*self.env.reset_env(key, self.env_params)))(keys)

    def _actions_of(self, samples: jax.Array) -> jax.Array:
        return self.actions(self.actions.flatten(samples, 1) if isinstance(self.actions, ActionMap) else samples)

    def _step(self, key: jax.Array, state: Any, action: jax.Array, fresh: EnvCarry | None) -> tuple[EnvCarry, Outcome]:
        """A step in which the time limit is never a termination."""
        step = partial(self._step_under, key, state, action, fresh)
        following, outcome = step(self.env_params)
        if may_terminate_at_limit(self.env, self.env_params, key, state, action):
            terminated = really_terminated(lambda params: step(params)[1], self.env_params, outcome)
            outcome = outcome._replace(terminated=terminated)
        return following, outcome

    def _step_under(
        self, key: jax.Array, state: Any, action: jax.Array, fresh: EnvCarry | None, params: Any
    ) -> tuple[EnvCarry, Outcome]:
        """`env.step`, or the same with a reset that was drawn already."""
        if fresh is None:
            obs, state, reward, terminated, truncated, info = self.env.step(key, state, action, params)
            following, next_obs = EnvCarry(obs, state), info["final_observation"]
        else:
            next_obs, state, reward, terminated, _ = self.env.step_env(key, state, action, params)
            truncated = self.env.is_truncated(state, params)
            done = jnp.logical_or(terminated, truncated).reshape(())
            following = jax.tree.map(lambda a, b: jnp.where(done, a, b), fresh, EnvCarry(next_obs, state))
        terminated, truncated = (jnp.asarray(flag, bool).reshape(()) for flag in (terminated, truncated))
        return following, Outcome(jnp.asarray(reward, jnp.float32).reshape(()), terminated, truncated, next_obs)
