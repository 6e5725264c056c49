import jax
import numpy as np
import pytest
from gymnax.environments.spaces import Box, Discrete

import equijax as ej
from equijax.policies.wide_boxes import wide_box_notice

WIDE = Box(np.array([-1, -100]), np.array([1, 100]), (2,))


def network(space, **options):
    return ej.ActorCritic(None, space, kind="mlp", hidden=(), **options)


@pytest.mark.parametrize(
    ("options", "deviation", "remedy"),
    [({}, 50, "--initial-std 0.005"), ({"std": "softplus"}, 50, "--initial-std"), ({"std": "state"}, 2.72, "--squash")],
)
def test_a_wide_box_is_told_its_true_first_deviation(options, deviation, remedy):
    wide = network(WIDE, **options)
    notice = wide_box_notice(wide)
    assert "Axis 1" in notice and f"first standard deviation is {deviation}" in notice and remedy in notice
    (distribution, _), _ = jax.jit(wide.init_with_output)(jax.random.key(0), np.zeros(3))
    assert distribution.stddev()[1] == pytest.approx(deviation, rel=1e-3)


def test_usual_boxes_and_a_deviation_that_was_set_need_no_notice():
    quiet = [network(Box(-2, 2, (1,))), network(Box(-np.inf, np.inf, (1,))), network(WIDE, initial_std=0.005)]
    assert [wide_box_notice(own) for own in (*quiet, network(Discrete(2)), ej.GaussianHead(WIDE))] == [None] * 5


def test_training_on_a_wide_box_says_so_first(tmp_path, capsys):
    ej.train(tmp_path, env="Pendulum-v1", env_params=["max_torque=100"], network="mlp", hidden=(), seeds=1, steps=1)
    assert "first standard deviation is 80" in capsys.readouterr().out
