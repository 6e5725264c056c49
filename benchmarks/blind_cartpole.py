"""CartPole with its velocities hidden."""

from gymnax.environments.classic_control import CartPole


class BlindCartPole(CartPole):
    def get_obs(self, state, params=None, key=None):
        return super().get_obs(state)[::2]


def make():
    env = BlindCartPole()
    return env, env.default_params
