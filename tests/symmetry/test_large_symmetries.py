"""Large permutations, from the symmetry file to the exported policy. Their matrices would not fit in memory."""

import json
import tracemalloc
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.environments import spaces

import equijax as ej
from equijax.envs.adapters import as_environment
from equijax.envs.observations import observation_spec
from equijax.export.numpy_policy import NumpyPolicy
from equijax.policies.config import NetworkConfig
from equijax.policies.heads import gaussian
from equijax.ppo.losses import Batch
from equijax.runs.network_record import network_from_record, record_of_network, require_same_network
from equijax.spaces import Discrete, describe_space
from examples import normal, random_variables

MANY = 100_000


@dataclass
class Spaces:
    """As much of an environment as a symmetry file is checked against."""

    shape: tuple[int, ...]
    actions: object = None
    classes: int = 0
    default_params = None

    def reset(self, key, params):
        return jnp.zeros(self.shape), None

    def action_space(self, params):
        return self.actions or spaces.Discrete(2)

    def observation_space(self, params):
        return spaces.Discrete(self.classes)


def reversal(folder, env):
    features, actions = env.classes or env.shape[0], describe_space(env.action_space(None)).dim
    path = folder / "reversal.toml"
    on_obs, on_actions = (list(range(size))[::-1] for size in (features, actions))
    path.write_text(f"[[generator]]\nobs_permutation = {on_obs}\naction_permutation = {on_actions}")
    return ej.read_symmetry(path, env, None)


@pytest.mark.parametrize(
    ("env", "kind"),
    [
        (Spaces((MANY,)), "equivariant"),
        (Spaces((), spaces.Discrete(20_000), classes=20_000), "averaged"),
        (Spaces((4,), spaces.Box(-1.0, 1.0, (20_000,))), "averaged"),
    ],
)
def test_a_long_reversal_is_recorded_applied_and_exported(tmp_path, env, kind):
    symmetry, space = reversal(tmp_path, env), describe_space(env.action_space(None))
    size = symmetry.obs.dim + space.dim
    config = NetworkConfig(network=kind, hidden=(1,), trunk="shared")
    text = json.dumps(record_of_network(config, symmetry, space, env.shape, env.classes))
    network = network_from_record(json.loads(text))
    assert network.symmetry == symmetry and len(text) < 30 * size

    obs = np.array([7, env.classes - 8]) if env.classes else np.stack([normal(*env.shape), normal(*env.shape)[::-1]])
    variables = random_variables(network, obs, scale=symmetry.obs.dim**-0.5)
    variables |= jax.jit(lambda variables, obs: network.apply(variables, obs, mutable=["statistics"])[1])(
        variables, obs
    )
    policy = ej.Policy(network, network.actions, variables, np.float32(1), env.shape)
    assert jax.jit(ej.symmetry_error(symmetry, space))(policy, obs) < 1e-4

    ej.export_weights(tmp_path / "policy.safetensors", policy)
    assert (tmp_path / "policy.safetensors").stat().st_size < 200 * size
    outputs = NumpyPolicy(tmp_path / "policy.safetensors")(obs)
    first, mirrored = outputs["probs" if isinstance(space, Discrete) else "mean"]
    np.testing.assert_allclose(first, mirrored[::-1], rtol=1e-4, atol=1e-9)
    np.testing.assert_allclose(outputs["value"], policy.value(obs), atol=1e-4)


