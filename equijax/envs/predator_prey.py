"""The grid world of van der Pol et al. (2020), as a gymnax environment."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from gymnax.environments import environment, spaces

CELLS = 7

_MOVES = np.array([[0, 0], [-1, 0], [0, 1], [1, 0], [0, -1]], np.int32)
_PREDATOR = np.array([[1, 0, 1], [0, 1, 0], [1, 0, 1]], bool)
_PREY = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], bool)


@struct.dataclass
class EnvState(environment.EnvState):
    prey: jax.Array
    """The prey's (row, column) in a view whose middle cell holds the predator."""


@struct.dataclass
class EnvParams(environment.EnvParams):
    max_steps_in_episode: int = 100
    prey_move_probability: float = 0.15
    catch_reward: float = 1.0
    step_reward: float = -0.1


class PredatorPrey(environment.Environment):
    """Chase a slow prey on a 7 × 7 torus.

    The observation is a 21 × 21 × 1 image centred on the predator, an X; the prey is a plus. The actions are stay,
    up, right, down and left. If both stand on one cell after both have moved, the episode ends with a catch.

    Example:
        >>> env = PredatorPrey()
        >>> jax.eval_shape(env.reset, jax.random.key(0), env.default_params)[0].shape
        (21, 21, 1)
    """

    @property
    def default_params(self) -> EnvParams:
        return EnvParams()

    @property
    def name(self) -> str:
        return "PredatorPrey-v0"

    @property
    def num_actions(self) -> int:
        return len(_MOVES)

    def reset_env(self, key: jax.Array, params: EnvParams) -> tuple[jax.Array, EnvState]:
        cell = (CELLS**2 // 2 + jax.random.randint(key, (), 1, CELLS**2, jnp.int32)) % CELLS**2  # any but the middle
        state = EnvState(time=jnp.int32(0), prey=jnp.stack(jnp.divmod(cell, CELLS)))
        return self.get_obs(state), state

    def step_env(self, key: jax.Array, state: EnvState, action: jax.Array, params: EnvParams) -> tuple[Any, ...]:
        # One draw decides both whether the prey moves and where.
        draw, moves = jax.random.uniform(key), jnp.asarray(_MOVES)
        quarters = params.prey_move_probability * jnp.arange(1, 5) / 4
        prey = (state.prey + moves[(draw < quarters).sum()] - moves[action]) % CELLS
        state = state.replace(time=state.time + 1, prey=prey)
        caught = self.is_terminated(state, params)
        reward = jnp.where(caught, params.catch_reward, params.step_reward).astype(jnp.float32)
        return self.get_obs(state), state, reward, caught, {"discount": self.discount(state, params)}

    def get_obs(self, state: EnvState, params: EnvParams | None = None, key: jax.Array | None = None) -> jax.Array:
        cell = np.arange(3 * CELLS) // 3
        prey = (cell == state.prey[0])[:, None] & (cell == state.prey[1])[None] & np.tile(_PREY, (CELLS, CELLS))
        return (prey | np.pad(_PREDATOR, 3 * (CELLS // 2)))[..., None].astype(jnp.float32)

    def is_terminated(self, state: EnvState, params: EnvParams) -> jax.Array:
        return (state.prey == CELLS // 2).all()

    def action_space(self, params: EnvParams | None = None) -> spaces.Discrete:
        return spaces.Discrete(len(_MOVES))

    def observation_space(self, params: EnvParams | None = None) -> spaces.Box:
        return spaces.Box(0.0, 1.0, (3 * CELLS, 3 * CELLS, 1), jnp.float32)

    def state_space(self, params: EnvParams) -> spaces.Dict:
        time = spaces.Discrete(params.max_steps_in_episode + 1)
        return spaces.Dict({"time": time, "prey": spaces.Box(0, CELLS - 1, (2,), jnp.int32)})
