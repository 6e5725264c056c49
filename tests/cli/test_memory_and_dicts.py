"""One recurrent run on an `ej.Environment` with a dict observation, through train, resume, eval and `load_policy`."""

import sys
import tomllib
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.environments.spaces import Discrete
from PIL import Image

import equijax as ej
from commands import equijax

PICTURE, CLOCK = "kamera/höhe", "time.left now"


class Blinker(ej.Environment):
    """A dot crosses a picture in three steps. Action 1 pays 1."""

    action_space = Discrete(2)

    def reset(self, key, num_envs):
        return self.seen(jnp.zeros(num_envs, int)), jnp.zeros(num_envs, int)

    def step(self, state, actions, keys):
        ended = state == 2
        following = jnp.where(ended, 0, state + 1)
        outcome = ej.Outcome(jnp.float32(actions), ended, jnp.zeros_like(ended), self.seen(state + 1))
        return self.seen(following), following, outcome

    def seen(self, time):
        return {PICTURE: jax.nn.one_hot(time, 4).reshape(-1, 2, 2), CLOCK: jnp.float32(time)[:, None]}


@pytest.fixture(autouse=True)
def blinker(monkeypatch):
    monkeypatch.setitem(sys.modules, "blinker", SimpleNamespace(make=Blinker))


def test_a_recurrent_run_on_a_dict_is_saved_loaded_and_watched(tmp_path):
    (tmp_path / "mine.toml").write_text(f'memory = 3\ncritic-obs = ["{CLOCK}"]')
    flags = ["--env", "blinker:make", "--network", "mlp", "--hidden", "--seeds", 1, "--steps", 1, "--epochs", 1]
    done = equijax("train", *flags, "--config", "mine.toml", "--actor-obs", PICTURE, "--out", "run", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    run = tmp_path / "run"
    saved = tomllib.loads((run / "config.toml").read_text("utf-8"))
    assert (saved["memory"], saved["actor_obs"], saved["critic_obs"]) == (3, [PICTURE], [CLOCK])
    position = ej.resume(run).states.position
    assert (position.obs[CLOCK] == 64 % 3).all() and position.memory["actor"].any()

    policy, obs = ej.load_policy(run), {PICTURE: np.eye(2, dtype=np.float32)}
    _, _, first = policy.act(obs, jax.random.key(0), policy.initial_memory())
    _, _, second = policy.act(obs, jax.random.key(0), first)
    assert first["actor"].shape == (3,) and not np.allclose(first["actor"], second["actor"])

    assert "from 0 to 3" in equijax("eval", run).stdout
    with Image.open(run / "episode-seed0.gif") as gif:
        assert gif.n_frames == 4


@pytest.mark.parametrize("command", ["train", "check"])
def test_env_params_cannot_change_an_environment_that_is_built(tmp_path, command):
    done = equijax(command, "--env", "blinker:make", "--env-params", "length=5", cwd=tmp_path)
    assert done.returncode == 2 and "returns an ej.Environment" in done.stderr and "Set length=5 in" in done.stderr