def test_a_long_reversal_augments_and_measures_a_lopsided_policy(tmp_path):
    env = Spaces((20_000,), spaces.Box(-1.0, 1.0, (20_000,)))
    arguments, obs = (reversal(tmp_path, env), env.actions), normal(2, 20_000)
    copies = jax.jit(ej.augmentation(*arguments))(Batch(obs, 2 * obs, *np.zeros((3, 2))), jax.random.key(0))
    np.testing.assert_array_equal(copies.obs, np.concatenate([obs, obs[:, ::-1]]))
    np.testing.assert_array_equal(copies.sample, 2 * copies.obs)

    def loss(bias):
        return ej.mirror_loss(*arguments)(lambda obs: gaussian(obs + bias, 1.0), obs)

    lopsided = obs[0] - obs[0, ::-1]
    value, gradient = jax.jit(jax.value_and_grad(loss))(obs[0])
    assert value == pytest.approx(np.mean(lopsided**2) / 2, rel=1e-3)
    np.testing.assert_allclose(gradient * 10_000, lopsided, atol=1e-4)


def test_a_long_cycle_takes_memory_for_its_permutations_and_not_for_its_matrices(tmp_path):
    """The matrices of 1,000 shifts would take 8 GB."""
    (tmp_path / "shift.toml").write_text(f"[[generator]]\nobs_permutation = {[*range(1, 1000), 0]}")
    tracemalloc.start()
    symmetry = ej.read_symmetry(tmp_path / "shift.toml", Spaces((1000,)), None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert symmetry.group.order == 1000 and peak < 50e6

    network, obs = ej.ActorCritic(symmetry, spaces.Discrete(2), kind="averaged", hidden=(2,)), normal(1000)
    variables, pair = random_variables(network, obs, scale=0.1), np.stack([obs, np.roll(obs, 17)])
    (_, values), updated = jax.jit(lambda: network.apply(variables, pair, mutable=["statistics"]))()
    assert values[0] == pytest.approx(float(values[1]), abs=1e-5)
    np.testing.assert_allclose(updated["statistics"]["normalizer"]["mean"], obs.mean(), atol=1e-6)


@pytest.mark.parametrize("env", ["CartPole-v1", "Snake-misc"])
def test_a_record_of_matrices_is_the_same_network(tmp_path, env):
    """Formats 1 and 2 hold the arguments of `Symmetry.from_generators`."""
    symmetry = ej.symmetry_of(env)
    record = record_of_network(NetworkConfig(), symmetry, Discrete(symmetry.action.dim), (1,), 0)
    sides = symmetry.to_generators().items()
    old = record | {"symmetry": {name: side if name == "shape" else side.matrices().tolist() for name, side in sides}}
    assert network_from_record(old) == network_from_record(record)
    for saved in (old, record):
        (tmp_path / "network.json").write_text(json.dumps(saved))
        require_same_network(tmp_path / "network.json", record)

    old["symmetry"]["action"] = [np.eye(symmetry.action.dim).tolist()] * symmetry.group.num_generators
    (tmp_path / "network.json").write_text(json.dumps(old))
    with pytest.raises(ej.InputError, match="another symmetry"):
        require_same_network(tmp_path / "network.json", record)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (Spaces((10**12,)), "1,000,000,000,000 features, over the limit of 1,048,576"),
        (Spaces((1025, 1024)), "1,049,600 pixels, over"),
        (Spaces((1024, 1024, 5)), "pixels × channels, over the limit of 4,194,304"),
        (Spaces((), classes=2**20 + 1), "possible values, over"),
    ],
)
def test_an_observation_over_the_limits_is_refused(env, message):
    with pytest.raises(ej.InputError, match=message):
        observation_spec(as_environment(env, None))


def test_observations_at_the_limits_are_accepted():
    envs = [Spaces((2**20,)), Spaces((), classes=2**20), Spaces((1024, 1024, 4))]
    assert [observation_spec(as_environment(env, None)).features()[""] for env in envs] == [2**20, 2**20, 2**22]


def test_a_small_matrix_for_many_features_is_refused_by_its_shape(tmp_path):
    (tmp_path / "small.toml").write_text("[[generator]]\nobs_matrix = [[0, 1], [1, 0]]")
    with pytest.raises(ej.InputError, match="has 2 × 2 entries, but the environment needs 100000 × 100000"):
        ej.read_symmetry(tmp_path / "small.toml", Spaces((MANY,)), None)
