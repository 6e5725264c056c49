"""Collecting a rollout: running an agent in a batch of environments."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import distrax
import jax
import jax.numpy as jnp

from equijax.actions import ActionMap, categorical_in
from equijax.envs.environment import Environment
from equijax.ppo.network import Agent
from equijax.support.compiling import for_accelerator
from equijax.support.device_axis import ONE_DEVICE, DeviceAxis
from equijax.support.names import EXPANDED
from equijax.support.pytrees import count_rows, first_row, without_weak_types

_UNROLLED_STEPS = 4
"""On an accelerator, that many steps share the kernels that store their results."""
_FEW_CHOICES = 8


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
    info: Any = None
    """(time, envs, names): the numbers that the environment reported, with NaN for any that it left out."""

    @property
    def done(self) -> jax.Array:
        return self.terminated | self.truncated


class Decision(NamedTuple):
    """What an agent does with one observation in each environment."""

    action: jax.Array
    sample: jax.Array
    """Before it was clipped, squashed or shifted into the action space."""
    log_prob: jax.Array
    memory: Any


@dataclass(frozen=True)
class Collector:
    """An environment, and the agent that acts in it."""

    env: Environment
    agent: Agent
    greedy: bool = False
    """Whether to take the distribution's mode in place of a sample."""

    def info_names(self, variables: Any, position: EnvCarry) -> list[str]:
        """The numbers that a step reports, in the order of a rollout's `info`. This only traces a step."""

        def info(variables: Any, position: EnvCarry) -> Any:
            key, (obs, state, memory) = jax.random.key(0), position
            action = _action_of(self.agent, self.agent(variables, obs, memory).distribution.sample(seed=key))
            return self.env.step(state, action, first_row(self.env.draw(key, key, (1, count_rows(obs)))))[2].info

        return sorted(jax.eval_shape(info, variables, position) or ())

    def reset(self, key: jax.Array, num_envs: int) -> EnvCarry:
        return without_weak_types(EnvCarry(*self.env.reset(key, num_envs), self.agent.initial_memory((num_envs,))))

    def unroll(
        self, variables: Any, start: EnvCarry, key: jax.Array, steps: int, devices: DeviceAxis = ONE_DEVICE
    ) -> tuple[EnvCarry, Rollout]:
        """Take that many steps in every environment. The environment and the memory restart as an episode ends.

        With several devices, `start` holds this device's environments. Each gets the random numbers that it would
        get on one device.
        """
        noise_key, step_key, reset_key = jax.random.split(key, 3)
        variables, noise = prepare(self.agent, variables, start.obs, start.memory, noise_key, steps, devices)

        def step(carry: EnvCarry, drawn: Any) -> tuple[EnvCarry, Rollout]:
            noise, keys = drawn
            decision = decide(self.agent, variables, carry.obs, carry.memory, None if self.greedy else noise)
            action, sample, log_prob, memory = decision
            obs, state, outcome = self.env.step(carry.env_state, action, keys)
            following = EnvCarry(obs, state, self.agent.forget(outcome.done, memory))
            numbers = [jnp.float32(own) for _, own in sorted((outcome.info or {}).items())]
            info = jnp.array(numbers, jnp.float32).reshape(-1, len(log_prob)).T
            return following, Rollout(carry.obs, sample, log_prob, *outcome[:4], carry.memory, memory, info)

        keys = self.env.draw(step_key, reset_key, (steps, count_rows(start.obs) * devices.size))
        unroll = math.gcd(steps, _UNROLLED_STEPS) if for_accelerator() and not self.env.is_slow else 1
        return jax.lax.scan(step, start, (noise, devices.own(keys, axis=1)), unroll=unroll)


def prepare(
    agent: Agent, variables: Any, obs: Any, memory: Any, key: jax.Array, steps: int, devices: DeviceAxis = ONE_DEVICE
) -> tuple[Any, jax.Array]:
    """What many calls of `decide` share: the variables with their weights written out, and each call's noise."""
    first, variables = agent.updated(EXPANDED, variables, obs, memory)
    return variables, draw_noise(first.distribution, key, steps, devices)


def decide(agent: Agent, variables: Any, obs: Any, memory: Any, noise: jax.Array | None) -> Decision:
    """Sample with the noise, or without any take the distribution's mode."""
    distribution, _, memory = agent(variables, obs, memory)
    sample = distribution.mode() if noise is None else sample_with(distribution, noise)
    return Decision(_action_of(agent, sample), sample, distribution.log_prob(sample), memory)


def _action_of(agent: Agent, sample: jax.Array) -> jax.Array:
    return agent.actions(agent.actions.flatten(sample, 1) if isinstance(agent.actions, ActionMap) else sample)


def draw_noise(like: distrax.Distribution, key: jax.Array, steps: int, devices: DeviceAxis = ONE_DEVICE) -> jax.Array:
    """Noise for that many calls of `sample_with`. One large draw costs far less than one in every step."""

    def drawn(draw: Any, shape: tuple[int, ...], dtype: Any) -> jax.Array:
        return devices.own(draw(key, (steps, shape[0] * devices.size, *shape[1:]), dtype), axis=1)

    if (categorical := categorical_in(like)) is not None:
        return drawn(jax.random.gumbel, categorical.logits.shape, categorical.logits.dtype)
    if is_gaussian(like):
        return drawn(jax.random.normal, like.distribution.batch_shape, like.distribution.loc.dtype)
    return jax.random.split(devices.own_key(key), steps)


def sample_with(distribution: distrax.Distribution, noise: jax.Array) -> jax.Array:
    if (categorical := categorical_in(distribution)) is not None:
        return _argmax(categorical.logits + noise)
    if is_gaussian(distribution):
        return distribution.distribution.loc + distribution.distribution.scale * noise
    return distribution.sample(seed=noise)


def _argmax(scores: jax.Array) -> jax.Array:
    """Over the last axis. Written out, it fuses with the environment's step, where a reduction would be a kernel."""
    if scores.shape[-1] > _FEW_CHOICES or not for_accelerator():
        return jnp.argmax(scores, axis=-1)
    best, *others = jnp.unstack(scores, axis=-1)
    choice = jnp.zeros(best.shape, int)
    for number, score in enumerate(others, 1):
        best, choice = jnp.maximum(best, score), jnp.where(score > best, number, choice)
    return choice


def is_gaussian(distribution: distrax.Distribution) -> bool:
    return type(distribution) is distrax.Independent and type(distribution.distribution) is distrax.Normal
