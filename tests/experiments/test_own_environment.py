"""What a run does about the symmetry, the edits and the faults of a user's environment."""

import json
import re
import sys
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from flax import struct

import equijax as ej
from commands import equijax
from equijax.envs.observations import ObservationSpec
from equijax.runs.env_record import differences, record_of_env

MODULE = """
import jax, jax.numpy as jnp, numpy as np
from flax import struct
from gymnax.environments import environment, spaces

LIMIT, BOUND, NOISE = 5, 1.0, 0.0

@struct.dataclass
class State(environment.EnvState):
    x: jax.Array

class Puck(environment.Environment):
    def reset_env(self, key, params):
        state = State(time=0, x=jax.random.uniform(key, minval=-1, maxval=1))
        return self.get_obs(state), state

    def step_env(self, key, state, action, params):
        state = State(time=state.time + 1, x=state.x + 0.2 * action[0])
        obs = self.get_obs(state) + NOISE * jax.random.normal(key)
        return obs, state, -jnp.abs(state.x), jnp.array(False), {}

    def get_obs(self, state, params=None, key=None):
        return state.x[None]

    def action_space(self, params):
        return spaces.Box(-BOUND, BOUND, (1,))

def make():
    return Puck(), environment.EnvParams(max_steps_in_episode=LIMIT)

def broken():
    try:
        np.linspace(0, 1, -1)
    except ValueError as error:
        raise RuntimeError("no table") from error
"""
TINY = ["--seeds", 1, "--steps", 1, "--hidden", 2, "--num-envs", 1, "--rollout-steps", 4, "--minibatches", 1]
PUCK = ["--env", "small_puck:make", "--symmetry", "mirror.toml"]
ONE_SIDED = ["--env", "Acrobot-v1", "--env-params", "available_torque=[0,1,2]"]

pytestmark = pytest.mark.usefixtures("brief_play")


@pytest.fixture
def puck(tmp_path, monkeypatch):
    """The module, in the current directory."""
    (tmp_path / "small_puck.py").write_text(MODULE)
    (tmp_path / "mirror.toml").write_text("[[generator]]\nobs_signs = [-1]\naction_signs = [-1]")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield __import__("small_puck")
    del sys.modules["small_puck"]


@pytest.fixture
def no_training(monkeypatch):
    """A run that is let through is interrupted where it would compile."""

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("equijax.experiments.training.train_with_checkpoints", interrupt)


def verdict_in(folder):
    return json.loads((folder / "run.json").read_text())["symmetry_verdict"]


def test_cannot_tell_stops_training_unless_it_is_approximate(puck, tmp_path, no_training):
    puck.NOISE = 0.1
    for command in (["check"], ["train", *TINY, "--out", "run"], ["sweep", *TINY, "--lr", 0.1, 0.2, "--out", "run"]):
        done = equijax(*command, *PUCK)
        assert done.returncode == 3 and "cannot tell" in done.stdout + done.stderr and not (tmp_path / "run").exists()
    with pytest.raises(ej.RunError, match=r"(?s)cannot tell.*--approximate"):
        ej.train("run", env="small_puck:make", symmetry="mirror.toml")
    assert equijax("train", *TINY, *PUCK, "--approximate", "--out", "run").returncode == 130
    assert verdict_in(tmp_path / "run") == "not checked"


