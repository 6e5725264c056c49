from importlib import resources
from typing import get_args

import pytest

import equijax as ej
from equijax.experiments.config import read_settings, resolve
from equijax.policies.config import Kind

PRESETS = [
    file.name.removesuffix(".toml").replace("robot-", "envpool/")
    for file in (resources.files("equijax.experiments") / "presets").iterdir()
]


@pytest.mark.parametrize("env", PRESETS)
@pytest.mark.parametrize("network", get_args(Kind))
def test_presets_are_valid_and_yield_to_settings(env, network):
    assert resolve(env=env, network=network, steps=77).steps == 77


def test_a_networks_table_beats_the_top_of_its_preset_which_beats_the_defaults(tmp_path, monkeypatch):
    (tmp_path / "default.toml").write_text("lr = 0.5")
    (tmp_path / "Mine-v0.toml").write_text("lr = 0.1\nclip = 0.7\n[equivariant]\nlr = 0.2\n[mlp]\nlr = 0.3")
    monkeypatch.setattr("equijax.experiments.config._PRESETS", tmp_path)
    configs = [resolve(env="Mine-v0", network=name) for name in ("equivariant", "random", "mlp", "averaged")]
    assert [(config.lr, config.clip) for config in configs] == [(0.2, 0.7), (0.2, 0.7), (0.3, 0.7), (0.3, 0.7)]
    assert (resolve(env="Other-v0").lr, resolve(env="Mine-v0", lr=0.9).lr) == (0.5, 0.9)


def test_whole_numbers_may_have_an_exponent(tmp_path):
    (tmp_path / "run.toml").write_text("steps = 1e6\nhidden = [1e2, 8]\nseeds = 2.0")
    for settings in (read_settings(tmp_path / "run.toml"), {"steps": 1e6, "hidden": (1e2, 8), "seeds": 2.0}):
        config = resolve(**settings)
        assert repr((config.steps, config.hidden, config.seeds)) == "(1000000, (100, 8), 2)"


@pytest.mark.parametrize(
    "text",
    [b"num_envs = 4\nhidden = [8]\n", b"\xef\xbb\xbfnum-envs = 4 # from Windows\r\nhidden = [ 8, ]\r\n"],
)
def test_files_as_users_save_them(tmp_path, text):
    (tmp_path / "run.toml").write_bytes(text)
    assert resolve(**read_settings(tmp_path / "run.toml")) == resolve(num_envs=4, hidden=(8,))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "no settings"),
        (b"lr = ", "not valid TOML"),
        ("lr = 1".encode("utf-16"), "Save it as UTF-8"),
        (b"epoch = 3", "Did you mean 'epochs'"),
        (b"[ppo]\nlr = 1", "top level"),
        (b"num_envs = 1\nnum-envs = 2", "twice"),
        (b'lr = "0.1"', "lr must be a finite number"),
        (b'normalize_obs = "false"', "true or false"),
        (b"hidden = 32", "list of widths"),
        (b"steps = 1.5", "whole number"),
        (b"steps = inf", "whole number"),
        (b"steps = 100.000", "without a point"),
        (b"env = 3", "text in quotes"),
        (b"network = ['mlp']", "Unknown network"),
    ],
)
def test_a_malformed_file_names_its_fault(tmp_path, text, message):
    (tmp_path / "run.toml").write_bytes(text)
    with pytest.raises(ej.InputError, match=message):
        resolve(**read_settings(tmp_path / "run.toml"))


def test_a_presets_convolutions_yield_to_fewer_layers():
    assert resolve(env="PredatorPrey-v0", hidden=(4,)).convolutions == [(4, 7, 2)]
    assert resolve(env="PredatorPrey-v0", kernels=()).convolutions == []
    assert resolve(env="PredatorPrey-v0", kernels=None).kernels == (3, 3)


def test_networks_on_flattened_images_take_the_general_preset(tmp_path):
    (tmp_path / "flat.toml").write_text("[[generator]]\naction_permutation = [2, 1, 0]")
    for settings in ({"network": "mlp"}, {"symmetry": str(tmp_path / "flat.toml")}):
        config = resolve(env="Catch-bsuite", **settings)
        assert (config.kernels, config.steps) == (None, 262_144)


def test_averaged_takes_the_widths_of_the_plain_network():
    assert [resolve(env=env, network="averaged").hidden for env in ("mine:make", "Snake-misc")] == [(64, 64), (32, 32)]


def test_a2c_takes_one_step_and_refuses_to_be_asked_for_more():
    config = resolve(algorithm="a2c")
    assert (config.epochs, config.minibatches) == (1, 1)
    with pytest.raises(ej.InputError, match="one gradient step"):
        resolve(algorithm="a2c", epochs=4)
