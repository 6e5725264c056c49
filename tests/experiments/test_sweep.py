import csv
import json
import shutil

import numpy as np
import pytest

import equijax as ej
from equijax.cli import main
from equijax.cli.parsing import parse
from equijax.cli.sweep import Flags, grid_of
from equijax.experiments import checkpointing
from equijax.experiments.config import read_settings, resolve
from equijax.experiments.grid import batches, candidates
from equijax.experiments.ranking import rank
from equijax.experiments.sweep import sweep

NETWORK = """
import distrax, flax.linen as nn

class Mine(nn.Module):
    actions: int
    width: int

    @nn.compact
    def __call__(self, obs):
        x = nn.tanh(nn.Dense(self.width)(obs))
        return distrax.Categorical(logits=nn.Dense(self.actions)(x)), nn.Dense(1)(x)[..., 0]

def make(action_space, config): return Mine(action_space.n, config.hidden[0])
def needs_more(env): ...
def no_value(): return nn.Dense(2)
"""


@pytest.fixture
def own_network(tmp_path, monkeypatch):
    (tmp_path / "my_network.py").write_text(NETWORK)
    monkeypatch.syspath_prepend(tmp_path)


def grid_in(words):
    return grid_of(parse("sweep", Flags, words))


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize(
    ("words", "grid"),
    [
        ("--lr 1e-3 .01 --gamma 0.9,0.99 --seeds 4", {"lr": [0.001, 0.01], "gamma": [0.9, 0.99], "seeds": [4]}),
        ("--steps 1e6 2.5e6 --hidden 1e2", {"steps": [1_000_000, 2_500_000], "hidden": [[100]]}),
        ("--hidden 8,8 16", {"hidden": [[8, 8], [16]]}),
        ("--hidden 8 8 --hidden 16", {"hidden": [[8, 8], [16]]}),
        (
            "--squash True false --no-normalize-obs --augment",
            {"squash": [True, False], "normalize_obs": [False], "augment": ["all"]},
        ),
        ("--env-params g=1 m=2 --env-params g=3", {"env_params": [["g=1", "m=2"], ["g=3"]]}),
        ("--memory 0 8 --actor-obs a,1 a", {"memory": [0, 8], "actor_obs": [["a", "1"], ["a"]]}),
        ("--critic_obs a b --fcs 4 --num_envs=2", {"critic_obs": [["a", "b"]], "hidden": [[4]], "num_envs": [2]}),
    ],
)
def test_lists_on_the_command_line(words, grid):
    assert json.dumps(grid_in(words.split()), sort_keys=True) == json.dumps(grid, sort_keys=True)


