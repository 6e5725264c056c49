"""A trainer that shares no code with PPO, and whose results are known in closed form."""

import jax
import jax.numpy as jnp

from equijax.errors import require_choice


class SixUpdates:
    batch_size, updates, eval_updates, periods = 10, 6, (2, 6), ((2, 1), (4, 3))

    def rates(self, overrides):
        for name in overrides:
            require_choice("rate", name, ["stride"])


class Walker:
    """Each update adds the stride to a position. Its state is a bare tuple, with no count of updates."""

    config, diagnostic_names = SixUpdates(), ("stride",)

    def init(self, key):
        return key, jnp.float32(0)

    def advance(self, state, updates, rates):
        (key, position), stride = state, jnp.float32(rates.get("stride", 1))
        return (key, position + updates * stride), {"stride": stride}

    def evaluate(self, state, episodes):
        return {"episodes": episodes, "eval_return": self.policy(state), "seed": jax.random.key_data(state[0])[1]}

    def policy(self, state):
        return state[1]
