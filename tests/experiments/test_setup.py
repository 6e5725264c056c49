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
