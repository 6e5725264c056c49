"""Clusters and accelerators, as mocks and local processes. Nothing here lets JAX detect a real cluster."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import jax
import proclimits
import pytest

import equijax as ej
from equijax.cli.startup import start_jax
from equijax.errors import RunError
from equijax.runner import hosts
from equijax.runner.programs import Programs
from equijax.runner.sharding import SeedSharding, use_all_cores
from probes import FixedValue, Probe

ONE_A_HOST = {"SLURM_NTASKS": "2", "SLURM_STEP_NUM_NODES": "2", "SLURM_LOCALID": "0"}

ONE_HOST = """
import sys, jax, numpy as np
from unittest import mock
from equijax.runner import hosts

hosts.join(sys.argv[1], 2, int(sys.argv[2]))
import equijax as ej
from equijax.runner.sharding import SeedSharding
from equijax.runner.programs import Programs
from equijax.runner.loop import Run
from probes import FixedValue, Probe

config = ej.PPOConfig(steps=2, num_envs=1, rollout_steps=1, epochs=1, eval_every=1)
ppo = ej.make_ppo(Probe(lambda state, action: 1.0), None, FixedValue(lambda obs: obs[..., 0]), config)
programs, seeds = Programs(ppo, SeedSharding(7)), np.arange(7)
start = Run(programs, seeds, {}).result()  # as from a checkpoint
result = Run(programs, seeds, {}, start).finish()
keys = [jax.random.key_data(jax.random.split(jax.random.key(seed), 3)[2]).tolist() for seed in range(7)]
print("in order", result.states.key.tolist() == keys, result.states.updates.tolist(), "on", programs.fleet)

array = type(jax.numpy.zeros(1))
with mock.patch.object(array, "addressable_data", autospec=True, side_effect=array.addressable_data) as read:
    hosts.concatenated(np.ones(1000))
print("copies", len(read.call_args.args[0].addressable_shards), "GPUs", jax.config.values["jax_cuda_visible_devices"])
"""


def test_hosts_with_2_and_3_devices_train_and_gather_on_one_device_each(free_port):
    jobs = [
        subprocess.Popen(
            [sys.executable, "-c", ONE_HOST, f"localhost:{free_port}", str(number)],
            env=os.environ | ONE_A_HOST | {"JAX_NUM_CPU_DEVICES": str(2 + number)},
            cwd=Path(__file__).parents[1] / "support",
            stdout=subprocess.PIPE,
            text=True,
        )
        for number in range(2)
    ]
    for number, output in enumerate([job.communicate(timeout=200)[0] for job in jobs]):
        assert f"in order True {[2] * 7} on {2 + number} CPU cores in one of 2 processes" in output
        assert "copies 1 GPUs all" in output


@pytest.mark.parametrize(
    ("variables", "device_ids"),
    [
        (ONE_A_HOST, []),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "1"}, []),
        (ONE_A_HOST | {"SLURM_NTASKS": "8"}, None),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "4"}, None),
        (ONE_A_HOST | {"JAX_LOCAL_DEVICE_IDS": "1,2"}, None),
    ],
)
def test_jax_picks_a_processs_gpus_only_where_it_shares_its_host(variables, device_ids):
    with mock.patch.dict(os.environ, variables), mock.patch("jax.distributed.initialize") as initialize:
        hosts.join(None, None, None)
    initialize.assert_called_once_with(None, None, None, local_device_ids=device_ids)


@pytest.fixture
def settings(monkeypatch):
    """What is given to `jax.config.update`, which itself stays as it is."""
    given = {}
    monkeypatch.setattr(jax.config, "update", given.__setitem__)
    return given


@pytest.mark.parametrize(("quota", "devices"), [(None, 128), (3.5, 4), (0.5, 1)])
def test_a_cpu_quota_counts(quota, devices, settings, monkeypatch):
    monkeypatch.delenv("JAX_NUM_CPU_DEVICES")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(128), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setattr(proclimits, "get_cpu_limit", lambda: quota)
    use_all_cores()
    assert settings == {"jax_num_cpu_devices": devices}


@pytest.fixture(scope="module")
def ppo():
    return ej.make_ppo(Probe(lambda state, action: 1.0), None, FixedValue(lambda obs: obs[..., 0]))


def test_a_memory_quota_counts(ppo, monkeypatch):
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: SimpleNamespace(limit=2**20))
    with pytest.raises(ej.InputError, match="this process may use"):
        ej.run_seeds(ppo, 10_000)


def test_a_compiler_that_runs_out_of_memory_gets_smaller_chunks(ppo, monkeypatch):
    """A CPU stands in for the accelerator. Its `memory_stats()` is None, as with the platform allocator."""

    def compile_few_seeds(lowered):
        if len(jax.tree.leaves(lowered.out_info)[0]) > 6:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: XLA:TPU compile permanent error.")
        return SimpleNamespace(memory_analysis=lambda: SimpleNamespace(temp_size_in_bytes=1000))

    monkeypatch.setattr(SeedSharding, "on_cpu", False)
    monkeypatch.setattr(jax.stages.Lowered, "compile", compile_few_seeds)
    assert jax.devices()[0].memory_stats() is None
    fleet = Programs(ppo, SeedSharding(12, jax.devices()[:1])).fleet
    assert (fleet.waves, fleet.group) == (2, 6)


def test_a_cache_folder_that_cannot_be_written_is_not_used(settings, monkeypatch, tmp_path):
    (tmp_path / "file").touch()  # no folder can be made below a file, even by root
    monkeypatch.setattr(type(jax.config), "values", jax.config.values | {"jax_compilation_cache_dir": None})
    for folder, used in [(tmp_path / "cache", str(tmp_path / "cache")), (tmp_path / "file" / "cache", None)]:
        with mock.patch("platformdirs.user_cache_dir", return_value=str(folder)):
            start_jax()
        assert settings["jax_compilation_cache_dir"] == used


def test_a_gpu_plugin_that_finds_no_gpu_is_reported(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(type(jax.config), "values", jax.config.values | {"jax_platforms": None})
    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")
    (tmp_path / "jax_plugins").mkdir()
    (tmp_path / "jax_plugins" / "xla_cuda13.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    start_jax()
    assert "runs on the CPU" in capsys.readouterr().err

    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    start_jax()
    assert not capsys.readouterr().err

    monkeypatch.setattr(jax, "default_backend", mock.Mock(side_effect=RuntimeError("Unable to initialize 'cuda'")))
    with pytest.raises(RunError, match=r"equijax\[cuda12\]"):
        start_jax()