def test_a_run_that_is_killed_in_its_check_is_checked_when_it_resumes(puck, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    puck.NOISE = 0.1
    with monkeypatch.context() as patch:
        patch.setattr("equijax.symmetry.check.check_symmetry", interrupt)
        assert equijax("train", *TINY, *PUCK, "--out", "run").returncode == 130
    assert equijax("train", "--resume", "run").returncode == 3 and not (tmp_path / "run/checkpoint").exists()


def test_a_built_in_symmetry_is_checked_under_other_parameters(tmp_path):
    done = equijax("train", *TINY, *ONE_SIDED, "--out", tmp_path / "run")
    assert done.returncode == 1 and "does not have this symmetry" in done.stderr and not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("flags", "verdict"),
    [
        ([*ONE_SIDED, "--network", "mlp"], "not used"),
        ([*ONE_SIDED, "--network", "mlp", "--augment"], "checked 2 elements"),
        ([*ONE_SIDED, "--network", "mlp", "--mirror-loss", 1], "checked 2 elements"),
        ([*ONE_SIDED, "--approximate"], "not checked"),
        (["--env", "Acrobot-v1", "--env-params", "available_torque=[-1,0,1]"], "built in"),
        (["--env", "PredatorPrey-v0", "--env-params", "max_steps_in_episode=9"], "checked 4 elements"),
        (["--env", "SpaceInvaders-MinAtar", "--env-params", "shot_cool_down=2"], "built in, approximate"),
    ],
)
def test_which_runs_are_checked_and_on_which_group(tmp_path, monkeypatch, no_training, flags, verdict):
    def check(env, params, symmetry, **_):
        raise ej.RunError(f"checked {symmetry.group.order} elements")

    monkeypatch.setattr("equijax.symmetry.check.check_symmetry", check)
    done = equijax("train", *TINY, *flags, "--out", tmp_path)
    assert verdict in done.stderr if done.returncode == 1 else verdict_in(tmp_path) == verdict


def test_eval_and_resume_refuse_an_edited_environment(puck, tmp_path, monkeypatch):
    done = equijax("train", *TINY, *PUCK, "--out", "run")
    assert re.search(r"Symmetry check\W+pass", done.stdout) and verdict_in(tmp_path / "run") == "pass"
    assert re.search(r"Symmetry check\W+pass", equijax("train", "--resume", "run").stdout)
    for name, value, message in (("LIMIT", 50, "max_steps_in_episode is 5 and 50"), ("BOUND", 5, "[1.0] and [5.0]")):
        with monkeypatch.context() as patch:
            patch.setattr(puck, name, value)
            for command in (["eval", "run", "--no-draw"], ["train", "--resume", "run"]):
                done = equijax(*command)
                assert done.returncode == 2 and message in done.stderr


def test_a_record_holds_any_parameters_and_notices_one_changed_entry(puck):
    @struct.dataclass
    class Params:
        maze: np.ndarray
        nested: dict
        max_steps_in_episode: int = 5

    def record(maze, **nested):
        odd = {"key": jax.random.key(1), "shape": lambda x: x, "far": np.inf, "other": object(), "mass": 0.1}
        env = SimpleNamespace(params=Params(maze, odd | nested), action_space=puck.Puck().action_space(None))
        return json.loads(json.dumps(record_of_env(env, ObservationSpec((2,), 0)), allow_nan=False))

    maze = np.zeros((300, 300))
    first = record(maze)
    assert len(json.dumps(first)) < 1000 and not differences(first, record(np.float32(maze), mass=np.float32(0.1)))
    assert differences(first, record(maze, far=-np.inf)) == 'params.nested.far is "inf" and "-inf"'
    maze[150, 7] = 1
    assert differences(first, record(maze)).startswith("params.maze.sha256 is")


@pytest.mark.parametrize("command", ["train", "check"])
def test_an_error_in_a_library_is_traced_to_its_innermost_cause(puck, command):
    done = equijax(command, "--env", "small_puck:broken")
    line = MODULE.splitlines().index("        np.linspace(0, 1, -1)") + 1
    cause = rf"no table, caused by ValueError at \S+numpy\S+: Number of samples.*small_puck.py:{line}\)"
    assert done.returncode == 2 and re.search(cause, done.stderr) and "Traceback" not in done.stderr
    assert "np.linspace(0, 1, -1)" in equijax(command, "--env", "small_puck:broken", "--traceback").stderr


def test_an_unforeseen_error_has_no_traceback_either(puck):
    puck.Puck.action_space = lambda *_: type("Odd", (), {"n": "many", "sample": lambda *_: np.zeros(1)})()
    done = equijax("train", "--env", "small_puck:make", "--network", "mlp")
    assert done.returncode in (1, 2) and "equijax train: " in done.stderr and "Traceback" not in done.stderr
