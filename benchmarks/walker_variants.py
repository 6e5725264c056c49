"""Two ways to use Walker2d's symmetry that equijax does not ship: a clock as input, and a symmetric critic alone."""

import dataclasses

import flax.linen as nn
import gymnasium
import numpy as np

import equijax as ej

_STEPS_PER_STRIDE = 75


class Clocked(gymnasium.Wrapper):
    """Also observes the sine and cosine of a clock, which the mirror moves on by half a stride."""

    def __init__(self) -> None:
        super().__init__(gymnasium.make("Walker2d-v5", disable_env_checker=True))
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (19,), np.float64)

    def reset(self, **options):
        obs, info = self.env.reset(**options)
        self._phase = self.np_random.uniform(0, 2 * np.pi)
        return self._with_clock(obs), info

    def step(self, action):
        obs, *rest = self.env.step(action)
        self._phase += 2 * np.pi / _STEPS_PER_STRIDE
        return self._with_clock(obs), *rest

    def _with_clock(self, obs: np.ndarray) -> np.ndarray:
        return np.append(obs, [np.sin(self._phase), np.cos(self._phase)])


class InvariantCritic(nn.Module):
    """The policy of a plain network, and the value of an equivariant one of the same width."""

    actor: ej.ActorCritic
    critic: ej.ActorCritic

    def __call__(self, obs):
        return self.actor(obs)[0], self.critic(obs)[1]


def invariant_critic(symmetry, action_space, config) -> nn.Module:
    plain = dataclasses.replace(config, network="mlp", hidden=tuple(2 * width for width in config.hidden))
    parts = (plain, dataclasses.replace(config, network="equivariant"))
    return InvariantCritic(*(ej.ActorCritic.from_config(own, symmetry, action_space) for own in parts))
