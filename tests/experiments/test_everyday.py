"""One small run, and all that a researcher does with it: logs, the best policy, a warm start, tables and figures."""

import dataclasses
import json
import shutil
import sys
import tomllib
import typing
from types import SimpleNamespace
from xml.etree import ElementTree

import distrax
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from flax import struct
from gymnax.environments import environment, spaces
from PIL import Image
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

import equijax as ej
from commands import compiled_once, equijax
from equijax.experiments.config import TrainConfig, resolve
from equijax.experiments.typed_settings import Settings


@struct.dataclass
class Params(environment.EnvParams):
    wage: float = 1.0
    unread: float = 0.0
    max_steps_in_episode: int = 4


class Job(environment.Environment):
    """Action 1 earns the wage, in each of four steps."""

    default_params = Params()

    def reset_env(self, key, params):
        return jnp.ones(1), environment.EnvState(0)

    def step_env(self, key, state, action, params):
        info = {"=work": action, "picture": jnp.ones((2, 2))}
        return jnp.ones(1), environment.EnvState(state.time + 1), params.wage * action, jnp.array(False), info

    def action_space(self, params):
        return spaces.Discrete(2)

    def render(self, state, params):
        return np.eye(4)[np.roll(np.arange(4), state.time)]


SIZES = {"num_envs": 2, "rollout_steps": 16, "minibatches": 1, "epochs": 4, "lr": 0.2, "seeds": 2, "steps": 128}
SETTINGS = {"env": "job:make", "network": "mlp", "hidden": (), "eval_every": 32, "tensorboard": True, **SIZES}


@pytest.fixture(scope="module", autouse=True)
def job():
    with pytest.MonkeyPatch.context() as patch, compiled_once():
        patch.setitem(sys.modules, "job", SimpleNamespace(make=lambda: (Job(), Params())))
        yield


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    ej.train(folder := tmp_path_factory.mktemp("everyday") / "run", **SETTINGS)
    return folder


def events_in(folder):
    """Every scalar in the files, as TensorBoard reads them before it drops any repeated step."""
    return [
        (int(file.parent.name.removeprefix("seed-")), event.step, value.tag, value.simple_value)
        for file in folder.glob("tensorboard/*/*")
        for event in LegacyEventFileLoader(str(file)).Load()
        for value in event.summary.value
    ]


def test_the_metrics_start_untrained_and_hold_the_training_episodes_and_the_environments_numbers(run):
    table = ej.load_metrics(run)
    assert table.step.tolist() == [0, 32, 64, 96, 128] * 2 and "info/picture" not in table
    first, later = table[table.step == 0], table[table.step > 0]
    assert first.eval_return.between(1, 3).all() and first[["entropy", "train_return"]].isna().all(axis=None)
    assert (later.train_length == 4).all() and np.allclose(later.train_return, 4 * later["info/=work"])
    assert (table.train_seconds > 0).all() and set(table.run) == {str(run)}


def test_a_run_that_stopped_after_its_checkpoint_ends_with_the_same_files_and_no_step_twice(run, tmp_path):
    def stop(step, metrics):
        assert metrics["seed"].tolist() == [0, 1]
        metrics["eval_return"][:] = -1
        if step == 32:
            raise ConnectionError

    def die(step, metrics):
        if step == 96:
            raise SystemExit

    with pytest.raises(ConnectionError):
        ej.train(tmp_path, **SETTINGS, callback=stop)
    with pytest.raises(SystemExit):
        ej.resume(tmp_path, callback=die)
    assert max(step for _, step, *_ in events_in(tmp_path)) == 96
    seen = []
    ej.resume(tmp_path, callback=lambda step, metrics: seen.append(step))
    assert seen == [64, 96, 128] and (tmp_path / "metrics.csv").read_text() == (run / "metrics.csv").read_text()

    values = pd.read_csv(run / "metrics.csv", dtype=np.float32).melt(["seed", "step"]).dropna()
    assert sorted(events_in(tmp_path)) == sorted(values.itertuples(index=False, name=None))
    summaries = [json.loads((own / "summary.json").read_text()) for own in (run, tmp_path)]
    assert all(summaries[0][name] == summaries[1][name] for name in ("best_steps", "best_returns"))


