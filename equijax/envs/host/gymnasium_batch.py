"""Gymnasium environments that one process steps in turn. Imports no JAX, so that a worker starts quickly."""

from collections.abc import Callable
from typing import Any

import numpy as np

from equijax.envs.host.environment import EnvFailure, Transition, in_32_bits, map_arrays, with_rows
from equijax.support.user_code import describe_exception, import_function


class GymnasiumBatch:
    """An environment is made and seeded at its first reset. `at_row` is told each row before its environment runs."""

    def __init__(
        self,
        make: Callable[[], Any],
        seeds: np.ndarray,
        info_names: tuple[str, ...] = (),
        at_row: Callable[[int], None] = lambda row: None,
    ) -> None:
        self._make, self._seeds, self._info_names, self._at_row = make, seeds, info_names, at_row
        self._envs: dict[int, Any] = {}

    def reset(self, rows: np.ndarray) -> Any:
        return _stacked(self._for_each(self._reset, rows))

    def step(self, rows: np.ndarray, actions: np.ndarray) -> Transition:
        typed = actions.astype(self._envs[rows[0]].action_space.dtype)
        final_obs, rewards, terminated, truncated, info = zip(*self._for_each(self._step, rows, typed), strict=True)
        obs = final_obs = _stacked(final_obs)
        flags = np.array([terminated, truncated])
        if (ended := flags.any(axis=0)).any():
            obs = with_rows(final_obs, ended, self.reset(rows[ended]))
        return Transition(obs, np.array(rewards, np.float32), flags[0], flags[1], final_obs, np.array(info, np.float32))

    def frame(self) -> np.ndarray:
        return self._envs[0].render()

    def close(self) -> None:
        for env in self._envs.values():
            env.close()

    def _reset(self, row: int) -> Any:
        if row in self._envs:
            return in_32_bits(self._envs[row].reset()[0])
        self._envs[row] = self._make()
        return in_32_bits(self._envs[row].reset(seed=int(self._seeds[row]))[0])

    def _step(self, row: int, action: Any) -> tuple[Any, float, bool, bool, list[float]]:
        obs, reward, terminated, truncated, info = self._envs[row].step(action)
        numbers = [_number(info.get(name)) for name in self._info_names]
        # The observation is copied, because an environment may reuse its array.
        return in_32_bits(obs), np.asarray(reward).item(), bool(terminated), bool(truncated), numbers

    def _for_each(self, method: Callable[..., Any], rows: np.ndarray, *columns: np.ndarray) -> list[Any]:
        results = []
        for row, *arguments in zip(rows.tolist(), *columns, strict=True):
            self._at_row(row)
            try:
                results.append(method(row, *arguments))
            except Exception as error:
                raise EnvFailure(row, f"failed with {describe_exception(error)}") from error
        return results


def call_factory(name: str, arguments: dict[str, Any]) -> Any:
    """The environment from `module:factory`, which a worker process imports for itself."""
    made = import_function(name)(**arguments)
    return made[0] if isinstance(made, tuple) else made


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):  # a later step may leave an entry out, or report something else under its name
        return np.nan


def _stacked(observations: Any) -> Any:
    return map_arrays(lambda *arrays: np.array(arrays), *observations)
