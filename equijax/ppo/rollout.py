"""Collecting a rollout: running an agent in a batch of environments."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import distrax
import jax
import jax.numpy as jnp

from equijax.actions import ActionMap, categorical_in
from equijax.envs.environment import Environment
from equijax.ppo.network import Agent
from equijax.support.names import EXPANDED
from equijax.support.pytrees import count_rows


class EnvCarry(NamedTuple):
    """What each environment carries from one step to the next."""

    obs: Any
    env_state: Any
    memory: Any = ()
    """The agent's memory of the episode so far."""


class Rollout(NamedTuple):
    """Arrays, or pytrees of them, of shape (time, envs, ...)."""

    obs: Any
    sample: jax.Array
    log_prob: jax.Array
    reward: jax.Array
    terminated: jax.Array
    truncated: jax.Array
    next_obs: Any
    """What the step led to, before any reset."""
    memory: Any = ()
    """The memory with which the agent saw `obs`."""
    next_memory: Any = ()
    """The memory with which it would see `next_obs`."""

    @property
    def done(self) -> jax.Array:
        return self.terminated | self.truncated


@dataclass(frozen=True)
class Collector:
    """An environment, and the agent that acts in it."""

    env: Environment
    agent: Agent
    greedy: bool = False
    """Whether to take the distribution's mode in place of a sample."""

    def reset(self, key: jax.Array, num_envs: int) -> EnvCarry:
        carry = EnvCarry(*self.env.reset(key, num_envs), self.agent.initial_memory((num_envs,)))
        # Without weak types, a state has the same type before and after a step.
        return jax.tree.map(lambda leaf: leaf.astype(leaf.dtype), carry)

    def unroll(self, variables: Any, start: EnvCarry, key: jax.Array, steps: int) -> tuple[EnvCarry, Rollout]:
        """Take that many steps in every environment. The environment and the memory restart as an episode ends."""
        first, variables = self.agent.updated(EXPANDED, variables, start.obs, start.memory)
        noise_key, step_key, reset_key = jax.random.split(key, 3)

        def step(carry: EnvCarry, drawn: Any) -> tuple[EnvCarry, Rollout]:
            noise, keys = drawn
            distribution, _, memory = self.agent(variables, carry.obs, carry.memory)
            sample = distribution.mode() if self.greedy else sample_with(distribution, noise)
            obs, state, outcome = self.env.step(carry.env_state, self._actions_of(sample), keys)
            following = EnvCarry(obs, state, self.agent.forget(outcome.done, memory))
            return following, Rollout(carry.obs, sample, distribution.log_prob(sample), *outcome, carry.memory, memory)

        keys = self.env.draw(step_key, reset_key, (steps, count_rows(start.obs)))
        return jax.lax.scan(step, start, (draw_noise(first.distribution, noise_key, steps), keys))

    def _actions_of(self, samples: jax.Array) -> jax.Array:
        actions = self.agent.actions
        return actions(actions.flatten(samples, 1) if isinstance(actions, ActionMap) else samples)


def draw_noise(like: distrax.Distribution, key: jax.Array, steps: int) -> jax.Array:
    """Noise for that many calls of `sample_with`. One large draw costs far less than one in every step."""
    if (categorical := categorical_in(like)) is not None:
        return jax.random.gumbel(key, (steps, *categorical.logits.shape), categorical.logits.dtype)
    if is_gaussian(like):
        return jax.random.normal(key, (steps, *like.distribution.batch_shape), like.distribution.loc.dtype)
    return jax.random.split(key, steps)


def sample_with(distribution: distrax.Distribution, noise: jax.Array) -> jax.Array:
    if (categorical := categorical_in(distribution)) is not None:
        return jnp.argmax(categorical.logits + noise, axis=-1)
    if is_gaussian(distribution):
        return distribution.distribution.loc + distribution.distribution.scale * noise
    return distribution.sample(seed=noise)


def is_gaussian(distribution: distrax.Distribution) -> bool:
    return type(distribution) is distrax.Independent and type(distribution.distribution) is distrax.Normal
