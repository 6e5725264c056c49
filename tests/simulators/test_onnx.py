"""ONNX files, run by onnxruntime. benchmarks/deploy.py runs one where JAX is not installed."""

import jax
import numpy as np
import onnxruntime
import pytest
from gymnax.environments.spaces import Box, Discrete

import equijax as ej
from commands import equijax
from examples import C2, REFLECTION, SIGN, SWAP, normal, random_variables
from structured import LEDGE, Hands, Ledge

CARTPOLE, SNAKE, CATCH = (ej.symmetry_of(name) for name in ("CartPole-v1", "Snake-misc", "Catch-bsuite"))
ARM = ej.Symmetry(REFLECTION + SIGN, SWAP + SIGN + ej.trivial(C2))
TURN = ej.Rep.from_generators(ej.cyclic(3), [[[-0.5, -(0.75**0.5)], [0.75**0.5, -0.5]]])
BOX = Box(np.array([0, 0, -2, 1]), np.array([3, 3, 2, 2]), (4,))
DICT = {"state": (2,), "map": (2, 7), "privileged_state": (1,), "action_mask": (3,)}
HANDS = ej.Symmetry({"mean": Hands.SYMMETRY.obs}, Hands.SYMMETRY.action)


@pytest.mark.parametrize(
    ("symmetry", "space", "shape", "options"),
    [
        (CARTPOLE, Discrete(2), (4,), {"activation": "gelu", "ignore_obs": ["0"]}),
        (CARTPOLE, Discrete(2), (4,), {"kind": "nullspace", "trunk": "shared", "activation": "elu", "memory": 2}),
        (CARTPOLE, Discrete(2), (2, 2), {"kind": "random", "obs_ndim": 2}),
        (None, Discrete(3), (), {"kind": "mlp", "obs_classes": 5, "normalize_obs": False}),
        (None, Box(-1.0, 1.0, (2, 2)), (5, 4, 2), {"kind": "cnn", "pool": "mean"}),
        (ARM, BOX, (3,), {"mean": "tanh", "activation": "silu"}),
        (ARM, BOX, (3,), {"std": "state", "squash": True}),
        (ARM, BOX, (3,), {"std": "softplus", "kind": "averaged", "memory": 3}),
        (ARM, BOX, (3,), {"std": "state", "kind": "relaxed"}),
        (ej.Symmetry(TURN, TURN), Box(-np.inf, np.inf, (2,)), (2,), {"kind": "averaged"}),
        (SNAKE, Discrete(4), (10, 10, 3), {"kernels": (4,), "strides": (2,), "padding": "circular", "pool": "max"}),
        (SNAKE, Discrete(4), (10, 10, 3), {"kind": "averaged", "strides": (2,), "activation": "relu"}),
        (CATCH, Discrete(3), (10, 5), {"padding": "valid"}),
        (LEDGE, Ledge().space, DICT, {"memory": 2}),
        (LEDGE, Ledge().space, DICT, {"kind": "averaged"}),
        (HANDS, Hands.action_space, {"mean": (2,), "action_mask": (7,)}, {"kind": "averaged"}),
    ],
)
def test_onnxruntime_gives_the_policys_outputs_for_any_batch(tmp_path, symmetry, space, shape, options):
    network = ej.ActorCritic(symmetry, space, hidden=(2, 3), **options)
    if isinstance(shape, dict):
        obs = {key: np.float32(normal(6, *own)) for key, own in shape.items()}
        obs["action_mask"] = (obs["action_mask"] > -0.3) & (np.arange(6) > 0)[:, None]
    else:
        obs = np.float32(3 * normal(6, *shape) + 1) if shape else np.arange(6) % 5
    memory = [jax.tree.map(lambda x: np.float32(normal(*x.shape)), network.initial_memory((6,)))] * bool(network.memory)
    variables = jax.jit(
        lambda: network.apply(random_variables(network, obs, *memory, scale=0.3), obs, *memory, mutable=True)[1]
    )()
    variables = {name: variables[name] for name in variables.keys() & {"params", "statistics"}}
    policy = ej.Policy(network, network.actions, variables, np.float32(1), shape)
    ej.export_weights(tmp_path / "policy.onnx", policy)

    distribution, _, *following = jax.jit(network.apply)(variables, obs, *memory)
    expected = {"action": network.actions(distribution.mode())}
    if isinstance(space, Box):
        expected |= {"mean": distribution.mean(), "std": distribution.stddev()}
    else:
        expected["probs"] = distribution.probs
    inputs = {key.replace("mean", "obs_mean"): obs[key] for key in obs} if isinstance(shape, dict) else {"obs": obs}
    inputs.pop("privileged_state", None)
    if memory:
        tower = "trunk" if "trunk" in options else "actor"
        inputs["memory"], expected["next_memory"] = memory[0][tower], following[0][tower]
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    assert session.get_outputs()[0].name == "action" and len(session.get_outputs()) == len(expected)
    for rows in (slice(1), slice(6)):
        outputs = session.run(list(expected), {name: own[rows] for name, own in inputs.items()})
        for (name, values), output in zip(expected.items(), outputs, strict=True):
            assert output.shape == values[rows].shape
            np.testing.assert_allclose(output, values[rows], atol=1e-5, err_msg=name)


def test_the_command_exports_the_best_policy_of_a_run_on_gymnasium_with_its_reward_terms(tmp_path):
    flags = ["--env", "gymnasium/Walker2d-v5", "--seeds", 2, "--steps", 64, "--num-envs", 2, "--rollout-steps", 16]
    assert equijax("train", *flags, "--hidden", 2, "--eval-every", 32, "--out", "run", cwd=tmp_path).returncode == 0
    table = ej.load_metrics(tmp_path / "run").query("step > 0")
    assert table["info/reward_survive"].between(0.8, 1).all() and (table["info/reward_ctrl"] < 0).all()
    returns = ej.evaluate(tmp_path / "run", env_params={"healthy_reward": [0, 100]}, episodes=3)
    assert (returns.low[1] > 100 + returns.high[0]).all()

    assert equijax("export", "run", "--best", "--seed", 1, "--out", "best.onnx", cwd=tmp_path).returncode == 0
    obs = np.float32(normal(3, 17))
    mean = onnxruntime.InferenceSession(tmp_path / "best.onnx").run(["mean"], {"obs": obs})[0]
    np.testing.assert_allclose(mean, ej.load_policy(tmp_path / "run", 1, "best")(obs).mean(), atol=1e-5)
