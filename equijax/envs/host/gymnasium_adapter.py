"""Gymnasium environments behind `HostEnvironment`."""

import contextlib
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from equijax.envs.host.environment import (
    DrawnBatch,
    EnvBatch,
    HostEnvironment,
    classes_in,
    in_32_bits,
    map_arrays,
    require_arrays,
)
from equijax.envs.host.gymnasium_batch import GymnasiumBatch
from equijax.envs.info import numbers_in
from equijax.errors import InputError
from equijax.spaces import ACTION_MASK, Box, MultiDiscrete, by_key, describe_space

_OWN_STATISTICS = {"NormalizeObservation": "observations", "NormalizeReward": "rewards"}
_COMPARED_STEPS = 200


class GymnasiumEnvironment(HostEnvironment):
    """`make()` gives a fresh environment with all its wrappers. `first` is one that it gave, which is tried here."""

    def __init__(self, make: Callable[[], Any], first: Any) -> None:
        self.make = make
        with contextlib.closing(first):
            wrappers = list(_wrappers_of(first))
            names = [type(wrapper).__name__ for wrapper in wrappers]
            _require_no_own_statistics(names)
            self.action_space = first.action_space
            describe_space(self.action_space)
            obs, info = _try_one_step(first)
            self.first_obs, self.info_names = in_32_bits(obs), tuple(numbers_in(info))
            self.obs_classes = classes_in(self.first_obs, first.observation_space)
            limits = [vars(wrapper).get("_max_episode_steps") for wrapper in wrappers]
            self.max_steps = min(filter(None, limits), default=0)
            self.step_seconds = 1 / (first.metadata.get("render_fps") or 30)
            self._can_draw = "rgb_array" in first.metadata.get("render_modes", ())
            arguments = getattr(first.unwrapped.spec, "kwargs", {})
        self.params = {name: _without_folder(value) for name, value in arguments.items() if name != "render_mode"}
        own = [name for name in names if name not in ("PassiveEnvChecker", "OrderEnforcing", "TimeLimit")]
        self.params |= {"max_episode_steps": self.max_steps, "wrappers": own}

    @classmethod
    def from_instance(cls, env: Any) -> "GymnasiumEnvironment":
        """An environment that is already built, of which every worker gets copies."""
        import cloudpickle
        from gymnasium.utils import EzPickle

        make = partial(cloudpickle.loads, cloudpickle.dumps(env))
        if isinstance(env.unwrapped, EzPickle):  # its copy is built again from the constructor's arguments
            with contextlib.closing(make()) as copy:
                _require_same_steps(env, copy)
        return cls(make, make())

    def open(self, seeds: np.ndarray) -> EnvBatch:
        from equijax.envs.host.workers import WorkerBatch

        return WorkerBatch(self.make, seeds, self.info_names)

    def open_drawn(self, seed: int) -> DrawnBatch | None:
        def make() -> Any:
            env = self.make()
            env.unwrapped.render_mode = "rgb_array"
            return env

        return GymnasiumBatch(make, np.array([seed])) if self._can_draw else None


def _wrappers_of(env: Any) -> Iterator[Any]:
    while env is not env.unwrapped:
        yield env
        env = env.env


def _require_no_own_statistics(wrappers: list[str]) -> None:
    for name in _OWN_STATISTICS.keys() & wrappers:
        raise InputError(
            f"Its wrapper {name} keeps statistics inside each environment, so evaluation and a saved policy would "
            f"get other {_OWN_STATISTICS[name]} than training did. Remove it: equijax normalises both by itself."
        )


def _try_one_step(env: Any) -> tuple[Any, Any]:
    """The first observation and a step's info, once a reset and a step are seen to follow Gymnasium's interface."""
    started = env.reset(seed=0)
    if not (isinstance(started, tuple) and len(started) == 2 and isinstance(started[1], dict)):
        raise InputError("Its reset must return (obs, info), as in Gymnasium 1.0.")
    require_arrays(started[0])
    first = in_32_bits(started[0])
    env.action_space.seed(0)
    stepped = env.step(_legal_action(env.action_space, first))
    if len(stepped) != 5:
        raise InputError("Its step must return (obs, reward, terminated, truncated, info), as in Gymnasium 1.0.")
    if np.size(stepped[1]) != 1:
        raise InputError(f"It must give one reward for a step, but gave shape {np.shape(stepped[1])}. Sum them.")
    before, after = (map_arrays(np.shape, obs) for obs in (first, stepped[0]))
    if before != after:
        raise InputError(f"Its observation has shape {before} after a reset and {after} after a step. Keep one.")
    # An environment may start from whole numbers, and go on with fractions.
    return map_arrays(lambda a, b: a.astype(np.result_type(a, b)), first, in_32_bits(stepped[0])), stepped[4]


def _legal_action(space: Any, obs: Any) -> Any:
    """A random action, or under an action mask the first legal one."""
    described, mask = describe_space(space), np.asarray(by_key(obs).get(ACTION_MASK))
    if isinstance(described, Box) or mask.shape != (described.dim,):
        return space.sample()
    choices = np.split(mask, described.offsets[1:]) if isinstance(described, MultiDiscrete) else [mask]
    return (space.start + np.reshape([own.argmax() for own in choices], space.shape)).astype(space.dtype)


def _require_same_steps(env: Any, copy: Any) -> None:
    from gymnasium.utils.env_checker import data_equivalence

    copy.action_space.seed(0)
    ended, obs = True, None
    for number in range(_COMPARED_STEPS):
        action = _legal_action(copy.action_space, obs)
        ours, theirs = (own.reset(seed=number)[:1] if ended else own.step(action)[:4] for own in (env, copy))
        if not data_equivalence(ours, theirs):
            raise InputError(
                "A copy of this environment steps differently, because copying builds it again from its constructor's "
                "arguments and loses later changes. Pass a function that makes the environment in its place."
            )
        ended, obs = any(ours[2:]), ours[0]


def _without_folder(value: Any) -> Any:
    """A run folder must still fit when the model's file has moved with the project."""
    return Path(value).name if isinstance(value, str | os.PathLike) and Path(value).is_absolute() else value