def test_lists_in_a_file_and_batches_of_rates(tmp_path):
    (tmp_path / "grid.toml").write_text("lr = [1, 2]\nhidden = [[4], [8, 8]]\nkernels = []\nmirror_loss = [0, 0.5]")
    found = batches(candidates(grid_in(["--config", str(tmp_path / "grid.toml")])))
    assert [{candidate.config.hidden for candidate in batch} for batch in found] == [{(4,)}, {(8, 8)}]
    assert [len(batch) for batch in found] == [4, 4]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--lr 0.1", "Nothing to sweep"),
        ("--lr 0.1 0.1", "lists 0.1 twice"),
        ("--lr 0.1 fast", "lr must be a finite number"),
        ("--lr 0.1 0.2 --seeds 2 3", "Give seeds one value"),
        ("--minibatches 1 7", "must divide"),
        ("--resume absent", "nothing to resume"),
    ],
)
def test_a_bad_grid_is_refused_before_any_work(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    assert main(["sweep", *words.split()]) == 2
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_ranking_breaks_ties_by_the_curve_and_never_rewards_failure():
    everyone = candidates({"lr": [1, 2, 3]})
    returns = {0: np.tile([1.0, 9], (4, 1)), 1: np.tile([5.0, 9], (4, 1)), 2: np.array([[9, 99]] + [[9, np.nan]] * 3)}
    ranking = rank(everyone, returns, "final")
    assert [(row.candidate.number, row.final.value, row.failed) for row in ranking] == [(1, 9, 0), (0, 9, 0), (2, 1, 3)]


@pytest.mark.parametrize(
    ("diverging", "steady"),
    [([500, 500, np.nan, np.nan], [400, 400, 400, 400]), ([500, 500, 500, np.nan], [490, 495, 495, 500])],
)
@pytest.mark.parametrize("score", ["final", "mean"])
def test_a_diverging_setting_ranks_last(diverging, steady, score):
    returns = {0: np.array(diverging)[:, None], 1: np.array(steady, float)[:, None]}
    assert [row.candidate.number for row in rank(candidates({"lr": [1, 2]}), returns, score)] == [1, 0]


def test_a_sweep_of_a_users_network_compiles_once_and_confirms_its_best(tmp_path, own_network, monkeypatch):
    compiled, programs = [], checkpointing.compile_programs
    monkeypatch.setattr(
        checkpointing, "compile_programs", lambda *args: compiled.append(args[1].seeds) or programs(*args)
    )
    grid = {
        "network": ["my_network:make"],
        "hidden": [[8]],
        "steps": [2048],
        "seeds": [3],
        "lr": [0.0, 0.01],
        "clip": [0.2, 0.3],
    }
    sweep(tmp_path / "out", grid, "final")
    ranking, best = table(tmp_path / "out/ranking.csv"), resolve(**read_settings(tmp_path / "out/best.toml"))
    assert compiled == [12, 3] and [row["lr"] for row in ranking] == ["0.01", "0.01", "0.0", "0.0"]
    assert float(ranking[1]["final_low"]) > float(ranking[2]["final_high"])
    assert (best.lr, best.clip, best.seed) == (0.01, float(ranking[0]["clip"]), 3)
    assert json.loads((tmp_path / "out/best/summary.json").read_text())["seeds"] == [3, 4, 5]
    rows = table(tmp_path / "out/metrics.csv")
    assert [(row["setting"], row["seed"]) for row in rows if row["step"] == "0"] == [
        (str(n), str(seed)) for n in range(4) for seed in range(3)
    ]
    assert ej.load_policy(tmp_path / "out/best", 4).variables["params"]["Dense_0"]["kernel"].shape == (4, 8)

    with pytest.raises(ej.InputError, match="--resume"):
        sweep(tmp_path / "out", grid, "final")
    (tmp_path / "out/ranking.csv").unlink()
    shutil.rmtree(tmp_path / "out/best")
    sweep(tmp_path / "out", grid, "final", resumed=True)
    assert compiled == [12, 3, 3] and table(tmp_path / "out/ranking.csv") == ranking
    assert {row["symmetry_verdict"] for row in ranking} == {"not used"}

    record = json.loads((tmp_path / "out/sweep.json").read_text())
    record["batches"][0]["environment"]["params"]["gravity"] = 5
    (tmp_path / "out/sweep.json").write_text(json.dumps(record))
    with pytest.raises(ej.InputError, match="gravity is 5 and 9"):
        sweep(tmp_path / "out", grid, "final", resumed=True)
    del record["batches"]  # as in format 2
    (tmp_path / "out/sweep.json").write_text(json.dumps(record | {"format_version": 2}))
    (tmp_path / "out/best.toml").write_text("steps = 1e6  # edited by its user")
    sweep(tmp_path / "out", grid, "final", resumed=True)
    assert compiled == [12, 3, 3] and "edited" in (tmp_path / "out/best.toml").read_text()


@pytest.mark.parametrize(
    ("name", "message"), [("needs_more", "may take arguments named"), ("no_value", "distribution, value")]
)
def test_a_faulty_network_factory_is_named(tmp_path, own_network, name, message):
    with pytest.raises(ej.InputError, match=message):
        ej.train(tmp_path / "run", network=f"my_network:{name}")
    assert not (tmp_path / "run").exists()


def test_a_sweep_and_a_run_never_share_a_folder(tmp_path):
    (tmp_path / "best-mlp").mkdir()
    with pytest.raises(ej.InputError, match="best-mlp"):
        sweep(tmp_path, {"lr": [1, 2]}, "final")
    (tmp_path / "sweep.json").write_text("{}")
    with pytest.raises(ej.InputError, match="equijax sweep --resume"):
        ej.train(tmp_path)
    with pytest.raises(ej.InputError, match="has changed"):
        sweep(tmp_path, {"lr": [1, 2]}, "final", resumed=True)


def test_beside_ppo_a2c_runs_once_with_its_single_step():
    found = candidates({"algorithm": ["ppo", "a2c"], "epochs": [2, 4]})
    assert [tuple(candidate.choices.values()) for candidate in found] == [("ppo", 2), ("ppo", 4), ("a2c", 1)]
