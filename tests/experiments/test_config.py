from importlib import resources
from typing import get_args

import pytest

import equijax as ej
from equijax.experiments.config import preset, read_settings, resolve
from equijax.policies.config import Kind

PRESETS = [file.name.removesuffix(".toml") for file in (resources.files("equijax.experiments") / "presets").iterdir()]


@pytest.mark.parametrize("env", PRESETS)
@pytest.mark.parametrize("network", get_args(Kind))
def test_presets_are_valid_and_yield_to_settings(env, network):
    config = resolve(env=env, network=network, steps=77)
    assert (config.steps, config.eval_every) == (77, preset(env, network)["eval_every"])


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
        (b"env = 3", "text in quotes"),
        (b"network = ['mlp']", "Unknown network"),
    ],
)
def test_a_malformed_file_names_its_fault(tmp_path, text, message):
    (tmp_path / "run.toml").write_bytes(text)
    with pytest.raises(ej.InputError, match=message):
        resolve(**read_settings(tmp_path / "run.toml"))
