"""The runner on a trainer that is not PPO."""

import signal

import jax
import numpy as np
import pytest

import equijax as ej
from equijax.runner.loop import Observer, Run
from equijax.runner.programs import Programs
from equijax.runner.sharding import SeedSharding
from equijax.runner.signals import Stopped
from equijax.runs import checkpoints
from tiny_trainer import Walker


def test_another_trainer_runs_its_seeds_on_its_schedule():
    result = ej.run_seeds(Walker(), [5, 3, 9], {"stride": [1, 2, 0.5]})
    assert (result.steps.tolist(), result.updates) == ([20, 60], 6)
    assert [(name, values.tolist()) for name, values in result.metrics.items()] == [
        ("eval_return", [[2, 6], [4, 12], [1, 3]]),
        ("stride", [[1, 1], [2, 2], [0.5, 0.5]]),
        ("episodes", [[1, 3]] * 3),
        ("seed", [[5, 5], [3, 3], [9, 9]]),
    ]
    with pytest.raises(ej.InputError, match="Unknown rate 'lr'"):
        ej.run_seeds(Walker(), 1, {"lr": [1]})


def test_another_trainer_resumes_from_a_checkpoint_between_two_evaluations(tmp_path):
    class StopsAfterThreeUpdates(Observer):
        checkpoint_seconds, fraction = 0, 0

        def advanced(self, fraction):
            self.fraction = fraction

        def save(self, result, is_final):
            checkpoints.save(tmp_path, result, 2)

        def stop_signal(self):
            return signal.SIGTERM if self.fraction >= 0.5 else 0

    trainer, seeds = Walker(), np.arange(3)
    programs = Programs(trainer, SeedSharding(3))
    with pytest.raises(Stopped):
        Run(programs, seeds, {}).finish(StopsAfterThreeUpdates())
    start = checkpoints.restore_newest(tmp_path, trainer, seeds)
    assert (start.updates, start.states[1].tolist(), start.steps.tolist()) == (3, [3, 3, 3], [20])
    resumed, whole = (Run(programs, seeds, {}, own).finish() for own in (start, None))
    assert resumed.metrics["eval_return"].tolist() == [[2, 6]] * 3 and list(resumed.metrics) == list(whole.metrics)
    jax.tree.map(np.testing.assert_array_equal, (resumed.states, resumed.metrics), (whole.states, whole.metrics))


def test_a_checkpoint_keeps_any_keys_apart(tmp_path):
    keys = ["a.b", "a/b", "a%2Eb", "a b", "..", "größe", "速度", "a\\b", "[0]*"]

    class Labelled(Walker):
        def init(self, key):
            return {"a": {"b": np.float32(-1)}} | {name: np.float32(number) for number, name in enumerate(keys)}

    trainer, seeds = Labelled(), np.arange(1)
    states = jax.tree.map(lambda x: x[None], trainer.init(None))
    checkpoints.save(tmp_path, ej.run_seeds(Walker(), 1)._replace(states=states), 1)
    assert checkpoints.restore_newest(tmp_path, trainer, seeds).states == states
