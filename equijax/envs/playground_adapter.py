"""MuJoCo Playground's environments behind the `Environment` protocol.

Playground's own auto-reset wrapper loses the final observation and always returns to one state, so this wraps the raw
environment.
"""

import contextlib
import copy
import io
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp

from equijax.envs.environment import Environment, Outcome
from equijax.envs.info import numbers_in
from equijax.errors import InputError, require_integer
from equijax.spaces import Box
from equijax.support.jaxprs import live_state
from equijax.support.pytrees import by_path, where_rows, without_weak_types

Arrays = dict[str, jax.Array]

_DRAWN = tuple(f"data.{name}" for name in ("qpos", "qvel", "mocap_pos", "mocap_quat", "xfrc_applied"))
"""What Playground's renderer reads."""


class PlaygroundState(NamedTuple):
    """One row for each environment."""

    arrays: Arrays
    """The part of Playground's state that a step reads. MuJoCo computes the rest anew in every step."""
    time: jax.Array
    model: Arrays
    """The randomised arrays of this environment's model, which it keeps for the whole run."""
    key: jax.Array
    episode: jax.Array
    """With the key, it decides how an episode starts, whenever that start is computed."""
    next_start: tuple[Any, Arrays]
    """The next episode's first observation and arrays, if `has_next_start`."""
    has_next_start: jax.Array


class _Stepped(NamedTuple):
    obs: Any
    arrays: Arrays
    reward: jax.Array
    terminated: jax.Array
    metrics: Arrays


