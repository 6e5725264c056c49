"""Kills, signals, damage and full disks. benchmarks/survival.py kills a run twenty times."""

import errno
import shutil
import signal
import time
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import pytest

import equijax as ej
from commands import compiled_once, equijax, started
from equijax.runs import checkpoints, layout

FLAGS = ["--seeds", 3, "--steps", 3072, "--eval-every", 512, "--hidden", 4, "--checkpoint-seconds"]


@pytest.fixture(scope="module", autouse=True)
def shared_programs():
    with compiled_once():
        yield


def arrays(folder):
    saved = checkpoints.read(layout.numbered(folder / "checkpoint")[-1])
    return saved["states"], saved["metrics"]


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.002)


def save_and_interrupt(*arguments, save=checkpoints.save):
    save(*arguments)
    signal.raise_signal(signal.SIGINT)


def newest(folder):
    return max([int(path.name) for path in layout.numbered(folder / "checkpoint")], default=0)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    assert equijax("train", *FLAGS, 1000, "--out", folder).returncode == 0
    return folder


@pytest.fixture(scope="module")
def stopped_run(tmp_path_factory, whole):
    """Killed as soon as it had a config.toml, then resumed and stopped by SIGTERM."""
    folder = tmp_path_factory.mktemp("stopped") / "run [1]"
    with started("train", *FLAGS, 0, "--out", folder, "--resume", folder) as process:
        wait_for((folder / "config.toml").exists, process)
        process.kill()
    with started("train", "--resume", folder) as process:
        wait_for(lambda: newest(folder) >= 5, process)
        with pytest.raises(ej.InputError, match="Another process"):
            ej.resume(folder)
        process.terminate()
        assert f"Continue with: equijax train --resume '{folder}'" in process.stdout.read()
    assert process.returncode == 143 and not (folder / "summary.json").exists()
    return folder


@pytest.fixture
def stopped(stopped_run, tmp_path):
    return shutil.copytree(stopped_run, tmp_path / "run")


def test_a_run_that_is_killed_during_a_save_and_interrupted_ends_bit_for_bit_the_same(stopped, whole):
    assert len((stopped / "metrics.csv").read_text().splitlines()) > 1
    with started("train", "--resume", stopped) as process:
        wait_for(lambda: any((stopped / "checkpoint").glob("*-tmp")), process)
        process.kill()
    before = newest(stopped)
    with mock.patch.object(checkpoints, "save", save_and_interrupt):
        done = equijax("train", "--resume", stopped)
    assert done.returncode == 130 and "Traceback" not in done.stdout + done.stderr and newest(stopped) > before
    (stopped / "checkpoint/notes-tmp").mkdir()
    ej.resume(stopped, checkpoint_seconds=1000, steps=3072)
    (stopped / "checkpoint/notes-tmp").rmdir()  # a user's folder is still there
    assert (stopped / "metrics.csv").read_bytes() == (whole / "metrics.csv").read_bytes()
    jax.tree.map(np.testing.assert_array_equal, arrays(stopped), arrays(whole))
    assert len(list((stopped / "checkpoint").iterdir())) == 1


def test_resuming_a_finished_run_changes_nothing(whole):
    before = {path: path.read_bytes() for path in whole.rglob("*") if path.is_file()}
    assert ej.resume(whole).steps[-1] == 3072
    assert {path: path.read_bytes() for path in whole.rglob("*") if path.is_file()} == before


def test_a_finished_run_without_its_checkpoint_is_not_started_again(whole, tmp_path):
    copy = shutil.copytree(whole, tmp_path / "copy", ignore=shutil.ignore_patterns("checkpoint"))
    with pytest.raises(ej.InputError, match="is finished"):
        ej.resume(copy)


def test_an_unfinished_run_has_the_policy_of_its_newest_checkpoint(stopped):
    obs, states = np.float32([0.1, 0.5, -0.1, 0.3]), arrays(stopped)[0]
    policies = [ej.load_policy(stopped, seed) for seed in (1, 2)]
    saved = jax.tree.map(lambda rows: rows[2], states["variables"])
    jax.tree.map(np.testing.assert_array_equal, policies[1].variables, saved)
    first, second = (policy(obs).probs[0] for policy in policies)
    assert abs(second - 0.5) > 0.01 and abs(first - second) > 1e-4


@pytest.mark.parametrize("damage", [lambda x: x[: len(x) // 2], lambda x: x[:-3] + bytes([x[-3] ^ 1]) + x[-2:]])
def test_a_damaged_checkpoint_is_named(stopped, damage):
    chunk = stopped / "checkpoint" / str(newest(stopped)) / "states.variables.params.actor.hidden_0.kernel" / "0.0"
    chunk.write_bytes(damage(chunk.read_bytes()))
    with pytest.raises(ej.InputError, match=rf"checkpoint/{newest(stopped)} is missing or damaged.*go back"):
        ej.resume(stopped)


@pytest.mark.parametrize(
    ("file", "old", "new", "settings", "message"),
    [
        ("config.toml", "", "", {"network": "mlp"}, "network = equivariant, not mlp"),
        ("config.toml", "steps = 3072", "steps = 4096", {}, "steps = 3072, not 4096"),
        ("config.toml", "", "", {"symmetry": "other.toml"}, "another symmetry"),
        ("network.json", "-1", "1", {}, "another symmetry"),
        ("run.json", '"gravity": 9.8', '"gravity": 5', {}, "params.gravity is 5 and 9.8"),
        ("run.json", '"format_version": 4', '"format_version": 5', {}, "Upgrade equijax"),
    ],
)
def test_a_changed_run_is_refused(stopped, monkeypatch, file, old, new, settings, message):
    monkeypatch.chdir(stopped)
    Path("other.toml").write_text("[[generator]]\nobs_signs = [-1, -1, 1, 1]")
    Path(file).write_text(Path(file).read_text().replace(old, new))
    with pytest.raises(ej.InputError, match=message):
        ej.resume(stopped, **settings)


def test_a_full_disk_keeps_the_last_good_checkpoint(stopped, monkeypatch):
    def half_a_save(_, directory, *args):
        Path(f"{directory}.orbax-checkpoint-tmp").mkdir()
        raise OSError(errno.ENOSPC, "No space left on device")

    before = sorted((stopped / "checkpoint").iterdir()), arrays(stopped)
    monkeypatch.setattr("orbax.checkpoint.Checkpointer.save", half_a_save)
    with pytest.raises(ej.RunError, match=r"No space left on device.*--resume"):
        ej.resume(stopped)
    assert sorted((stopped / "checkpoint").iterdir()) == before[0]
    jax.tree.map(np.testing.assert_array_equal, arrays(stopped), before[1])
