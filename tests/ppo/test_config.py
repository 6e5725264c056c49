import numpy as np
import pytest

import equijax as ej


@pytest.mark.parametrize(
    ("steps", "eval_every", "updates"),
    [
        (1, 0, [1]),
        (1000, 0, [8]),
        (1024, 512, [4, 8]),
        (1000, 300, [3, 5, 8]),
        (300, 1, [1, 2, 3]),
        (300, 9999, [3]),
    ],
)
def test_evaluations_follow_the_update_that_reaches_each_multiple(steps, eval_every, updates):
    assert ej.PPOConfig(steps=steps, eval_every=eval_every, num_envs=8, rollout_steps=16).eval_updates == updates


@pytest.mark.parametrize(
    "settings",
    [
        {"steps": 0},
        {"lr": -1},
        {"lr": float("nan")},
        {"gamma": 1.5},
        {"clip": 0},
        {"adam_eps": 0},
        {"epochs": 2.0},
        {"minibatches": 3},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ej.InputError, match=next(iter(settings))):
        ej.PPOConfig(**settings)


@pytest.mark.parametrize(
    ("rates", "message"),
    [
        ({"epochs": 3}, "Unknown rate 'epochs'"),
        ({"gamma": 2.0}, "at most 1"),
        (0.1, "a dict"),
        ({"lr": np.ones(3)}, "vmap"),
    ],
)
def test_bad_rates_are_refused(rates, message):
    with pytest.raises(ej.InputError, match=message):
        ej.PPOConfig().rates(rates)
