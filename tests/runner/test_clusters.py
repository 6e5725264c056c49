"""Clusters and accelerators, as mocks and local processes. Nothing here lets JAX detect a real cluster."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import jax
import numpy as np
import proclimits
import pytest

import equijax as ej
from commands import equijax
from equijax.cli.startup import start_jax
from equijax.errors import RunError
from equijax.runner import hosts
from equijax.runner.programs import Programs
from equijax.runner.sharding import SeedSharding, use_all_cores
from equijax.runs import checkpoints
from tiny_trainer import Walker

ONE_A_HOST = {"SLURM_NTASKS": "2", "SLURM_STEP_NUM_NODES": "2", "SLURM_LOCALID": "0"}

ONE_HOST = """
import sys, jax, numpy as np
from unittest import mock
from equijax.cli import main

assert main(sys.argv[1:]) == 0
from equijax.runner import hosts
from equijax.runner.sharding import SeedSharding
from equijax.runner.programs import Programs
from equijax.runner.loop import Run
from tiny_trainer import Walker

programs, seeds = Programs(Walker(), SeedSharding(5)), np.arange(5)
start = Run(programs, seeds, {}).result()  # as from a checkpoint
result = Run(programs, seeds, {}, start).finish()
print("in order", result.metrics["seed"][:, -1].tolist(), result.final_returns.tolist(), "on", programs.sharding)

array = type(jax.numpy.zeros(1))
with mock.patch.object(array, "addressable_data", autospec=True, side_effect=array.addressable_data) as read:
    hosts.concatenated(np.ones(1000))
print("copies", len(read.call_args.args[0].addressable_shards), "GPUs", jax.config.values["jax_cuda_visible_devices"])
"""


def test_hosts_with_2_and_8_devices_give_each_seed_its_result_and_gather_on_one_device_each(tmp_path, free_port):
    flags = ["train", "--seeds=5", "--steps=256", "--hidden=2", "--epochs=2", "--final-eval-episodes=16", "--out"]
    cluster = ["--coordinator", f"localhost:{free_port}", "--num-processes=2", "--process-id"]
    jobs = [
        subprocess.Popen(
            [sys.executable, "-c", ONE_HOST, *flags, tmp_path / "hosts", *cluster, str(number)],
            env=os.environ | ONE_A_HOST | {"JAX_NUM_CPU_DEVICES": devices},
            cwd=Path(__file__).parents[1] / "support",
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        for number, devices in enumerate(["2", "8"])
    ]
    assert equijax(*flags, tmp_path / "alone").returncode == 0
    outputs = [job.communicate(timeout=300)[0] for job in jobs]
    assert [job.returncode for job in jobs] == [0, 0], outputs
    assert "Run folder" in outputs[0] and "Run folder" not in outputs[1]
    for cores, output in zip((2, 3), outputs, strict=True):  # a host's share is three seeds
        assert f"in order [0, 1, 2, 3, 4] {[6.0] * 5} on {cores} CPU cores in one of 2 processes" in output
        assert "copies 1 GPUs all" in output
    assert json.loads((tmp_path / "hosts/summary.json").read_text())["seeds"] == [0, 1, 2, 3, 4]
    shared, alone = (checkpoints.read(tmp_path / name / "checkpoint/1") for name in ("hosts", "alone"))
    for part in ("states", "metrics"):
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-4), shared[part], alone[part])


def test_hosts_with_equal_devices_are_described_together(monkeypatch):
    devices = jax.local_devices()
    monkeypatch.setattr(jax, "process_count", lambda: 2)
    monkeypatch.setattr(jax, "local_devices", lambda *_: devices)
    assert str(SeedSharding(5)) == "2 CPU cores in each of 2 processes"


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


def test_a_memory_quota_counts(monkeypatch):
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: SimpleNamespace(limit=2**20))
    with pytest.raises(ej.InputError, match="this process may use"):
        ej.run_seeds(Walker(), 30_000)


def test_a_compiler_that_runs_out_of_memory_gets_smaller_chunks(monkeypatch):
    """A CPU stands in for the accelerator. Its `memory_stats()` is None, as with the platform allocator."""

    def compile_few_seeds(lowered):
        if len(jax.tree.leaves(lowered.out_info)[0]) > 6:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: XLA:TPU compile permanent error.")
        return SimpleNamespace(memory_analysis=lambda: SimpleNamespace(temp_size_in_bytes=1000))

    monkeypatch.setattr(SeedSharding, "on_cpu", False)
    monkeypatch.setattr(jax.stages.Lowered, "compile", compile_few_seeds)
    assert jax.devices()[0].memory_stats() is None
    sharding = Programs(Walker(), SeedSharding(12, jax.devices()[:1])).sharding
    assert (sharding.chunks, sharding.group) == (2, 6)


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
