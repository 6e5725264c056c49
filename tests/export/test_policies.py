from pathlib import Path

import jax
import numpy as np
import pytest
from gymnax.environments.spaces import Box, Discrete

import equijax as ej
from equijax.export.numpy_policy import NumpyPolicy
from examples import C2, REFLECTION, SIGN, SWAP, normal, random_variables

CARTPOLE, SNAKE, CATCH = (ej.symmetry_of(name) for name in ("CartPole-v1", "Snake-misc", "Catch-bsuite"))
ARM = ej.Symmetry(REFLECTION + SIGN, SWAP + SIGN + ej.trivial(C2))
REVERSED = ej.Rep.from_permutations(C2, [np.arange(20)[::-1]])
BOX = Box(np.array([0, 0, -2, 1]), np.array([3, 3, 2, 2]), (4,))


@pytest.mark.parametrize(
    ("symmetry", "space", "shape", "options"),
    [
        (CARTPOLE, Discrete(2), (4,), {"activation": "gelu"}),
        (CARTPOLE, Discrete(2), (4,), {"kind": "nullspace", "trunk": "shared", "activation": "elu"}),
        (None, Discrete(3), (), {"kind": "mlp", "obs_classes": 5, "normalize_obs": False}),
        (ARM, BOX, (3,), {"mean": "tanh", "activation": "silu"}),
        (ARM, BOX, (3,), {"std": "state", "squash": True}),
        (ARM, BOX, (3,), {"std": "softplus", "kind": "averaged"}),
        (ARM, BOX, (3,), {"std": "state", "kind": "relaxed"}),
        (ej.Symmetry(REVERSED + SIGN, REVERSED), Discrete(20), (21,), {"kind": "averaged"}),
        (SNAKE, Discrete(4), (10, 10, 3), {"kernels": (4,), "strides": (2,), "padding": "circular", "pool": "max"}),
        (SNAKE, Discrete(4), (10, 10, 3), {"kind": "averaged", "strides": (2,), "activation": "relu"}),
        (CATCH, Discrete(3), (10, 5), {"padding": "valid"}),
    ],
)
def test_numpy_gives_the_policys_outputs(tmp_path, symmetry, space, shape, options):
    network = ej.ActorCritic(symmetry, space, hidden=(2, 3), **options)
    obs = 3 * normal(6, *shape) + 1 if shape else np.arange(5)
    variables = random_variables(network, obs, scale=0.3)
    variables |= jax.jit(lambda v: network.apply(v, obs, mutable=["statistics"])[1])(variables)
    policy = ej.Policy(network, network.actions, variables, np.float32(2), shape)
    ej.export_weights(tmp_path / "policy.safetensors", policy)
    exported = NumpyPolicy(tmp_path / "policy.safetensors")

    distribution, outputs = jax.jit(ej.Policy.__call__)(policy, obs), exported(obs)
    expected = (
        {"mean": distribution.mean(), "std": distribution.stddev()} if space is BOX else {"probs": distribution.probs}
    )
    assert outputs.keys() == {*expected, "value"} and exported(obs[0])["value"].shape == ()
    for name, values in (expected | {"value": policy.value(obs)}).items():
        np.testing.assert_allclose(outputs[name], values, atol=1e-5, err_msg=name)

    many = np.broadcast_to(obs[0], (4000, *shape))
    if len(shape) < 2:
        theirs, _ = policy.act(many, jax.random.key(0))
        np.testing.assert_allclose(exported.act(many, np.random.default_rng(0)).mean(0), theirs.mean(0), atol=0.08)


def test_a_file_of_version_1_gives_the_outputs_of_the_policy_that_wrote_it():
    """An averaged network, whose group that version holds as matrices."""
    outputs = NumpyPolicy(Path(__file__).with_name("version-1.safetensors"))([0.5, -1, 2])
    expected = {"mean": [-0.31328246, -0.3883666], "std": [1.5974302, 0.63464224], "value": -0.2945922}
    for name, values in expected.items():
        np.testing.assert_allclose(outputs[name], values, atol=1e-6, err_msg=name)