def test_a_warm_start_takes_over_the_parents_settings_network_optimiser_and_statistics(run, tmp_path):
    """The wage turns negative, so the parent's policy is now the worst."""
    done = equijax("train", "--init-from", run, "--env-params", "wage=-1", "--steps", 256, "--out", tmp_path / "a")
    assert done.returncode == 0, done.stderr
    table, saved = ej.load_metrics(tmp_path / "a"), tomllib.loads((tmp_path / "a/config.toml").read_text())
    assert (table[table.step == 0].eval_return < -3.3).all() and (saved["lr"], saved["eval_every"]) == (0.2, 64)

    parent, child = (
        ej.resume(run).states,
        ej.train(tmp_path / "b", init_from=run, env_params={"wage": 1}, seed=1, lr=0.0, steps=32).states,
    )
    jax.tree.map(lambda old, new: np.testing.assert_array_equal(old[1:], new), parent.params, child.params)
    assert [own.count.item() for own in child.optimizer_state[1:3]] == [16 + 4, 4]
    assert child.return_scale.rollouts.item() == 5 and child.variables["statistics"]["normalizer"]["samples"] == 160


def test_the_best_policy_is_kept_beside_the_last_and_scored_on_other_episodes(tmp_path):
    """One episode of a policy that never learns: the luckiest of many evaluations is 4, and its true return is 2."""
    few = {"lr": 0.0, "steps": 2048, "eval_episodes": 1, "final_eval_episodes": 256, "tensorboard": False}
    result = ej.train(tmp_path, **SETTINGS | few)
    assert result.best.selected_returns.tolist() == [4, 4] and np.allclose(result.best.returns, 2, atol=0.3)
    assert (result.best.returns != result.final_returns).all()
    samples = (
        ej.load_policy(tmp_path, 1, own).variables["statistics"]["normalizer"]["samples"] for own in ("best", "last")
    )
    assert list(samples) == [result.best.steps[1], 2048] and result.best.steps[1] < 2048


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--hidden", 3], "hidden is [] and [3]"),
        (["--env", "CartPole-v1"], "obs_shape is [1] and [4]"),
        (["--seeds", 3], "has no seed 2"),
    ],
)
def test_a_parent_that_does_not_fit_is_refused_and_leaves_nothing(run, tmp_path, flags, message):
    done = equijax("train", "--init-from", run, *flags, "--out", tmp_path / "child")
    assert done.returncode == 2 and message in done.stderr and not (tmp_path / "child").exists()


def test_a_robustness_table_has_a_row_for_each_combination(run, tmp_path):
    flags = ["--env-params", "wage=1,-2", "--env-params", "max_steps_in_episode=3", "--greedy", "--episodes", 2]
    done = equijax("eval", run, *flags, "--out", tmp_path / "table.csv")
    assert "2 seeds" in done.stdout and "-6 (-6 to -6)" in done.stdout
    table = ej.evaluate(run, env_params={"wage": np.array([1, -2]), "max_steps_in_episode": 3}, greedy=True, episodes=2)
    assert table.to_numpy().tolist() == [[1, 3, *[3] * 5], [-2, 3, *[-6] * 5]]
    pd.testing.assert_frame_equal(table, pd.read_csv(tmp_path / "table.csv"))
    assert "exists" in equijax("eval", run, *flags, "--out", tmp_path / "table.csv").stderr


def test_a_parameter_that_changes_nothing_is_named(run, capsys):
    ej.evaluate(run, env_params={"wage": [1, 2], "unread": [1, 2]}, episodes=2)
    notices = capsys.readouterr().err
    assert "changed with unread" in notices and "wage" not in notices


def test_an_environment_draws_itself(run, tmp_path):
    assert equijax("eval", run, "--best", "--episodes", 2, "--gif", tmp_path / "job.gif").returncode == 0
    with Image.open(tmp_path / "job.gif") as gif:
        assert gif.n_frames == 4 and np.array_equal(gif.convert("L"), 255 * np.eye(4))


