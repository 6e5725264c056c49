"""gymnax environments behind the `Environment` protocol."""

import inspect
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp

from equijax.actions import ActionMap
from equijax.envs.environment import Environment, Outcome
from equijax.envs.info import numbers_in
from equijax.envs.time_limits import may_terminate_at_limit, observation_without_reset, really_terminated, without_limit
from equijax.errors import InputError
from equijax.spaces import describe_space, index_classes
from equijax.support.pytrees import all_close, bytes_of

_SMALL_STATE_BYTES = 256


@dataclass(frozen=True, eq=False)
class GymnaxEnvironment(Environment):
    env: Any
    params: Any = None
    _answers: dict[str, bool] = field(default_factory=dict, repr=False)

    @cached_property
    def action_space(self) -> Any:
        with jax.ensure_compile_time_eval():  # some environments compute their bounds with JAX
            return self.env.action_space(self.params)

    @cached_property
    def obs_classes(self) -> Any:
        obs = self._first[0]
        if all(leaf.shape for leaf in jax.tree.leaves(obs)):
            return 0
        try:
            space = self.env.observation_space(self.params)
        except NotImplementedError:
            return 0
        if not isinstance(obs, dict):
            return index_classes(space)
        spaces = getattr(space, "spaces", {})
        return {key: index_classes(spaces[key]) for key in obs if _is_index(obs[key], spaces.get(key))}

    @cached_property
    def max_steps(self) -> int:  # type: ignore[override]
        return int(getattr(self.params, "max_steps_in_episode", 0))

    def reset(self, key: jax.Array, num_envs: int) -> tuple[Any, Any]:
        return jax.vmap(lambda key: self.env.reset(key, self.params))(jax.random.split(key, num_envs))

    def draw(self, step_key: jax.Array, reset_key: jax.Array, shape: tuple[int, int]) -> Any:
        resets: Any = jax.random.split(reset_key, shape) if self._steps_plainly else None
        if self._resets_ahead:
            resets = jax.vmap(self._fresh)(resets)
        return jax.random.split(step_key, shape), resets

    def step(self, state: Any, actions: jax.Array, keys: Any) -> tuple[Any, Any, Outcome]:
        step_keys, resets = keys
        if self._steps_plainly and not self._resets_ahead:
            resets = self._fresh(resets)
        return jax.vmap(self._step)(step_keys, state, actions, resets)

    def for_one_episode(self) -> Environment:
        return _Repeating(self) if self._steps_plainly else self

    def observe(self, state: Any) -> Any:
        while hasattr(state, "env_state"):  # a wrapper forwards `observe` to the innermost environment
            state = state.env_state
        accepted = inspect.signature(self.env.get_obs).parameters
        if len(accepted) > 2 or self.env.observe.__qualname__ != "Environment.observe":
            return self.env.observe(jax.random.key(0), state, None, self.params)
        # gymnax's `observe` would pass a key to an older `get_obs` that takes none.
        return self.env.get_obs(state, *[self.params][: len(accepted) - 1])

    def render(self, state: Any) -> Any:
        """By the user's `render(state, params)`. gymnax's own environments are left to its visualiser."""
        render = getattr(self.env, "render", None)
        if render is None or render.__module__.startswith("gymnax."):
            return None
        while hasattr(state, "env_state") and render.__self__ is not self.env:  # a wrapper has forwarded it
            state = state.env_state
        return render(state, self.params)

    @cached_property
    def _first(self) -> tuple[Any, Any]:
        """The shapes of one observation and one state."""
        return jax.eval_shape(lambda: self.env.reset(jax.random.key(0), self.params))

    @cached_property
    def _steps_plainly(self) -> bool:
        """Whether `step` is gymnax's own. A wrapper forwards `step_env` unwrapped, so it must not be bypassed."""
        from gymnax.environments import environment  # late: it starts the JAX backend

        return getattr(type(self.env), "step", None) is environment.Environment.step and "step" not in vars(self.env)

    @cached_property
    def _resets_ahead(self) -> bool:
        """Drawing all resets at once is faster, but holds a state for every step. The results are the same."""
        obs, state = self._first
        return self._steps_plainly and bytes_of(state) <= 2 * bytes_of(obs) + _SMALL_STATE_BYTES

    @cached_property
    def _wraps_final_observation(self) -> bool:
        """False for a wrapper that changes the observation, and leaves `info["final_observation"]` as it was."""
        if self._steps_plainly:
            return True
        if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(self.params)):
            return False  # it cannot be tried, and the way round serves every wrapper
        try:
            actions = ActionMap(describe_space(self.action_space))
        except InputError:
            return True  # only the user's own map can make actions for it

        def step(state: Any, key: jax.Array) -> Any:
            obs, state, _, terminated, truncated, info = self.env.step(key, state, actions.random(key), params)
            if jax.tree.map(jnp.shape, obs) != jax.tree.map(jnp.shape, info["final_observation"]):
                return state, False
            return state, all_close(obs, info["final_observation"]) | terminated | truncated

        def play(key: jax.Array) -> jax.Array:
            return jax.lax.scan(step, self.env.reset(key, params)[1], jax.random.split(key, 512))[1].all()

        with jax.core.eval_context():  # it is first asked for inside a trace
            params = without_limit(self.params)
            return bool(jax.jit(play)(jax.random.key(0)))

    def _fresh(self, keys: jax.Array) -> tuple[Any, Any]:
        return jax.vmap(lambda key: tuple(self.env.reset_env(key, self.params)))(keys)

    def _step(self, key: jax.Array, state: Any, action: jax.Array, fresh: Any) -> tuple[Any, Any, Outcome]:
        """A step in which the time limit is never a termination."""
        step = partial(self._step_under, key, state, action, fresh)
        obs, following, outcome = step(self.params)
        if not self._wraps_final_observation:
            outcome = outcome._replace(final_obs=observation_without_reset(lambda params: step(params)[2], self.params))
        if self._may_terminate_at_limit(key, state, action):
            terminated = really_terminated(lambda params: step(params)[2], self.params, outcome)
            outcome = outcome._replace(terminated=terminated)
        return obs, following, outcome

    def _may_terminate_at_limit(self, *arguments: Any) -> bool:
        """The answer needs a traced step, and is the same for every step."""
        if "may terminate" not in self._answers:
            self._answers["may terminate"] = may_terminate_at_limit(self.env, self.params, *arguments)
        return self._answers["may terminate"]

    def _step_under(self, key: jax.Array, state: Any, action: jax.Array, fresh: Any, params: Any) -> Any:
        """`env.step`, or the same with a reset that was drawn already."""
        if fresh is None:
            obs, state, reward, terminated, truncated, info = self.env.step(key, state, action, params)
            ended = jnp.logical_or(terminated, truncated).reshape(())
            final_obs = obs
            if self._wraps_final_observation:
                final_obs = jax.tree.map(partial(jnp.where, ended), info["final_observation"], obs)
        else:
            final_obs, state, reward, terminated, info = self.env.step_env(key, state, action, params)
            truncated = self.env.is_truncated(state, params)
            done = jnp.logical_or(terminated, truncated).reshape(())
            obs, state = jax.tree.map(lambda a, b: jnp.where(done, a, b), fresh, (final_obs, state))
        terminated, truncated = (jnp.asarray(flag, bool).reshape(()) for flag in (terminated, truncated))
        reward = jnp.asarray(reward, jnp.float32).reshape(())
        return obs, state, Outcome(reward, terminated, truncated, final_obs, numbers_in(info))

    def trace_own_step(self, action: jax.Array) -> Any:
        """The next state's shapes, by gymnax's own `step`, which is refused if it does not follow gymnax 1.1."""
        returned = jax.eval_shape(
            lambda state: self.env.step(jax.random.key(0), state, action, self.params), self._first[1]
        )
        if len(returned) != 6 or "final_observation" not in returned[-1]:
            raise InputError(
                "Its step must return (obs, state, reward, terminated, truncated, info), with "
                'info["final_observation"]. Subclass the Environment of gymnax 1.1, and write step_env.'
            )
        if returned[2].size != 1:
            raise InputError(f"It must give one reward for a step, but gave shape {returned[2].shape}. Sum them.")
        return returned[1]


class _Repeating(Environment):
    """Starts every episode from the state that the first one had, so that no further reset is compiled or drawn."""

    def __init__(self, inner: GymnaxEnvironment) -> None:
        self.inner, self.action_space = inner, inner.action_space

    def reset(self, key: jax.Array, num_envs: int) -> tuple[Any, Any]:
        obs, state = first = self.inner.reset(key, num_envs)
        return obs, (state, first)

    def step(self, state: Any, actions: jax.Array, keys: Any) -> tuple[Any, Any, Outcome]:
        current, first = state
        obs, current, outcome = jax.vmap(self.inner._step)(keys, current, actions, first)
        return obs, (current, first), outcome


def _is_index(obs: Any, space: Any) -> bool:
    return getattr(obs, "shape", None) == () and hasattr(space, "n")
