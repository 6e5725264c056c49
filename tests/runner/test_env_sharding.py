"""One seed whose environments are divided among devices and processes."""

import json
from types import SimpleNamespace
from unittest import mock

import jax
import numpy as np
import pytest

import equijax as ej
from commands import started
from equijax.runner.placement import choose_sharding
from equijax.runs import checkpoints
from examples import quick_config
from structured import Recall

SETTINGS = {"env": "Pendulum-v1", "seeds": 1, "steps": 256, "num_envs": 8, "rollout_steps": 16, "epochs": 2}
SETTINGS |= {"hidden": 4, "final_eval_episodes": 16, "augment": "random", "mirror_loss": 0.1, "network": "mlp"}


def assert_close(first, second):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-4), first, second)


def test_a_seed_agrees_on_one_device_on_eight_and_in_two_processes(tmp_path, free_port):
    flags = ["train", *(word for name, value in SETTINGS.items() for word in (f"--{name}", value))]
    cluster = ("--out", tmp_path / "hosts", "--coordinator", f"localhost:{free_port}", "--num-processes", 2)
    processes = [started(*flags, "--devices-per-seed", 8, "--out", tmp_path / "eight", JAX_NUM_CPU_DEVICES="8")]
    processes += [started(*flags, *cluster, "--process-id", number, JAX_NUM_CPU_DEVICES="1") for number in range(2)]
    ej.train(tmp_path / "one", **SETTINGS | {"hidden": (4,)})
    outputs = [process.communicate()[0] for process in processes]
    assert "8 CPU cores, 8 to a seed" in outputs[0] and "in each of 2 processes, 2 to a seed" in outputs[1], outputs
    one, *others = (checkpoints.read(tmp_path / name / "checkpoint" / "1") for name in ("one", "eight", "hosts"))
    for other in others:
        assert_close((one["states"], one["metrics"]), (other["states"], other["metrics"]))
    assert len(json.loads((tmp_path / "eight" / "summary.json").read_text())["devices"]) == 8


def test_a_seed_with_memory_agrees_on_one_device_and_on_two():
    env, config = Recall(cut_off=True), quick_config(steps=64, rollout_steps=8, minibatches=2, final_eval_episodes=16)
    network = ej.ActorCritic(None, env.action_space, kind="mlp", hidden=(), memory=2)
    ppo = ej.make_ppo(env, None, network, config, augment=ej.augmentation(env.SYMMETRY, env.action_space))
    one, two = (ej.run_seeds(ppo, 1, devices_per_seed=count) for count in (1, 2))
    assert_close((one.states, one.metrics), (two.states, two.metrics))
    with pytest.raises(ej.InputError, match="devices_per_seed can be 1, 2"):
        ej.run_seeds(ppo, 1, devices_per_seed=4)


@pytest.mark.parametrize(
    ("platform", "seeds", "num_envs", "devices_per_seed"),
    [("gpu", 1, 64, 8), ("gpu", 3, 64, 2), ("gpu", 1, 12, 6), ("gpu", 5, 64, 1), ("gpu", 16, 64, 1), ("cpu", 1, 64, 1)],
)
def test_spare_accelerators_share_a_seed(platform, seeds, num_envs, devices_per_seed):
    env = Recall()
    ppo = ej.make_ppo(env, None, ej.ActorCritic(None, env.action_space, kind="mlp"), quick_config(num_envs=num_envs))
    devices = [SimpleNamespace(platform=platform)] * 8
    with (
        mock.patch.multiple(jax, devices=lambda: devices, local_devices=lambda process=0: devices),
        mock.patch("equijax.runner.placement.EnvSharding", lambda seeds, devices: len(devices) / seeds),
        mock.patch("equijax.runner.placement.SeedSharding", lambda *_: 1),
    ):
        assert choose_sharding(ppo, seeds) == devices_per_seed