def test_figures_keep_labels_as_text_and_replace_only_themselves(run, tmp_path):
    for name in ("figure.svg", "figure.svg", "figure.PDF", "figure.PDF"):
        flags = ["--labels", "$5 & <b>", "_x", "--panels", "steps", "--threshold", 3.5, "--out", tmp_path / name]
        assert equijax("compare", run, run, *flags).returncode == 0
    texts = set(ElementTree.parse(tmp_path / "figure.svg").getroot().itertext())
    assert {"$5 & <b>", "_x", "threshold: 3.5"} <= texts
    pdf = (tmp_path / "figure.PDF").read_bytes()
    assert b"/FontFile2" in pdf and pdf.startswith(b"%PDF")
    (tmp_path / "figure.PDF").write_bytes(pdf.replace(b"Matplotlib", b"Edited it."))
    assert "exists" in equijax("compare", run, "--out", tmp_path / "figure.PDF").stderr
    lines = ej.plot_runs([run] * 5).axes[1].lines
    assert len({line.get_color() for line in lines}) == len({line.get_marker() for line in lines}) == 5


def test_an_environment_and_a_module_may_be_objects_which_later_calls_need_again(tmp_path):
    class Constant(nn.Module):
        @nn.compact
        def __call__(self, obs):
            return distrax.Categorical(logits=nn.Dense(2)(obs)), nn.Dense(1)(obs)[..., 0]

    objects = {"env": (Job(), Params(wage=2.0)), "network": Constant()}
    result = ej.train(tmp_path, **objects, **SIZES, eval_every=0)
    assert (result.final_returns > 7).all() and ej.evaluate(tmp_path, greedy=True, **objects).mean_return[0] == 8
    assert ej.resume(tmp_path, **objects).final_returns.tolist() == result.final_returns.tolist()
    for call, name in ((ej.load_policy, "Constant"), (ej.resume, "Job")):
        with pytest.raises(ej.InputError, match=f"its {name} as a Python object"):
            call(tmp_path)


def test_an_actor_critic_brings_its_settings_and_its_symmetry_which_is_checked(tmp_path, brief_play):
    wrong = ej.Symmetry.from_generators([np.diag([-1, 1, -1, -1])], [[[0, 1], [1, 0]]])
    with pytest.raises(ej.RunError, match="does not have this symmetry"):
        ej.train(tmp_path, network=ej.ActorCritic(wrong, spaces.Discrete(2)))
    network = ej.ActorCritic(wrong, spaces.Discrete(2), hidden=(2,), activation="elu", obs_ndim=1)
    ej.train(tmp_path, network=network, approximate=True, seeds=1, steps=1, eval_every=0)
    assert ej.load_policy(tmp_path).network == network
    with pytest.raises(ej.InputError, match="already has its hidden"):
        ej.train(tmp_path, network=network, hidden=(3,))


def test_a_finished_run_gets_its_event_files_later(run, tmp_path):
    shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns("tensorboard"))
    assert equijax("train", "--resume", tmp_path / "run", "--tensorboard").returncode == 0
    assert sorted(events_in(tmp_path / "run")) == sorted(events_in(run))


def test_the_typed_settings_are_the_commands():
    fields = {field.name for field in dataclasses.fields(TrainConfig)}
    assert typing.get_type_hints(Settings).keys() == fields - {"env", "symmetry", "network"}


def test_the_library_the_command_and_its_help_have_one_set_of_defaults():
    command, shown = resolve(env="Unknown-v0"), " ".join(equijax("train", "--help").stdout.split())
    differing = {name for name, value in dataclasses.asdict(ej.PPOConfig()).items() if getattr(command, name) != value}
    assert differing == {"eval_every", "early_evaluations", "eval_share"} and 512 % command.batch_size == 0
    assert f"learning rate. (default: {command.lr})" in shown and f"(default: {command.steps})" in shown


def test_event_files_that_a_resume_added_stay_up_to_date(run, tmp_path):
    def stop(step, metrics):
        raise ConnectionError

    with pytest.raises(ConnectionError):
        ej.train(tmp_path, callback=stop, **SETTINGS | {"tensorboard": False})
    with pytest.raises(ConnectionError):
        ej.resume(tmp_path, callback=stop, tensorboard=True)
    ej.resume(tmp_path)
    assert sorted(events_in(tmp_path)) == sorted(events_in(run))


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.dtype("bfloat16"), np.float32])
def test_a_dtype_may_be_given_as_in_flax(dtype):
    network = ej.ActorCritic(None, spaces.Discrete(2), kind="mlp", dtype=dtype)
    assert [str(network.dtype), str(resolve(dtype=dtype).dtype)] == [jnp.dtype(dtype).name] * 2


def test_eval_refuses_a_gif_without_drawing(run):
    done = equijax("eval", run, "--gif", "a.gif", "--no-draw")
    assert done.returncode == 2 and "--no-draw" in done.stderr
