"""Environments and networks small enough that the right answer is known."""

from typing import Any

import distrax
import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces
from gymnax.wrappers.purerl import GymnaxWrapper


@struct.dataclass
class ProbeState(environment.EnvState):
    side: jax.Array


class Probe(environment.Environment):
    """Shows a random side, -1 or 1, and the time. It terminates after `length` steps."""

    def __init__(self, reward, length=1):
        self.reward, self.length = reward, length

    @property
    def default_params(self):
        return environment.EnvParams(max_steps_in_episode=100)

    def reset_env(self, key, params):
        state = ProbeState(time=0, side=jax.random.rademacher(key, (), jnp.float32))
        return self.get_obs(state), state

    def step_env(self, key, state, action, params):
        following = state.replace(time=state.time + 1)
        reward = jnp.asarray(self.reward(state, action))
        return self.get_obs(following), following, reward, following.time >= self.length, {}

    def get_obs(self, state, params=None, key=None):
        return jnp.array([state.side, state.time], jnp.float32)

    def action_space(self, params):
        return spaces.Discrete(2)


class DoubledRewards(GymnaxWrapper):
    def step(self, key, state, action, params=None):
        obs, state, reward, *rest = self._env.step(key, state, action, params)
        return obs, state, 2 * reward, *rest


class FixedValue(nn.Module):
    """A user's own network: a uniform policy, and a value that is a given function of the observation."""

    value: Any

    @nn.compact
    def __call__(self, obs):
        logits = nn.Dense(2, kernel_init=nn.initializers.zeros)(obs)
        return distrax.Categorical(logits=logits), self.value(obs)


class Timeless(Probe):
    """Forgets to add 1 to the time, so that no episode ends."""

    def __init__(self):
        super().__init__(lambda state, action: 1.0)

    def step_env(self, key, state, action, params):
        return self.get_obs(state), state, jnp.float32(1), jnp.array(False), {}


def with_actions(space, reward=lambda state, action: 1.0):
    env = Probe(reward)
    env.action_space = lambda params: space
    return env