class PlaygroundEnvironment(Environment):
    """`randomize(model, keys)` gives a batch of models and its `in_axes`, as Playground's domain randomisers do."""

    is_slow = True

    def __init__(self, env: Any, randomize: Callable[..., Any] | None = None) -> None:
        if (impl := env.mjx_model.impl.value) != "jax":
            raise InputError(f'Its model uses impl="{impl}", which equijax cannot batch over seeds. Use impl="jax".')
        if not (randomize is None or callable(randomize)):
            raise InputError(f"Beside an MjxEnv, give a domain randomiser or None, not a {type(randomize).__name__}.")
        self.env, self._randomize, self._restarts = env, randomize, True
        config = env.unwrapped._config.to_dict()
        self.params = config | {"domain_randomization": randomize is not None}
        self.max_steps = require_integer("episode_length", config.get("episode_length", 1000), most=2**30)
        self._action_repeat = require_integer("action_repeat", config.get("action_repeat", 1))
        self.step_seconds = env.unwrapped.dt * self._action_repeat
        self.action_space = Box((-1.0,) * env.action_size, (1.0,) * env.action_size, (env.action_size,))
        # Jitted, so that MuJoCo is traced once for all programs and batch sizes.
        self._reset_whole, self._step_whole = jax.jit(self._reset_under), jax.jit(self._step_under)

    def reset(self, key: jax.Array, num_envs: int) -> tuple[Any, PlaygroundState]:
        model_key, start_key, time_key = jax.random.split(key, 3)
        model, keys = self._random_models(model_key, num_envs), jax.random.split(start_key, num_envs)
        zeros = jnp.zeros(num_envs, jnp.int32)
        obs, arrays = jax.vmap(self._start)(model, keys, zeros)
        # Many tasks end only at the time limit. In step with each other, environments would fill each rollout with one
        # stage of an episode, so in training their first episodes get different lengths.
        time = jax.random.randint(time_key, (num_envs,), 0, self.max_steps, jnp.int32) if self._restarts else zeros
        return obs, PlaygroundState(arrays, time, model, keys, zeros, (obs, arrays), zeros.astype(bool))

    def step(self, state: PlaygroundState, actions: jax.Array, keys: Any) -> tuple[Any, PlaygroundState, Outcome]:
        obs, arrays, reward, terminated, metrics = jax.vmap(self._advance)(state.model, state.arrays, actions)
        time = state.time + self._action_repeat
        outcome = Outcome(reward, terminated, time >= self.max_steps, obs, metrics)
        done = outcome.done
        if self._restarts:
            # A loop, because under vmap a conditional would run every time. It runs once one environment ends its
            # second episode since the last time, and then prepares the next start of all.
            state = jax.lax.while_loop(lambda own: (done & ~own.has_next_start).any(), self._with_next_starts, state)
        obs, arrays = where_rows(done, state.next_start, (obs, arrays))
        counters = {"time": jnp.where(done, 0, time), "episode": state.episode + done}
        return obs, state._replace(arrays=arrays, has_next_start=state.has_next_start & ~done, **counters), outcome

    def for_one_episode(self) -> Self:
        """After its episode, an environment goes back to its first state, which spares compiling a second reset."""
        other = copy.copy(self)
        other._restarts = False
        return other

    def frames(self, states: list[PlaygroundState]) -> Any:
        """Pictures of single states, through the model's first camera if it has any."""
        whole = [self._playground_state(state.arrays) for state in states]
        with contextlib.redirect_stderr(io.StringIO()):  # it shows a progress bar
            return self.env.render(whole, camera=0 if self.env.mj_model.ncam else None)

    def _playground_state(self, arrays: Arrays) -> Any:
        """Playground's state for one environment, with zeros for all that a step does not read."""
        leaves = [
            arrays[path] if path in arrays else jnp.zeros_like(like) for path, like in by_path(self._like).items()
        ]
        return jax.tree.unflatten(jax.tree.structure(self._like), leaves)

    def _with_next_starts(self, state: PlaygroundState) -> PlaygroundState:
        starts = jax.vmap(self._start)(state.model, state.key, state.episode + 1)
        return state._replace(next_start=starts, has_next_start=jnp.ones_like(state.has_next_start))

    def _start(self, model: Arrays, key: jax.Array, episode: jax.Array) -> tuple[Any, Arrays]:
        state = self._reset_whole(model, jax.random.key_data(jax.random.fold_in(key, episode)))
        return state.obs, self._live_arrays(state)

    def _advance(self, model: Arrays, arrays: Arrays, action: jax.Array) -> _Stepped:
        """One step of the agent, which holds its action for `action_repeat` steps or until the episode ends."""

        def once(arrays: Arrays, earned: jax.Array) -> _Stepped:
            state = self._step_whole(model, self._playground_state(arrays), action)
            reward, terminated = state.reward.reshape(()), state.done.reshape(()) != 0
            return _Stepped(state.obs, self._live_arrays(state), earned + reward, terminated, numbers_in(state.metrics))

        def again(_: int, last: _Stepped) -> _Stepped:
            return where_rows(last.terminated, last, once(last.arrays, last.reward))

        if self._action_repeat == 1:
            return once(arrays, jnp.float32(0))
        obs, metrics = jax.tree.map(jnp.zeros_like, (self._like.obs, numbers_in(self._like.metrics)))
        start = _Stepped(obs, arrays, jnp.float32(0), jnp.bool(False), metrics)
        return jax.lax.fori_loop(0, self._action_repeat, again, start)

    def _live_arrays(self, state: Any) -> Arrays:
        return {path: array for path, array in by_path(state).items() if path in self._live_paths}

    @cached_property
    def _one_model(self) -> Arrays:
        models = jax.eval_shape(lambda: self._random_models(jax.random.key(0), 1))
        return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), models)

    @cached_property
    def _like(self) -> Any:
        """The shapes of Playground's state."""
        return jax.eval_shape(self._reset_whole, self._one_model, jax.ShapeDtypeStruct((2,), jnp.uint32))

    @cached_property
    def _live_paths(self) -> set[str]:
        """Dropping the others lets the compiler drop most of a reset, and the outputs of a step that nobody reads."""

        def step(state: Any, model: Arrays, action: jax.Array) -> Any:
            following = self._step_whole(model, state, action)
            return following, following.obs, following.reward, following.done, following.metrics

        action, shapes = jax.ShapeDtypeStruct(self.action_space.shape, jnp.float32), by_path(self._like)
        live = live_state(
            jax.make_jaxpr(step)(self._like, self._one_model, action), [path in _DRAWN for path in shapes]
        )
        return {path for (path, like), is_live in zip(shapes.items(), live, strict=True) if is_live and like.size}

    def _random_models(self, key: jax.Array, count: int) -> Arrays:
        if self._randomize is None:
            return {}
        models, axes = self._randomize(self.env.mjx_model, jax.random.key_data(jax.random.split(key, count)))
        arrays = by_path(models)
        return {path: jnp.moveaxis(arrays[path], axis, 0) for path, axis in by_path(axes).items()}

    def _reset_under(self, model: Arrays, key: jax.Array) -> Any:
        state = self._under(model, lambda: self.env.reset(key))
        return without_weak_types(state)

    def _step_under(self, model: Arrays, state: Any, action: jax.Array) -> Any:
        before: Any = jax.tree.structure(state)  # a step may change the state's dicts in place
        following = self._under(model, lambda: self.env.step(state, action))
        if before != jax.tree.structure(following):
            differing = sorted(by_path(following).keys() ^ by_path(self._like).keys())
            raise InputError(f"Its reset and its step must give states with the same keys, but differ in {differing}.")
        return jax.tree.map(lambda x, like: jnp.asarray(x).astype(like.dtype), following, self._like)

    def _under(self, model: Arrays, call: Callable[[], Any]) -> Any:
        """Call the environment with some arrays of its model replaced, in the way of Playground's own wrapper."""
        if not model:
            return call()
        inner, nominal = self.env.unwrapped, self.env.mjx_model
        inner._mjx_model = jax.tree.unflatten(jax.tree.structure(nominal), (by_path(nominal) | model).values())
        try:
            return call()
        finally:
            inner._mjx_model = nominal
