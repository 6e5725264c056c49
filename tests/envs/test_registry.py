import sys

import pytest

import equijax as ej
from commands import python
from equijax.envs.registry import make_env


def test_overrides_keep_the_types_of_the_defaults():
    _, params = make_env("CartPole-v1", ["gravity=5", "max_steps_in_episode = 1e3", "tau=0.5"])
    assert repr((params.gravity, params.max_steps_in_episode, params.tau)) == "(5.0, 1000, 0.5)"
    assert make_env("Acrobot-v1", ["available_torque=[-2, 0, 2]"])[1].available_torque.tolist() == [-2, 0, 2]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("gravitee=1", "Did you mean 'gravity'"),
        ("gravity", "gravity=9.8"),
        ("gravity=9,8", "gravity=9.8"),
        ("gravity=[1]", "gravity=9.8"),
        ("gravity=nan", "gravity=9.8"),
        ("max_steps_in_episode=0", "at least 1"),
    ],
)
def test_a_bad_override_is_named(override, message):
    with pytest.raises(ej.InputError, match=message):
        make_env("CartPole-v1", [override])


FACTORIES = """
import gymnax
from gymnax.environments.environment import Environment

def good(): return gymnax.make("Pendulum-v1")
def only_env(): return good()[0]
def raises(): return 1 / 0
def no_params(): return Environment(), gymnax.EnvParams()
def no_step(): return Environment(), gymnax.EnvParams(max_steps_in_episode=9)
"""


@pytest.fixture
def factories(tmp_path, monkeypatch):
    (tmp_path / "my_factories.py").write_text(FACTORIES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())


def test_a_factory_in_the_current_directory(factories):
    assert make_env("my_factories:good", ["g=3"])[1].g == 3


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent:make", "No module named 'absent'"),
        ("my_factories:goo", "Did you mean 'good'"),
        ("my_factories:only_env", r"must return \(env, params\)"),
        ("my_factories:raises", r"ZeroDivisionError at .*my_factories.py:7"),
        ("my_factories:no_params", "after one step"),
        ("my_factories:no_step", "NotImplementedError"),
    ],
)
def test_a_faulty_factory_is_named(factories, name, message):
    with pytest.raises(ej.InputError, match=message):
        make_env(name)


def test_seaborn_is_imported_only_when_gymnax_draws_with_it():
    code = "import sys, equijax as ej; ej.make_env('Pong-misc'); print('seaborn' in sys.modules);"
    code += "from gymnax.environments.misc.pong import sns; print(len(sns.color_palette('cubehelix', 3)));"
    code += "import seaborn; print(seaborn.heatmap is sns.heatmap)"
    assert python("-c", code).stdout.split() == ["False", "3", "True"]


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("gymnasium/Ant-v5", "mujoco", "gymnasium"),
        ("envpool/Ant-v5", "envpool", "envpool"),
        ("playground/WalkerWalk", "mujoco_playground", "playground"),
    ],
)
def test_a_missing_extra_gives_the_command_that_installs_it(name, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ej.InputError, match=rf'uv sync --extra {extra}.*pip install "\.\[{extra}\]"'):
        ej.make_env(name)
