"""Representations and environments that several test files use."""

import flax.linen as nn
import gymnax
import jax
import numpy as np
from hypothesis import strategies as st

import equijax as ej

C2, C3, C4, D4 = ej.cyclic(2), ej.cyclic(3), ej.cyclic(4), ej.dihedral(4)
SIGN = ej.Rep.from_generators(C2, [[[-1]]])
STATE = ej.Rep.from_generators(C2, [-np.eye(4)])
SWAP = ej.Rep.from_permutations(C2, [[1, 0]])
SHEAR = ej.Rep.from_generators(C2, [[[1, 1], [0, -1]]])
REFLECTION = ej.Rep.from_generators(C2, [[[0.6, 0.8], [0.8, -0.6]]])
FLIP = ej.Rep.from_generators(C2, [[[1, 0], [0, -1]]])
TURN = ej.Rep.from_generators(C4, [[[0, 1], [-1, 0]]])
TURN_AND_FLIP = ej.Rep.from_generators(D4, [[[0, 1], [-1, 0]], [[1, 0], [0, -1]]])


def planes():
    """Every kind of group on the pixel grid, and a product with a factor that moves no pixel."""
    generators = [
        [[[-1, 0], [0, 1]]],
        [-np.eye(2)],
        [[[0, 1], [1, 0]]],
        [[[0, -1], [-1, 0]]],
        [np.diag([1, -1]), np.diag([-1, 1])],
    ]
    others = [ej.Rep.from_generators(ej.Group.from_matrices(matrices), matrices) for matrices in generators]
    product = ej.Rep.from_generators(C4 * C2, [TURN.generators[0], np.eye(2)])
    return st.sampled_from([FLIP, TURN, TURN_AND_FLIP, product, *others])


def rotation(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


_QUATERNION_I = [[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 0, -1], [0, 0, 1, 0]]
_QUATERNION_J = [[0, 0, -1, 0], [0, 0, 0, 1], [1, 0, 0, 0], [0, -1, 0, 0]]
_FAITHFUL_GENERATORS = [
    [[[-1]]],
    [rotation(2 * np.pi / 3)],
    [rotation(np.pi / 2)],
    [np.diag([1, -1]), np.diag([-1, 1])],
    [rotation(2 * np.pi / 3), np.diag([1, -1])],
    [rotation(np.pi / 2), np.diag([1, -1])],
    [_QUATERNION_I, _QUATERNION_J],
]


@st.composite
def rep_pairs(draw):
    """Two representations of one group: sums of standard ones, some skewed, with their features shuffled."""
    generators = np.array(draw(st.sampled_from(_FAITHFUL_GENERATORS)), float)
    group = ej.Group.from_matrices(generators)
    random = np.random.default_rng(draw(st.integers(0, 999)))
    skew = np.eye(len(generators[0])) + 0.3 * random.uniform(-1, 1, generators[0].shape)
    choices = [
        ej.regular(group),
        ej.trivial(group),
        ej.Rep.from_generators(group, generators),
        ej.Rep.from_generators(group, skew @ generators @ np.linalg.inv(skew)),
    ]

    def rep():
        terms = draw(st.lists(st.sampled_from(choices), min_size=1, max_size=3))
        total = sum(terms[1:], terms[0])
        order = random.permutation(total.dim) if draw(st.booleans()) else np.arange(total.dim)
        return ej.Rep.from_generators(group, total.generators[:, order[:, None], order])

    return rep(), rep()


def cartpole_network(**options):
    return ej.ActorCritic(ej.symmetry_of("CartPole-v1"), gymnax.environments.spaces.Discrete(2), **options)


def random_variables(module: nn.Module, *inputs, scale=1.0):
    """Variables with every parameter drawn at random, biases and small heads included."""
    random = np.random.default_rng(0)
    shapes = jax.eval_shape(module.init, jax.random.key(0), *inputs)
    variables = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
    params = jax.tree.map(lambda leaf: scale * random.standard_normal(leaf.shape, np.float32), shapes["params"])
    return {**variables, "params": params}


def random_params(layer):
    return {name: normal(own.size, seed=seed) for seed, (name, own) in enumerate(layer.parameters().items())}


def normal(*shape, seed=1):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def quick_config(**settings):
    """Small batches and a fast critic, with which a toy task is learned in a few thousand steps."""
    sizes = {"steps": 16_384, "num_envs": 4, "rollout_steps": 32, "epochs": 8, "minibatches": 1}
    rates = {"lr": 0.003, "critic_lr_scale": 8, "gamma": 0.99, "gae_lambda": 0.9, "clip": 0.25, "entropy_coef": 0.003}
    return ej.PPOConfig(**sizes | rates | settings)
