"""Runs on Gymnasium and EnvPool: seeds, resuming, faults and bad input."""

import csv
import json
import os
import signal
import time
from pathlib import Path

import gymnasium
import jax
import numpy as np
import pytest

import equijax as ej
import gymnasium_probes
from commands import equijax, python, started
from equijax.runner.loop import Observer, Run, compile_programs
from equijax.runner.placement import choose_sharding
from equijax.runner.signals import Stopped
from examples import quick_config

SUPPORT = str(Path(gymnasium_probes.__file__).parent)
BRIEF = ("--network", "mlp", "--hidden", 4, "--num-envs", 2, "--rollout-steps", 8, "--final-eval-episodes", 2)


def rows_of(folder):
    return list(csv.DictReader((folder / "metrics.csv").read_text().splitlines()))


def living_workers(folder):
    """Of the processes that stepped a `Faulty` environment, other than this one."""
    pids = {int(path.stem) for path in folder.glob("*.pid")} - {os.getpid()}
    assert pids
    states = {pid: Path(f"/proc/{pid}/stat") for pid in pids}
    return [pid for pid, stat in states.items() if stat.exists() and stat.read_text().split(") ")[1][0] != "Z"]


def faulty(fault, folder, seed=6):
    return ("--env", "gymnasium_probes:faulty", "--env-params", f"fault={fault}", f"seed={seed}", f"folder={folder}")


@pytest.mark.parametrize("simulator", ["gymnasium", "envpool"])
def test_a_seed_repeats_whichever_seeds_run_beside_it(simulator):
    env, _ = ej.make_env(f"{simulator}/CartPole-v1")
    network = ej.ActorCritic(ej.symmetry_of("CartPole-v1"), env.action_space, hidden=(4,))
    ppo = ej.make_ppo(env, None, network, quick_config(steps=256, eval_every=128, final_eval_episodes=20))
    three, alone = ej.run_seeds(ppo, [4, 7, 4]), ej.run_seeds(ppo, [7])
    returns = three.metrics["eval_return"]
    assert returns.shape == (3, 2) and (returns[0] == returns[2]).all() and (returns[0] != returns[1]).any()
    assert (returns[1] == alone.metrics["eval_return"][0]).all()
    first = three.states.position.obs[0]
    assert len(np.unique(first, axis=0)) == len(first)


def test_memory_masks_indices_and_augmentation_work_on_the_host():
    c2 = ej.cyclic(2)
    reps = {"side": ej.Rep.from_generators(c2, [[[-1]]]), "time": 4 * ej.trivial(c2)}
    symmetry, space = ej.Symmetry(reps, ej.Rep.from_permutations(c2, [[2, 1, 0]])), gymnasium_probes.Recall.action_space
    network = ej.ActorCritic(None, space, kind="mlp", hidden=(8,), memory=8, obs_classes={"time": 4})
    config = quick_config(steps=4096, num_envs=8, rollout_steps=8, lr=0.01, final_eval_episodes=32)
    ppo = ej.make_ppo(gymnasium_probes.Recall, None, network, config, augment=ej.augmentation(symmetry, space))
    assert (ej.run_seeds(ppo, 2).final_returns > 0.8).all()
    with pytest.raises(ej.InputError, match="run_seeds"):
        jax.jit(ppo.train)(jax.random.key(0))


def test_a_sweep_gives_each_setting_its_own_rates(tmp_path):
    flags = ("--env", "gymnasium/CartPole-v1", "--network", "mlp", "--hidden", 16, "--seeds", 1, "--steps", 8192)
    done = equijax("sweep", *flags, "--lr", 0, 0.01, "--eval-every", 0, "--final-eval-episodes", 8, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert (
        "2 settings × 1 seeds, in 1 compilation" in done.stdout
        and "lr = 0.01\n" in (tmp_path / "best.toml").read_text()
    )
    assert float(rows_of(tmp_path / "best")[-1]["eval_return"]) > 60


@pytest.mark.parametrize(("fault", "cause"), [("crash", "was killed by SIGKILL"), ("typo", "KeyError at ")])
def test_a_worker_that_fails_names_its_seed_and_leaves_no_process(fault, cause, tmp_path):
    done = equijax("train", *faulty(fault, tmp_path), *BRIEF, "--seed", 5, "--seeds", 3, "--out", tmp_path / "run")
    assert done.returncode == 1 and "An environment of seed 6 " in done.stderr and cause in done.stderr
    assert "Traceback" not in done.stderr and not living_workers(tmp_path)


def test_a_nan_is_reported_by_seed_and_spares_the_others(tmp_path):
    flags = ("--seed", 5, "--seeds", 3, "--steps", 64, "--out", tmp_path)
    done = equijax("train", *faulty("poison", tmp_path), *BRIEF, *flags)
    assert done.returncode == 0 and done.stderr.count("seed 6 gave a NaN or infinite reward") == 1
    assert json.loads((tmp_path / "summary.json").read_text())["final_returns"] == [5, None, 5]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_no_worker_and_resumes(number, tmp_path):
    run = tmp_path / "run"
    flags = (
        *faulty("none", tmp_path),
        *BRIEF,
        "--seeds",
        1,
        "--steps",
        6400,
        "--eval-every",
        320,
        "--eval-episodes",
        1,
    )
    with started("train", *flags, "--checkpoint-seconds", 0.2, "--out", run, PYTHONPATH=SUPPORT) as process:
        while not any((run / "checkpoint").glob("[0-9]")):
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.02)
        # A scheduler sends SIGTERM to every process of a job.
        for pid in {process.pid, *(living_workers(tmp_path) if number == signal.SIGTERM else ())}:
            os.kill(pid, number)
        output = process.stdout.read()  # it ends once the workers, which share the pipe, have gone too
    assert process.returncode == (143 if number == signal.SIGTERM else -9), output
    assert not living_workers(tmp_path)
    result = ej.resume(run)
    assert [int(row["step"]) for row in rows_of(run)] == list(range(0, 6401, 320))
    assert result.states.variables["statistics"]["normalizer"]["samples"].tolist() == [6400]


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import gymnasium, numpy as np, equijax as ej\n"
        "print('started')\n"
        "class Doubled(gymnasium.RewardWrapper):\n"
        "    def reward(self, reward): return 2 * reward\n"
        "gymnasium.register('Mine-v0', lambda: Doubled(gymnasium.make('CartPole-v1', max_episode_steps=3)))\n"
        "print(ej.train('run', env='gymnasium/Mine-v0', network='mlp', hidden=(), seeds=1, steps=1).final_returns)\n"
    )
    done = python(script, cwd=tmp_path)
    assert done.stdout.count("started") == 1 and done.stdout.endswith("[6.]\n"), done.stderr


