"""No command destroys a file that it did not write, or leaves half of one."""

import contextlib
import errno
import io
import os
import resource
import shutil
from pathlib import Path

import pytest
from PIL import Image

import equijax as ej
from commands import compiled_once, equijax
from equijax.cli import main

TINY = ["--seeds", "1", "--steps", "1", "--hidden", "2", "--epochs", "1", "--final-eval-episodes", "16"]


@pytest.fixture(scope="module", autouse=True)
def shared_programs():
    with compiled_once():
        yield


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def run(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/format-2.tar.gz", tmp_path, filter="data")
    return tmp_path / "format-2"


@pytest.mark.parametrize("name", ["run.json", "run_symmetry.toml", ".lock", ".config.toml.partial", "curve.png"])
def test_a_failed_start_leaves_a_users_file(tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert equijax("train", "--env", "Cartpole-v1", "--out", tmp_path).returncode == 2
    assert contents(tmp_path) == {name: b"mine"}


@pytest.mark.parametrize("given", ["run_symmetry.toml", "other.toml"])
def test_a_refused_symmetry_leaves_the_users_files(tmp_path, given):
    (tmp_path / "run_symmetry.toml").write_text("# mine\n[[generator]]\nobs_signs = [1, -1, 1, 1]")
    (tmp_path / "other.toml").write_text("[[generator]]\nobs_signs = [-1, 1, 1, 1]")
    before = contents(tmp_path)
    done = equijax("train", "--symmetry", tmp_path / given, "--out", tmp_path)
    assert done.returncode == (1 if given == "run_symmetry.toml" else 2) and contents(tmp_path) == before


def test_a_start_that_was_killed_before_its_config_can_be_repeated(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("equijax.cli.train.start_jax", interrupt)
    job = ["train", "--out", tmp_path, "--resume", tmp_path]
    assert equijax(*job).returncode == 130
    (tmp_path / "config.toml").unlink()
    assert equijax(*job).returncode == 130 and sorted(contents(tmp_path)) == ["config.toml", "run.json"]


def test_a_gif_replaces_only_a_gif_of_ours(run):
    (run / "a.gif").write_text("mine")
    done = equijax("eval", run, "--gif", run / "a.gif")
    assert done.returncode == 2 and not done.stdout and (run / "a.gif").read_text() == "mine"
    for _ in range(2):
        assert equijax("eval", run, "--episodes", 1).returncode == 0
    assert sorted(path.name for path in run.glob("*.gif")) == ["a.gif", "episode-seed0.gif"]
    with Image.open(run / "episode-seed0.gif") as gif:
        assert gif.n_frames > 5


@pytest.mark.parametrize("name", ["policy.npz", "policy.pt"])
def test_export_refuses_a_name_that_promises_another_format(run, name):
    done = equijax("export", run, "--out", run / name)
    assert done.returncode == 2 and "policy.safetensors" in done.stderr
    with pytest.raises(ej.InputError, match="exports no"):
        ej.export_weights(run / name, ej.load_policy(run))
    assert not (run / name).exists()


def test_an_export_that_runs_out_of_room_leaves_no_file(run, tmp_path):
    policy, limits = ej.load_policy(run), resource.getrlimit(resource.RLIMIT_FSIZE)
    ej.export_weights(run / "first.safetensors", policy)  # so that nothing is compiled under the limit
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(ej.InputError, match="Cannot write"):
            ej.export_weights(tmp_path / "policy.safetensors", policy)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [run]


def test_a_run_is_saved_when_its_reader_has_gone(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe, contextlib.redirect_stdout(pipe):
        assert main(["train", *TINY, "--out", str(tmp_path)]) == 0
    assert (tmp_path / "summary.json").exists()


def test_a_run_prints_in_ascii(tmp_path):
    with contextlib.redirect_stdout(stream := io.TextIOWrapper(io.BytesIO(), "ascii")):
        ej.train(tmp_path / "é", seeds=1, steps=1, hidden=[2], epochs=1, final_eval_episodes=16)
    assert b"1 x 128 steps" in stream.buffer.getvalue() and b"\\xe9" in stream.buffer.getvalue()


@pytest.mark.filterwarnings("ignore:.*flock")  # newer versions of filelock have a way round ENOSYS, and say so
@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS])
def test_a_file_system_without_locks_stops_no_run(tmp_path, monkeypatch, number):
    def no_locks(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("fcntl.flock", no_locks)
    done = equijax("train", "--env", "Cartpole-v1", "--out", tmp_path / "run")
    assert "Did you mean 'CartPole-v1'" in done.stderr and not list(tmp_path.iterdir())
    assert "has no locks" in done.stderr or number == errno.ENOSYS
