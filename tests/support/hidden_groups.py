"""Generated environments whose symmetry is a random group of signed permutations, and nothing more."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments.spaces import Box
from scipy.linalg import block_diag

import equijax as ej


def signed_permutation(random, size):
    return np.eye(size)[random.permutation(size)] * random.choice([-1, 1], (size, 1))


def closure(generators, most=48):
    """Every product of some integer matrices, or just over `most` of them."""
    found = {np.eye(len(generators[0]), dtype=int).tobytes(): np.eye(len(generators[0]), dtype=int)}
    for element in (pending := list(found.values())):
        for product in (element @ np.int_(generator) for generator in generators):
            if product.tobytes() not in found and len(found) <= most:
                found[product.tobytes()] = product
                pending.append(product)
    return np.array(pending)


def elements_of(symmetry):
    """The set of a symmetry's matrices, each acting on the observation and the action together."""
    if symmetry is None:
        return set()
    pairs = zip(symmetry.obs.matrices[1:], symmetry.action.matrices[1:], strict=True)
    return {np.int_(block_diag(*pair)).tobytes() for pair in pairs}


class HiddenGroup(ej.Environment):
    """Random dynamics and a random reward, averaged over the group. `bump` adds a reward where feature 0 is large.

    The state has five numbers. They are observed in a shuffled order, among a constant, a zero and a rare flag.
    """

    action_space, max_steps = Box(-1.0, 1.0, (2,)), 16

    def __init__(self, seed, bump=0.0):
        random, self.bump = np.random.default_rng(seed), bump
        for _ in itertools.count():
            sizes = [(3, 2), (2, 2, 1), (4, 1)][random.integers(3)]
            generators = [
                block_diag(*(signed_permutation(random, n) for n in (*sizes, 2))) for _ in range(1 + seed % 2)
            ]
            self.matrices = closure(generators)
            if 1 < len(self.matrices) <= 48 and len(closure(np.array(generators)[:, :5, :5])) == len(self.matrices):
                break
        self.first, self.bias, self.second = (
            random.normal(size=(7, 16)),
            random.normal(size=16),
            random.normal(size=(16, 6)),
        )
        self.order = random.permutation(8)

    def elements(self):
        """As `elements_of` should find them."""
        kept = [own for own in self.matrices[1:] if not self.bump or own[0, 0] == 1]
        on_obs = (block_diag(own[:5, :5], np.eye(3))[np.ix_(self.order, self.order)] for own in kept)
        return {np.int_(block_diag(obs, own[5:, 5:])).tobytes() for obs, own in zip(on_obs, kept, strict=True)}

    def observe(self, state):
        x = state["x"]
        return jnp.concatenate([x, jnp.array([3.0, 0.0, x @ x < 0.05])])[self.order]

    def reset(self, key, num_envs):
        state = {"x": jax.random.uniform(key, (num_envs, 5), minval=-1), "time": jnp.zeros(num_envs, int)}
        return jax.vmap(self.observe)(state), state

    def step(self, state, actions, keys):
        copies = jnp.einsum("gij,nj->ngi", self.matrices, jnp.hstack([state["x"], actions]))
        outputs = jnp.tanh(copies @ self.first + self.bias) @ self.second / 4
        x = 0.9 * state["x"] + 0.3 * jnp.einsum("gji,ngj->ni", self.matrices[:, :5, :5], outputs[..., :5]) / len(
            self.matrices
        )
        reward = outputs[..., 5].mean(axis=1) + self.bump * (state["x"][:, 0] > 0.95)
        final, over = {"x": x, "time": state["time"] + 1}, state["time"] >= 15
        fresh = jax.vmap(lambda key: self.reset(key, 1)[1]["x"][0])(keys)
        state = {"x": jnp.where(over[:, None], fresh, x), "time": jnp.where(over, 0, final["time"])}
        outcome = ej.Outcome(reward, jnp.zeros_like(over), over, jax.vmap(self.observe)(final))
        return jax.vmap(self.observe)(state), state, outcome