def test_parameters_reach_the_constructor():
    changes = ["include_cfrc_ext_in_observation=False", "healthy_z_range=(0.1, 2)", "max_episode_steps=1e2"]
    env, _ = ej.make_env("gymnasium/Ant-v5", changes)
    assert env.first_obs.shape == (27,) and env.max_steps == 100 and env.make().unwrapped._healthy_z_range == (0.1, 2)
    assert ej.make_env("envpool/Ant-v5", ["use_contact_force=false"])[0].first_obs.shape == (27,)


@pytest.mark.parametrize(
    ("name", "override", "message"),
    [
        ("gymnasium/ant-v5", None, "nearest names are: Ant-v5"),
        ("envpool/Go1JoystickFlatTerrain", None, "nearest names are: Go1JoystickFlatTerrain-v1"),
        ("Ant-v5", None, "gymnasium/Ant-v5"),
        ("gymnasium/Ant-v5", "terminate_when_unhealthy=no", "like the default: terminate_when_unhealthy=true"),
        ("gymnasium/Ant-v5", "ctrl_cost_weight=0,5", "like the default: ctrl_cost_weight=0.5"),
        ("gymnasium/Ant-v5", "ctrl_cost=1", "unexpected keyword argument 'ctrl_cost'"),
        ("gymnasium/Pendulum-v1", "g", "name=value"),
        ("envpool/Ant-v5", "num_envs=4", "Unknown environment parameter"),
        ("gymnasium/Blackjack-v1", None, "FlattenObservation"),
        ("gymnasium_probes:normalizing", None, "Remove it: equijax normalises"),
        ("gymnasium_probes:vector", None, "Give a single Gymnasium environment"),
        ("gymnasium_probes:counter", "lenght=2", "Did you mean 'length'"),
    ],
)
def test_bad_input_is_refused_with_its_remedy(name, override, message):
    with pytest.raises(ej.InputError, match=message):
        ej.make_env(name, [override] if override else [])


def test_an_edit_that_a_copy_would_lose_is_refused():
    env = gymnasium.make("Hopper-v5")
    network = ej.ActorCritic(None, env.action_space, kind="mlp")
    assert ej.make_ppo(env, None, network).env.max_steps == 1000
    env.unwrapped.model.opt.gravity[2] = -3
    with pytest.raises(ej.InputError, match="Pass a function"):
        ej.make_ppo(env, None, network)


def test_too_many_environments_are_refused(tmp_path):
    with pytest.raises(ej.InputError, match="at most 16,384"):
        ej.train(
            tmp_path / "run", env="gymnasium/CartPole-v1", network="mlp", num_envs=16, eval_episodes=16, seeds=1024
        )
    assert not list(tmp_path.iterdir())


def test_no_image_is_convolved_over_its_frames(tmp_path):
    with pytest.raises(ej.InputError, match="channels or frames first"):
        ej.train(tmp_path, env="gymnasium_probes:stacked_frames", network="cnn")
    env, _ = ej.make_env("envpool/Pong-v5")
    batch, rows = env.open(np.arange(1)), np.arange(1)
    before, after = batch.reset(rows), batch.step(rows, np.array([2])).obs
    batch.close()
    assert env.first_obs.shape == (84, 84, 4) and (after[..., :3] == before[..., 1:]).all()


def test_a_signal_ends_an_endless_evaluation():
    class StopsSoon(Observer):
        asked = 0

        def stop_signal(self):
            self.asked += 1
            return signal.SIGTERM if self.asked > 20 else 0

    env = gymnasium_probes.Counter(length=np.inf)
    ppo = ej.make_ppo(env, None, ej.ActorCritic(None, env.action_space, kind="mlp", hidden=()), quick_config(steps=1))
    run, observer = Run(compile_programs(ppo, choose_sharding(ppo, 1), ()), np.arange(1), {}), StopsSoon()
    with pytest.raises(Stopped):
        run.finish(observer)
    assert run.updates == 1 and not run.evaluations and 20 < observer.asked < 30
