"""The command on a real task of each simulator, in a process of its own and without a display."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence

from commands import python
from pages import run_examples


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


def test_the_examples_in_the_manual_run(tmp_path):
    run_examples(Path(__file__).parents[2] / "docs" / "simulators.md", tmp_path)
