import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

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


@given(
    steps=st.integers(1, 10**8),
    num_envs=st.sampled_from([4, 16, 256, 8192]),
    time_limit=st.integers(1, 5000),
    eval_every=st.sampled_from([0, 16_384]),
)
def test_rationed_evaluation_keeps_to_its_share(steps, num_envs, time_limit, eval_every):
    asked = ej.PPOConfig(
        steps=steps, num_envs=num_envs, eval_every=eval_every, early_evaluations=min(4, eval_every), eval_share=0.1
    )
    planned = asked.rationed(time_limit)
    of_best_policy = planned.final_eval_episodes if len(planned.periods) > 1 else 0
    episodes = sum(count for _, count in planned.periods) + of_best_policy
    assert episodes == 1 or episodes * time_limit <= 0.1 * asked.updates * asked.batch_size
    assert planned.updates == asked.updates and len(planned.periods) <= len(asked.periods)


def test_evaluation_is_rationed_only_if_it_was_not_chosen_and_does_not_fit():
    assert ej.PPOConfig(steps=500_000).rationed(1000).periods == [(977, 32)]
    assert ej.PPOConfig(steps=500_000).rationed(100).periods == [(977, 128)]
    assert ej.PPOConfig(steps=1024, eval_every=512).rationed(1000).periods == [(1, 16), (1, 128)]
