import sys
import tracemalloc
import types

import distrax
import flax.linen as nn
import gymnax
import jax
import numpy as np
import pytest

import equijax as ej
from equijax.experiments.config import resolve
from equijax.experiments.setup import set_up

NO_DOWNLOAD = [name for name in gymnax.registered_envs if name != "MNISTBandit-bsuite"]


@pytest.mark.parametrize("env", NO_DOWNLOAD)
def test_an_mlp_run_traces_on_every_environment(env):
    """Compiling them all takes minutes; benchmarks/every_env.py does."""
    config = resolve(env=env, network="mlp", hidden=(4,))
    _, metrics = jax.eval_shape(set_up(config).ppo.train, jax.random.key(0))
    assert metrics["eval_return"].shape == (len(config.eval_updates),)


def test_an_index_is_observed_one_hot():
    network = set_up(resolve(env="FrozenLake-misc", network="mlp", hidden=())).network
    variables = jax.eval_shape(network.init, jax.random.key(0), np.array([3, 15]))
    assert variables["params"]["actor_head"]["logits"]["kernel"].shape == (16, 4)


@pytest.mark.parametrize("settings", [{}, {"network": "mlp", "augment": "all"}, {"network": "mlp", "mirror_loss": 1}])
def test_without_a_symmetry_both_ways_forward_are_shown(settings):
    with pytest.raises(ej.InputError, match=r"--symmetry FILE.toml.*--network mlp"):
        set_up(resolve(env="MountainCar-v0", **settings))


def test_64_bit_mode_gets_one_message():
    with jax.enable_x64(), pytest.raises(ej.InputError, match="Unset JAX_ENABLE_X64"):
        set_up(resolve(env="Acrobot-v1"))


class Mixed(nn.Module):
    """Its distribution has an entropy, but no stddev for the symmetry error."""

    @nn.compact
    def __call__(self, obs):
        normal = distrax.Independent(distrax.Normal(nn.Dense(1)(obs), np.ones((len(obs), 1), np.float32)), 1)
        return distrax.Transformed(normal, distrax.TriangularLinear(np.eye(1, dtype=np.float32))), obs[:, 0]


def test_a_network_whose_symmetry_cannot_be_measured_gets_one_message(monkeypatch):
    monkeypatch.setitem(sys.modules, "mixed", types.SimpleNamespace(make=lambda: Mixed()))
    with pytest.raises(ej.InputError, match="means and deviations"):
        set_up(resolve(env="Pendulum-v1", network="mixed:make"))


@pytest.mark.parametrize(("network", "message"), [("equivariant", "the limit is 2,147,483,647"), ("mlp", "GiB")])
def test_a_huge_network_is_refused_before_it_is_allocated(network, message, tmp_path):
    tracemalloc.start()
    try:
        with pytest.raises(ej.InputError, match=message):
            ej.train(tmp_path / "run", network=network, hidden=(16384,) * 4, seeds=1000)
        assert tracemalloc.get_traced_memory()[1] < 2**27
    finally:
        tracemalloc.stop()
