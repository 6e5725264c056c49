"""EnvPool's environments behind `HostEnvironment`. Its own threads step them, on every core."""

import ctypes
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from equijax.envs.host.environment import (
    DrawnBatch,
    EnvBatch,
    HostEnvironment,
    Transition,
    classes_in,
    has_channels_first,
    in_32_bits,
    map_arrays,
    require_arrays,
    with_rows,
)
from equijax.envs.info import numbers_in
from equijax.errors import InputError
from equijax.spaces import describe_space
from equijax.support.cores import usable_cores

POOL_SETTINGS = (
    *("num_envs", "batch_size", "num_threads", "thread_affinity_offset", "max_num_players"),
    *("seed", "env_seed", "base_path", "gym_reset_return_info"),
)
"""The part of a pool's config that says how it runs, and not what its task is."""


class EnvPoolEnvironment(HostEnvironment):
    """The task of a pool, from which pools of other sizes and seeds are built."""

    def __init__(self, pool: Any) -> None:
        self._pool_type, self._spec_type, self._config = type(pool), type(pool.spec), pool.config
        if self._config["max_num_players"] > 1:
            raise InputError("It has several players. Choose a task for one.")
        with warnings.catch_warnings(action="ignore"):  # Gymnasium warns that EnvPool's bounds lose precision
            self.action_space, obs_space = pool.action_space, pool.observation_space
        describe_space(self.action_space)
        obs, info = pool.reset()
        self.info_names = tuple(numbers_in(info, info["env_id"].shape))
        require_arrays(obs)
        self.first_obs = map_arrays(lambda rows: rows[0], _converted(obs))
        self.obs_classes = classes_in(self.first_obs, obs_space)
        self.params = {name: value for name, value in self._config.items() if name not in POOL_SETTINGS}
        limit = self._config["max_episode_steps"]
        self.max_steps = limit if limit < 2**31 - 1 else 0
        self.step_seconds = self._config.get("ctrl_dt", 1 / 30)

    def open(self, seeds: np.ndarray) -> EnvBatch:
        return PoolBatch(self._pool(seeds.tolist()), self.info_names)

    def open_drawn(self, seed: int) -> DrawnBatch | None:
        # MuJoCo exits unless it finds EGL among the global symbols, and the Linux wheel loads its own copy privately.
        for library in Path(sys.modules["envpool"].__path__[0]).parent.glob("envpool.libs/libEGL*"):
            ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)
        pool = self._pool([seed], **dict.fromkeys(self._config.keys() & {"render", "enable_render"}, True))
        pool._render_mode = "rgb_array"  # as envpool.make sets it, which needs the id that a pool does not keep
        return PoolBatch(pool)

    def _pool(self, seeds: list[int], **changes: Any) -> Any:
        size = {"num_envs": len(seeds), "batch_size": len(seeds), "num_threads": min(len(seeds), usable_cores())}
        config = self._spec_type.gen_config(**self._config | size | {"env_seed": seeds} | changes)
        pool = self._pool_type(self._spec_type(config))
        with warnings.catch_warnings(action="ignore"):
            _ = pool.observation_space  # cached now, since a first step would build it and warn
        return pool


class PoolBatch:
    """By itself a pool resets in the step after an episode's last, which is no transition. So it is reset by id."""

    def __init__(self, pool: Any, info_names: tuple[str, ...] = ()) -> None:
        self._pool, self._info_names = pool, info_names

    def reset(self, rows: np.ndarray) -> Any:
        return _converted(self._pool.reset(rows)[0])

    def step(self, rows: np.ndarray, actions: np.ndarray) -> Transition:
        final_obs, reward, terminated, truncated, info = self._pool.step(actions, rows)
        obs = final_obs = _converted(final_obs)
        # At the time limit EnvPool reports no termination. Its robot tasks still say in `info` whether one fell.
        terminated = terminated | (truncated & np.asarray(info.get("terminated", False), bool))
        if (ended := terminated | truncated).any():
            obs = with_rows(final_obs, ended, self.reset(rows[ended]))
        numbers = np.array([info[name] for name in self._info_names], np.float32).reshape(-1, len(rows))
        return Transition(obs, reward.astype(np.float32), terminated, truncated, final_obs, numbers.T)

    def frame(self) -> np.ndarray:
        return self._pool.render()[0]

    def close(self) -> None:
        self._pool.close()
        del self._pool  # its threads end with it


def _converted(obs: Any) -> Any:
    """A batch of observations in 32 bits. EnvPool's screens have their channels first, and get them last."""

    def channels_last(rows: np.ndarray) -> np.ndarray:
        return np.moveaxis(rows, 1, -1) if rows.dtype == np.uint8 and has_channels_first(rows.shape[1:]) else rows

    return map_arrays(channels_last, in_32_bits(obs))
