from pathlib import Path

import pytest

import equijax as ej
from equijax.cli import compare, train
from equijax.cli.parsing import parse
from equijax.experiments import config
from equijax.experiments.identity import identity


def settings_in(words):
    return train.settings_of(parse("train", train.Flags, words.split()))


@pytest.mark.parametrize(
    ("words", "settings"),
    [
        ("", {}),
        ("--env_id A --fcs 8 1e1 --gain_type he", {"env": "A", "hidden": (8, 10), "init": "he"}),
        ("--augment --lr=1 --num_envs 1e1", {"augment": "all", "num_envs": 10, "lr": 1.0}),
        ("--augment random --squash --no_normalize_obs", {"augment": "random", "normalize_obs": False, "squash": True}),
        ("--hidden --kernels None", {"hidden": (), "kernels": None}),
        ("--memory 4 --actor-obs a 1 --critic_obs b", {"memory": 4, "actor_obs": ("a", "1"), "critic_obs": ("b",)}),
    ],
)
def test_only_the_settings_that_are_given_are_set(words, settings):
    assert repr(sorted(settings_in(words).items())) == repr(sorted(settings.items()))


@pytest.mark.parametrize(
    ("words", "message"),
    [("--epoch 3", "Did you mean --epochs"), ("--lr 1 2", "Unknown argument 2"), ("--augment all off", "one value")],
)
def test_a_wrong_flag_is_named(words, message):
    with pytest.raises(ej.InputError, match=message):
        settings_in(words)


def test_folders_and_flags_come_in_any_order():
    flags = parse("compare", compare.Flags, ["a", "--threshold", "-1e3", "b"])
    assert (flags.runs, flags.threshold) == ((Path("a"), Path("b")), -1000)


def test_a2c_as_a_flag_overrides_the_epochs_of_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ppo.toml").write_text("epochs = 4")
    assert config.resolve(**settings_in("--config ppo.toml --algorithm a2c")).epochs == 1


def test_the_settings_keep_the_symmetry_file_as_they_first_read_it(tmp_path):
    (tmp_path / "mirror.toml").write_text("[[generator]]\nobs_signs = [-1]")
    resolved = config.resolve(symmetry=tmp_path / "mirror.toml")
    (tmp_path / "mirror.toml").unlink()
    assert "obs_signs" in identity(resolved)["symmetry"]
