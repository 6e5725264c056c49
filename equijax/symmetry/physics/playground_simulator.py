"""An `MjxEnv` as a `Simulator`."""

import copy
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from mujoco import mjx

from equijax.envs.observations import ObservationSpec
from equijax.errors import InputError
from equijax.spaces import by_key
from equijax.support.jaxprs import live_state
from equijax.support.pytrees import by_path, where_rows
from equijax.support.user_code import describe_exception
from equijax.symmetry.physics.simulator import NO_RESET
from equijax.symmetry.play.programs import precise_jit
from equijax.symmetry.play.states import StateLayout
from equijax.symmetry.robots.state import FIELDS, split_state


class PlaygroundSimulator:
    """With `sets_info`, a state also holds Playground's `info`, so that a user's state map can transform it.

    The model is an argument of the compiled programs, so that a symmetrised one needs no second compilation.
    """

    lanes, precision, can_reshape = 16, 1e-7, False
    remedy = (
        "Turn off any noise and random pushes for the check, and give a map on the state's info (state_map, or "
        "--state-map) if it holds commands or a history"
    )

    def __init__(self, env: Any, spec: ObservationSpec, sets_info: bool) -> None:
        self._env, self._spec, self._stepped_model, self.model = env, spec, env.mjx_model, copy.copy(env.mj_model)
        self._like = jax.eval_shape(env.reset, jax.random.PRNGKey(0))
        self.features = sum(spec.features().values())
        self.size = sum(getattr(self._like.data, name).size for name in FIELDS)
        self._info = StateLayout(self._like.info) if sets_info and jax.tree.leaves(self._like.info) else None
        self._states = jax.tree.map(lambda like: jnp.zeros((self.lanes, *like.shape), like.dtype), self._like)
        seeds, actions = np.zeros(self.lanes, np.int32), np.zeros((self.lanes, env.action_size), np.float32)
        parts = self._parts(np.zeros((self.lanes, self.size + (self._info.size if self._info else 0))))
        step = precise_jit(jax.vmap(self._step_one, (0, None, 0, 0))).trace(self._states, env.mjx_model, parts, actions)
        # A reset need not compute what no step reads, which spares compiling the physics twice.
        self._is_read = live_state(step.jaxpr, [False] * len(jax.tree.leaves(self._like)))
        with ThreadPoolExecutor() as pool:  # XLA compiles without the interpreter's lock
            compiling = pool.submit(step.lower().compile)
            self._reset = precise_jit(self._reset_all).lower(self._states, env.mjx_model, seeds).compile()
        self._step = compiling.result()

    def reset(self, seeds: np.ndarray) -> np.ndarray:
        self._states, parts = self._reset(self._states, self._stepped_model, seeds.astype(np.int32))
        return StateLayout.rows(parts)

    def step(self, states: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        arguments = self._states, self._stepped_model, self._parts(states), actions.astype(np.float32)
        self._states, outcomes, parts = self._step(*arguments)
        return np.asarray(outcomes, float), StateLayout.rows(parts)

    def use(self, model: Any) -> None:
        """Only the arrays that differ are replaced, so changes that the user made to the MJX model are kept."""
        before, after = (by_path(mjx.put_model(own, impl="jax")) for own in (self.model, model))
        nominal = self._env.mjx_model
        leaves = [
            array if np.array_equal(before[path], after[path]) else jnp.asarray(after[path], array.dtype)
            for path, array in by_path(nominal).items()
        ]
        self._stepped_model = jax.tree.unflatten(jax.tree.structure(nominal), leaves)

    def close(self) -> None:
        """The environment is changed only while it is traced."""

    def with_mapped_info(self, state_map: Callable[[Any], Any], states: np.ndarray) -> np.ndarray:
        """The states with the `info` that a user's map gives them."""

        def mapped(parts: list[jax.Array]) -> list[jax.Array]:
            blank = jax.tree.map(lambda like: jnp.zeros(like.shape, like.dtype), self._like)
            return StateLayout.raw(state_map(self._placed(blank, parts)).info)

        try:
            leaves = jax.jit(jax.vmap(mapped))(self._parts(states))
        except Exception as error:
            raise InputError(f"The state map failed with {describe_exception(error)}.") from error
        images = StateLayout.rows([states[:, : self.size], *leaves])
        if images.shape != states.shape:
            raise InputError("The state map must return a state like the one it gets, as from state.replace(info=...).")
        return images

    def _parts(self, states: np.ndarray) -> list[np.ndarray]:
        info = self._info.leaves(states[:, self.size :]) if self._info else []
        return [states[:, : self.size].astype(np.float32), *info]

    def _parts_of(self, state: Any) -> list[jax.Array]:
        physics = jnp.concatenate([getattr(state.data, name).ravel() for name in FIELDS])
        return [physics, *(StateLayout.raw(state.info) if self._info else [])]

    def _placed(self, state: Any, parts: list[jax.Array]) -> Any:
        fields = split_state(self.model, parts[0].astype(state.data.qpos.dtype))
        state = state.replace(data=state.data.replace(**fields, qacc_warmstart=jnp.zeros_like(state.data.qvel)))
        if not self._info:
            return state
        # Random keys run on, so that noise shows as noise.
        pairs = zip(self._info.fields, StateLayout.raw(state.info), parts[1:], strict=True)
        leaves = [old if self._info.is_key[columns].any() else new for columns, old, new in pairs]
        return state.replace(info=self._info.state(leaves))

    def _reset_all(self, states: Any, model: Any, seeds: jax.Array) -> Any:
        fresh = jax.vmap(lambda seed: self._under(model, self._env.reset, jax.random.PRNGKey(seed)))(seeds)
        (old, tree), new = jax.tree.flatten(states), jax.tree.leaves(where_rows(seeds != NO_RESET, fresh, states))
        leaves = [after if is_read else before for before, after, is_read in zip(old, new, self._is_read, strict=True)]
        return jax.tree.unflatten(tree, leaves), jax.vmap(self._parts_of)(fresh)

    def _step_one(self, state: Any, model: Any, parts: list[jax.Array], action: jax.Array) -> Any:
        state = self._placed(state, parts)
        data = state.data
        # A step may read positions and velocities before it moves them. Forces would take long to compile.
        for stage in (mjx.kinematics, mjx.com_pos, mjx.tendon, mjx.com_vel, mjx.sensor_pos, mjx.sensor_vel):
            data = stage(model, data)
        state = self._under(model, self._env.step, state.replace(data=data), action)
        arrays = [*(by_key(state.obs)[key] for key in by_key(self._spec.shape)), state.reward, state.done != 0]
        return state, jnp.concatenate([array.ravel().astype(float) for array in arrays]), self._parts_of(state)

    def _under(self, model: Any, method: Callable[..., Any], *arguments: Any) -> Any:
        """Call the environment with another model, and give the state the types that it has after a reset."""
        inner, nominal = self._env.unwrapped, self._env.mjx_model
        # Playground's convention names the attribute `_mjx_model`, but a user's class need not follow it.
        names = [name for name, value in vars(inner).items() if value is nominal]
        vars(inner).update(dict.fromkeys(names, model))
        try:
            state = method(*arguments)
        finally:
            vars(inner).update(dict.fromkeys(names, nominal))
        if by_path(state).keys() != by_path(self._like).keys():
            raise InputError("The environment's reset and step must give states with the same keys in their dicts.")
        return jax.tree.map(lambda x, like: jnp.asarray(x).astype(like.dtype), state, self._like)
