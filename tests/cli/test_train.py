import contextlib
import csv
import io
import json
import os
import shutil
import tomllib

import gymnasium
import jax
import numpy as np
import pytest

import equijax as ej
from commands import equijax, python
from equijax.cli import COMMANDS, main
from equijax.experiments.config import read_settings, resolve
from equijax.experiments.setup import set_up
from equijax.testing import assert_equivariant
from examples import C2, STATE, SWAP, normal


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The default preset, on four seeds."""
    folder = tmp_path_factory.mktemp("cli") / "run [red] é"
    done = python("-m", "equijax", "train", "--seeds", 4, "--seed", 100, "--out", folder)
    assert (done.returncode, done.stderr) == (0, "")
    assert f"Run folder: {folder}" in done.stdout and "Final return" in done.stdout and "built in" in done.stdout
    return folder


def test_the_folder_holds_the_whole_run(run):
    config = resolve(**read_settings(run / "config.toml"))
    assert config == resolve(seeds=4, seed=100)
    rows = list(csv.DictReader((run / "metrics.csv").read_text().splitlines()))
    steps = [0, 256, 512, 1024, *range(2048, config.steps + 1, 2048)]
    assert list(rows[0])[:3] == ["seed", "step", "eval_return"]
    assert [(int(row["seed"]), int(row["step"])) for row in rows] == [(s, t) for s in range(100, 104) for t in steps]
    summary = json.loads((run / "summary.json").read_text())
    assert (summary["format_version"], summary["env_steps"]) == (4, 4 * config.steps)
    assert all(float(row["eval_return"]) < 40 for row in rows if row["step"] == "0")
    assert np.median(summary["final_returns"]) >= 475
    timing = np.loadtxt(run / "timing.csv", delimiter=",", skiprows=1)
    assert timing[-1].tolist() == [config.steps, summary["train_seconds"]]
    assert (run / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_its_config_repeats_the_run(run, tmp_path):
    assert equijax("train", "--config", run / "config.toml", cwd=tmp_path).returncode == 0
    (repeat,) = (tmp_path / "runs").iterdir()
    assert (repeat / "metrics.csv").read_bytes() == (run / "metrics.csv").read_bytes()


def test_a_trained_policy_keeps_its_symmetry(run):
    policy, obs = ej.load_policy(run, seed=101), 0.2 * normal(512, 4)
    assert_equivariant(lambda obs: policy(obs).probs, STATE, SWAP, obs, tolerance=1e-5)
    assert_equivariant(lambda obs: policy.value(obs)[:, None], STATE, ej.trivial(C2), obs, tolerance=1e-5)
    assert policy.value(obs).std() > 0.1, "an odd network starts with a constant value, and must leave it"


def test_a_loaded_policy_balances_gymnasiums_cartpole(run):
    policy, env = ej.load_policy(run), gymnasium.make("CartPole-v1")
    obs, _ = env.reset(seed=0)
    for key in jax.random.split(jax.random.key(0), 500):
        obs, _, terminated, truncated, _ = env.step(int(policy.act(obs, key)[0]))
        assert not terminated
    assert truncated


def test_a_new_process_loads_the_same_policy_without_an_environment(tmp_path):
    settings = {"steps": 256, "hidden": (4,), "network": "random", "trunk": "shared", "seeds": 2}
    states, obs = ej.train(tmp_path, **settings).states, np.float32([0.1, 0, -0.1, 0.3])
    policy = set_up(resolve(**settings)).ppo.policy(jax.tree.map(lambda x: x[1], states))
    done = python(
        "-c",
        "import sys, jax, numpy as np, equijax as ej; p = ej.load_policy(sys.argv[1], seed=1);"
        f"x = np.float32({obs.tolist()});"
        "print([*jax.jit(lambda p: p(x).probs)(p).tolist(), p.value(x).item(), 'gymnax' in sys.modules])",
        tmp_path,
    )
    probs = jax.jit(lambda policy: policy(obs).probs)(policy)
    assert done.stdout.strip() == str([*probs.tolist(), policy.value(obs).item(), False])


def test_loading_names_what_is_wrong(run, tmp_path):
    with pytest.raises(ej.InputError, match="100 to 103"):
        ej.load_policy(run, seed=0)
    with pytest.raises(ej.InputError, match="finished run"):
        ej.load_policy(tmp_path)
    copy = shutil.copytree(run, tmp_path / "copy", ignore=shutil.ignore_patterns("checkpoint"))
    with pytest.raises(ej.InputError, match="missing or damaged"):
        ej.load_policy(copy)
    (copy / "summary.json").write_text('{"format_version": 99}')
    with pytest.raises(ej.InputError, match="Upgrade"):
        ej.load_policy(copy)


def test_flags_beat_the_file_which_beats_the_preset(tmp_path):
    (tmp_path / "mine.toml").write_text(
        'network = "mlp"\nlr = 0.5\ngamma = 0.5\nnum_envs = 3\nsteps = 1\nseeds = 1\n[env_params]\ntau = 1'
    )
    flags = ["--lr=0.25", "--fcs", 2, "--gain_type", "he", "--minibatches", 3, "--no-normalize-obs"]
    flags += ["--env-params", "gravity=5", "--lr=0.25", "--env_params=length=1", "--eval-episodes", "1.6e1"]
    assert equijax("train", "--config", "mine.toml", *flags, "--out", "run", cwd=tmp_path).returncode == 0
    saved = tomllib.loads((tmp_path / "run/config.toml").read_text())
    assert saved["env_params"] == ["tau=1", "gravity=5", "length=1"]
    params = json.loads((tmp_path / "run/run.json").read_text())["environment"]["params"]
    assert [params[name] for name in ("tau", "gravity", "length", "force_mag")] == [1, 5, 1, 10]
    names = ("lr", "gamma", "hidden", "init", "normalize_obs", "clip")
    assert [saved[name] for name in names] == [0.25, 0.5, [2], "he", False, resolve(network="mlp").clip]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--env", "Cartpole-v1"], "Did you mean 'CartPole-v1'"),
        (["--env_id", "MountainCar-v0"], "--network mlp"),
        (["--learning-rate", "1"], "--learning-rate"),
        (["--seeds", "-1"], "seeds must be a whole number of at least 1"),
        (["--hidden", "8", "-8"], "hidden must be a whole number"),
        (["--minibatches", "7"], "must divide"),
        (["--config", "bad.toml"], "bad.toml is not valid TOML"),
        (["--config", "absent.toml"], "Cannot read absent.toml"),
        (["--out", "bad.toml/run"], "Choose another --out"),
        (["--out", "~nouser/x"], "home folder that does not exist"),
        (["--symmetry", "~nouser/x.toml"], "home folder that does not exist"),
        (["--steps", "1.5"], "whole number"),
        (["--steps", "100.000"], "whole number"),
        (["--steps", "1e10"], "got 10,000,000,000"),
    ],
)
def test_bad_input_exits_with_2_and_leaves_nothing(tmp_path, flags, message):
    (tmp_path / "bad.toml").write_text("lr: 1")
    done = equijax("train", *flags, cwd=tmp_path)
    assert done.returncode == 2
    assert message in done.stderr and "Traceback" not in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["bad.toml"]


@pytest.mark.parametrize(
    "words",
    [
        "train --lr 0.1 --lr=0.2",
        "train --hidden 8 --fcs 16",
        "train --squash --no-squash",
        "train --env-params gravity=5 --env-params gravity=6",
        "sweep --lr 0.1 0.2 --score mean --score final",
        "sweep --lr 0.1 0.2 --env-params gravity=5 gravity=6",
        "check --env Pendulum-v1 --env CartPole-v1",
        "eval run --seed 1 --seed 2",
        "compare run --threshold 1 --threshold 2",
        "export run --out a --out b",
    ],
)
def test_no_repeated_flag_is_dropped(tmp_path, words):
    done = equijax(*words.split(), cwd=tmp_path)
    assert done.returncode == 2 and "Remove one" in done.stderr and not list(tmp_path.iterdir())


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
@pytest.mark.parametrize("command", COMMANDS)
def test_help_prints_in_any_encoding(command, encoding):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    with contextlib.redirect_stdout(stream), pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert b"--traceback" in stream.buffer.getvalue()


def test_another_run_is_never_overwritten(run):
    before = (run / "config.toml").read_bytes()
    done = equijax("train", "--out", run)
    assert done.returncode == 2 and "already holds a run" in done.stderr
    assert (run / "config.toml").read_bytes() == before


def test_light_imports_stay_light():
    code = "import sys, equijax as ej, equijax.cli.train, equijax.cli.sweep;"
    code += "ej.PPOConfig(); ej.symmetry_of('CartPole-v1'); print(*sys.modules)"
    loaded = set(python("-c", code).stdout.split())
    assert "equijax.cli" in loaded and not loaded & {"jax", "gymnax", "distrax", "matplotlib"}


def test_the_command_makes_each_core_a_device(monkeypatch):
    monkeypatch.delenv("JAX_NUM_CPU_DEVICES")
    code = "from equijax.cli.startup import start_jax; start_jax(); import jax; print(len(jax.devices('cpu')))"
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    assert int(python("-c", code).stdout) == cores
