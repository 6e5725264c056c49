"""What the runner needs of a learning algorithm."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, runtime_checkable

import jax
import numpy as np

from equijax.support.device_axis import DeviceAxis
from equijax.support.names import INFO

Metrics = dict[str, jax.Array]

EVAL_RETURN = "eval_return"
"""The one metric that every evaluation must give: the mean return of its episodes."""


class Schedule(Protocol):
    """How long a trainer trains, and when it is evaluated. `PPOConfig` is one."""

    @property
    def batch_size(self) -> int:
        """The environment steps that one seed takes in one update."""

    @property
    def updates(self) -> int:
        """The number of updates in the whole run."""

    @property
    def eval_updates(self) -> Sequence[int]:
        """The updates after which to evaluate, in rising order. The first may be 0, and the last is `updates`."""

    @property
    def periods(self) -> Sequence[tuple[int, int]]:
        """For each evaluation, the updates since the one before and the number of its episodes."""

    def rates(self, overrides: Mapping[str, Any]) -> Any:
        """Raise `InputError` unless these hyperparameters may differ between seeds, and may take these values."""


class Trainer(Protocol):
    """A learning algorithm for one seed, as pure JAX functions. `PPO` is one.

    The state is any pytree of arrays, and holds all that training depends on. The runner vmaps, shards, saves and
    restores it, and never looks inside.
    """

    @property
    def config(self) -> Schedule: ...

    @property
    def diagnostic_names(self) -> Sequence[str]:
        """The keys of the metrics that `advance` returns."""

    def init(self, key: jax.Array) -> Any:
        """The state before the first update."""

    def advance(self, state: Any, updates: jax.Array, rates: Mapping[str, jax.Array]) -> tuple[Any, Metrics]:
        """Make a traced number of updates. Dividing them among several calls must not change the result.

        Args:
            state: From `init`, or from an earlier call.
            updates: An int32 scalar.
            rates: This seed's value of each hyperparameter that differs between seeds.

        Returns:
            The new state, and a float32 scalar for each of `diagnostic_names`.
        """

    def evaluate(self, state: Any, episodes: jax.Array) -> Metrics:
        """Play a traced number of episodes, and return scalar metrics that include `EVAL_RETURN`."""

    def policy(self, state: Any) -> Any:
        """What acts in one seed's state."""


class HoldsPolicy(Protocol):
    """A state whose best policy can be kept. PPO's is one. Both methods get states with one row for each seed."""

    def learned(self) -> Any:
        """The part that makes the policy."""

    def replaying(self, learned: Any) -> Any:
        """The last state of a run with an earlier policy, whose evaluation plays episodes that none has played."""


@runtime_checkable
class Divisible(Protocol):
    """A `Trainer` that can divide one seed's work among devices."""

    @property
    def most_devices(self) -> int:
        """Any divisor of this number of devices will do."""

    @property
    def is_slow(self) -> bool:
        """Whether even the cores of one CPU gain from sharing a seed."""

    def on_devices(self, devices: DeviceAxis) -> Trainer:
        """The trainer for use inside `shard_map`. Every device gives it the whole state, and gets the same one back."""


class HostLoop(Protocol):
    """`advance` and `evaluate` as Python code. States, rates and metrics have one row for each seed."""

    def running(self, seeds: np.ndarray, rows: int, updates: int, observer: Any) -> AbstractContextManager[None]:
        """Hold the environments of these seeds, which fill the first of `rows` rows and have made that many updates.

        Faults go to the observer's `notify`. Once it has a `stop_signal`, an evaluation may end early with any result.
        """

    def advance(self, states: Any, updates: int, rates: Any) -> tuple[Any, Metrics]: ...

    def evaluate(self, states: Any, episodes: int) -> Mapping[str, Any]: ...


@runtime_checkable
class HostTrainer(Protocol):
    """A trainer whose environments step outside JAX. It has `on_host` in place of `advance` and `evaluate`."""

    def on_host(self, state: Any, seeds: int, rates: Any, compile: Callable[..., Any]) -> HostLoop:
        """The loop for that many seeds, given the shapes of one seed's state and rates.

        `compile(function, *shapes)` turns a function for one seed into a compiled one for all.
        """


def metric_names(trainer: Trainer, names: Iterable[str]) -> list[str]:
    """The names in the order of a table's columns: the return, the diagnostics, any others, and the environment's."""
    others = sorted(names, key=lambda name: (name.startswith(INFO), name))
    return list(dict.fromkeys((EVAL_RETURN, *trainer.diagnostic_names, *others)))
