"""The command on a real task of each simulator, in a process of its own and without a display."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence

import equijax as ej
from commands import equijax, python
from pages import WITH_EXTRAS, run_examples


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("gymnasium/Ant-v5", "max_episode_steps=6"),
        ("envpool/Go1JoystickFlatTerrain-v1", "max_episode_steps=12"),
        ("playground/CartpoleBalance", "episode_length=30"),
    ],
)
def test_it_trains_and_draws(name, short, tmp_path, monkeypatch):
    for variable in ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL"):
        monkeypatch.delenv(variable, raising=False)
    flags = ("--network", "mlp", "--hidden", 8, "--seeds", 1, "--num-envs", 2, "--steps", 256, "--out", "run")
    trained = python("-m", "equijax", "train", "--env", name, "--env-params", short, *flags, cwd=tmp_path)
    assert trained.returncode == 0 and not trained.stderr, trained.stderr
    watched = python("-m", "equijax", "eval", "run", "--episodes", 2, cwd=tmp_path)
    assert "Episode: " in watched.stdout and not watched.stderr, watched.stdout + watched.stderr
    with Image.open(tmp_path / "run" / "episode-seed0.gif") as gif:
        frames = np.array([frame.convert("RGB") for frame in ImageSequence.Iterator(gif)], float)
    assert len(frames) == 6 and frames[0].std() > 10 and (frames[0] != frames[-1]).any()
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


@pytest.mark.parametrize("page", WITH_EXTRAS)
def test_the_examples_in_the_manual_run(page, tmp_path):
    run_examples(Path(__file__).parents[2] / "docs" / page, tmp_path)


def test_nothing_is_confirmed_or_trained_on_a_robot_whose_state_is_out_of_reach(tmp_path):
    done = equijax("train", "--env", "envpool/Go1JoystickFlatTerrain-v1", "--symmetry", "auto", cwd=tmp_path)
    assert done.returncode in (1, 3) and "nothing was trained" in done.stderr and not list(tmp_path.iterdir())


def test_a_sweep_discovers_on_the_host_and_resumes(tmp_path):
    flags = ("--env", "gymnasium/Pendulum-v1", "--symmetry", "auto", "--lr", 0.01, 0.02, "--seeds", 1, "--steps", 64)
    first, again = (equijax("sweep", *flags, "--hidden", 2, "--out", tmp_path, "--resume", tmp_path) for _ in range(2))
    assert "Found C2" in first.stdout and again.returncode == 0 and "Found" not in again.stdout, (
        first.stderr + again.stderr
    )
    kept = ej.read_symmetry(tmp_path / "best" / "run_symmetry.toml", *ej.make_env("Pendulum-v1"))
    assert kept == ej.symmetry_of("Pendulum-v1")
