"""A Gymnasium environment as a `Simulator`. It is stepped through all its wrappers."""

import copy
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from equijax.envs.observations import ObservationSpec
from equijax.spaces import Box, Discrete, describe_space
from equijax.support.user_code import describe_exception
from equijax.symmetry.physics.simulator import Simulator, StepError


def gymnasium_simulator(env: Any, spec: ObservationSpec) -> Simulator | None:
    """None if the environment has neither a MuJoCo model nor an array of floats named `state`."""
    env.reset(seed=0)
    of_mujoco = [value for value in vars(env.unwrapped).values() if type(value).__module__.startswith("mujoco")]
    models, datas = ({id(own): own for own in of_mujoco if type(own).__name__ == n} for n in ("MjModel", "MjData"))
    if len(models) == len(datas) == 1:
        return _MujocoSimulator(env, spec, *models.values(), *datas.values())
    state = getattr(env.unwrapped, "state", None)
    if isinstance(state, np.ndarray | list | tuple) and all(isinstance(x, float | np.floating) for x in state):
        return _AttributeSimulator(env, spec) if len(state) else None
    return None


class _GymnasiumSimulator(ABC):
    lanes, precision, can_reshape = 1, 1e-11, True
    model: Any = None
    remedy = (
        "Check the environment without the noise, wrapper or command that keeps such state, and if that passes, "
        "train this one with --approximate"
    )

    def __init__(self, env: Any, spec: ObservationSpec) -> None:
        self._env, self._spec, self._space = env, spec, describe_space(env.action_space)
        self.features, self.size = sum(spec.features().values()), len(self._state())

    def reset(self, seeds: np.ndarray) -> np.ndarray:
        self._env.reset(seed=int(seeds[0]))
        return self._state()[None]

    def step(self, states: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._set_state(states[0].copy())
        action = self._action(actions[0])
        try:
            obs, reward, terminated, truncated, _ = self._env.step(action)
        except Exception as error:
            raise StepError(
                f"In random play, the environment's step failed with {describe_exception(error)}."
            ) from error
        parts = [self._spec.flatten(obs, dtype=float), reward, bool(terminated) + 2 * bool(truncated)]
        return np.concatenate(parts, axis=None, dtype=float)[None], self._state()[None]

    def _action(self, vector: np.ndarray) -> Any:
        space = self._space
        if isinstance(space, Box):
            return vector.reshape(self._env.action_space.shape).astype(self._env.action_space.dtype)
        if isinstance(space, Discrete):
            return int(vector.argmax()) + space.start
        return (np.flatnonzero(vector) - space.offsets + space.start).reshape(space.shape)

    @abstractmethod
    def _state(self) -> np.ndarray: ...

    @abstractmethod
    def _set_state(self, state: np.ndarray) -> None: ...


class _AttributeSimulator(_GymnasiumSimulator):
    """Classic control keeps its whole state in the attribute `state`."""

    def use(self, model: Any) -> None:
        """There is no model to change."""

    def close(self) -> None:
        """Nothing outlasts an episode."""

    def _state(self) -> np.ndarray:
        return np.array(self._env.unwrapped.state, float)

    def _set_state(self, state: np.ndarray) -> None:
        self._env.unwrapped.state = state


class _MujocoSimulator(_GymnasiumSimulator):
    """The model is changed in place, since the environment may hold several references to it, and is then restored."""

    def __init__(self, env: Any, spec: ObservationSpec, model: Any, data: Any) -> None:
        import mujoco

        from equijax.symmetry.robots.state import FIELDS

        self._mujoco, self._live, self._data = mujoco, model, data
        self._arrays = [getattr(data, name).reshape(-1) for name in FIELDS]
        super().__init__(env, spec)
        self._original, self.model = copy.copy(model), copy.copy(model)
        # PGS and the no-slip pass take contacts one by one, so unless they converge they favour the first leg.
        options = self.model.opt
        options.solver, options.noslip_iterations = mujoco.mjtSolver.mjSOL_NEWTON, 0
        options.iterations, options.ls_iterations, options.tolerance = 100, 50, 1e-12
        self.use(self.model)

    def use(self, model: Any) -> None:
        for live, wanted in ((self._live, model), (self._live.opt, model.opt), (self._live.stat, model.stat)):
            for name in (name for name in dir(wanted) if not name.startswith("_")):
                value = getattr(wanted, name)
                if isinstance(value, np.ndarray) and not np.array_equal(value, getattr(live, name)):
                    getattr(live, name)[...] = value
                elif isinstance(value, int | float) and live is not self._live:
                    setattr(live, name, value)

    def close(self) -> None:
        self.use(self._original)

    def _state(self) -> np.ndarray:
        return np.concatenate(self._arrays)

    def _set_state(self, state: np.ndarray) -> None:
        for array in self._arrays:
            array[:], state = state[: len(array)], state[len(array) :]
        self._mujoco.mj_forward(self._live, self._data)  # a step may read positions before it moves them
        self._data.qacc_warmstart[:] = 0
