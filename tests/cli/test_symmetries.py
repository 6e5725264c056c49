import csv
import json

import jax
import numpy as np
import pytest

import equijax as ej
from commands import equijax

RIGHT = "[[generator]]\nobs_signs = [1, -1, -1]\naction_signs = [-1]\n"
WRONG = "[[generator]]\nobs_signs = [1, 1, -1]\naction_signs = [-1]\n"
SHORT = ["--env", "Pendulum-v1", "--seeds", 1, "--steps", 1, "--hidden", 4, "--symmetry", "mirror.toml"]

pytestmark = pytest.mark.usefixtures("brief_play")


def last_row(folder):
    return list(csv.DictReader((folder / "metrics.csv").read_text().splitlines()))[-1]


@pytest.mark.parametrize(
    ("env", "text", "status", "message"),
    [
        ("Pendulum-v1", WRONG, 1, "obs_signs = [1, -1, -1]"),
        ("Pendulum-v1", "[[generator]]\nobs_signs = [1]", 2, "obs_signs has 1 entries"),
    ],
)
def test_exit_statuses_of_check(tmp_path, env, text, status, message):
    (tmp_path / "mirror.toml").write_text(text)
    done = equijax("check", "--env", env, "--symmetry", "mirror.toml", cwd=tmp_path)
    assert done.returncode == status and message in done.stdout + done.stderr and "Traceback" not in done.stderr


def test_training_stops_on_a_wrong_symmetry_unless_it_is_approximate(tmp_path):
    (tmp_path / "mirror.toml").write_text(WRONG)
    done = equijax("train", *SHORT, "--out", "run", cwd=tmp_path)
    assert done.returncode == 1 and "--approximate" in done.stderr and not (tmp_path / "run").exists()
    flags = ["--network", "mlp", "--augment", "--approximate", "--mirror-loss", 0.1]
    assert equijax("train", *SHORT, *flags, "--out", "run", cwd=tmp_path).returncode == 0
    assert float(last_row(tmp_path / "run")["symmetry_error"]) > 1e-4
    assert json.loads((tmp_path / "run/run.json").read_text())["symmetry_verdict"] == "not checked"


def test_a_run_repeats_and_loads_without_its_symmetry_file(tmp_path):
    (tmp_path / "mirror.toml").write_text(RIGHT)
    flags = ["--network", "averaged", "--squash", "--env-params", "max_torque=0.5", "max_steps_in_episode=7"]
    assert equijax("train", *SHORT, *flags, "--out", "first", cwd=tmp_path).returncode == 0
    (tmp_path / "mirror.toml").unlink()
    assert equijax("train", "--config", "first/config.toml", "--out", "second", cwd=tmp_path).returncode == 0
    row = last_row(tmp_path / "first")
    assert row == last_row(tmp_path / "second")
    assert float(row["symmetry_error"]) < 1e-6 and -7 * 16.3 < float(row["eval_return"]) < 0
    actions, _ = ej.load_policy(tmp_path / "first").act(np.ones((500, 3)), jax.random.key(0))
    assert actions.shape == (500, 1) and 0.3 < np.abs(actions).max() < 0.5


def test_envs_lists_groups_and_presets():
    lines = {line.split()[0]: line for line in equijax("envs").stdout.splitlines()}
    assert "C2" in lines["CartPole-v1"] and "equivariant" in lines["CartPole-v1"]
    assert lines["Pong-misc"].split()[1:] == ["-", "-"]
    assert "approximate" in lines["SpaceInvaders-MinAtar"] and "C4 of D4" in lines["PredatorPrey-v0"]


def test_the_grid_world_is_learned_from_pixels_and_its_policy_loads(tmp_path):
    assert equijax("train", "--env", "PredatorPrey-v0", "--seeds", 1, "--out", tmp_path).returncode == 0
    row = last_row(tmp_path)
    assert float(row["eval_return"]) > 0.6 and float(row["symmetry_error"]) < 1e-5
    symmetry, policy = ej.symmetry_of("PredatorPrey-v0"), ej.load_policy(tmp_path)
    ej.testing.assert_equivariant(jax.jit(lambda obs: policy(obs).probs), symmetry.obs, symmetry.action)
