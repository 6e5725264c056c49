"""Saying which seed an environment's fault belongs to."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from equijax.envs.host.environment import EnvBatch, EnvFailure, Transition
from equijax.errors import RunError
from equijax.spaces import by_key


class MonitoredBatch:
    """A batch whose row r belongs to the seed `owners[r]`. Each seed's first NaN or infinity goes to `notify`."""

    def __init__(self, batch: EnvBatch, owners: np.ndarray, notify: Callable[[str], None]) -> None:
        self._batch, self._owners, self._notify = batch, owners, notify
        self._reported: set[int] = set()

    def reset(self, rows: np.ndarray) -> Any:
        with self._naming_the_seed():
            obs = self._batch.reset(rows)
        self._report(rows, "observation", obs)
        return obs

    def step(self, rows: np.ndarray, actions: np.ndarray) -> Transition:
        with self._naming_the_seed():
            stepped = self._batch.step(rows, actions)
        self._report(rows, "reward", stepped.reward)
        self._report(rows, "observation", stepped.final_obs)
        if stepped.obs is not stepped.final_obs:
            self._report(rows, "observation", stepped.obs)
        return stepped

    def close(self) -> None:
        self._batch.close()

    @contextlib.contextmanager
    def _naming_the_seed(self) -> Iterator[None]:
        try:
            yield
        except EnvFailure as failure:
            raise RunError(
                f"An environment of seed {self._owners[failure.row]} {failure.cause}."
            ) from failure.__cause__

    def _report(self, rows: np.ndarray, name: str, arrays: Any) -> None:
        for array in by_key(arrays).values():
            if (finite := np.isfinite(array)).all():
                continue
            faulty = self._owners[rows[~finite.reshape(len(rows), -1).all(axis=1)]]
            for seed in sorted(set(faulty.tolist()) - self._reported):
                self._reported.add(seed)
                self._notify(
                    f"An environment of seed {seed} gave a NaN or infinite {name}. That can turn this seed non-finite, "
                    "and the others go on."
                )
