"""The agents of many seeds acting in environments on the host, with one compiled call for each step."""

import collections
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from equijax.envs.host.environment import EnvBatch, HostEnvironment, Transition, map_arrays, with_rows
from equijax.ppo.evaluation import KEEP_EVERY, KEPT_STEPS, MAX_EPISODE_STEPS, Episodes
from equijax.ppo.network import Agent
from equijax.ppo.rollout import Decision, Rollout, decide, prepare
from equijax.support.pytrees import first_row

Compile = Callable[..., Callable[..., Any]]
"""From a function for one seed and the shapes of its arguments, to a compiled function with one row for each seed."""


@dataclass
class Position:
    """Where (seeds, envs) environments of a batch stand. It changes as they step."""

    batch: EnvBatch
    first_row: int
    """The environments are the batch's rows from this one on."""
    running: np.ndarray
    """Only these are stepped."""
    obs: Any
    memory: Any
    """After the latest step, and not yet cleared where that ended an episode."""
    done: np.ndarray

    @property
    def rows(self) -> np.ndarray:
        return self.first_row + np.flatnonzero(self.running)

    def step(self, actions: np.ndarray) -> Transition:
        """With the axes (seeds, envs). An environment that is not running keeps its observation, and earns nothing."""
        running = self.running
        stepped = self.batch.step(self.rows, actions[running])
        if len(stepped.reward) == running.size:
            return Transition(*(map_arrays(lambda x: x.reshape(running.shape + x.shape[1:]), own) for own in stepped))
        reward, info = (np.zeros(running.shape + own.shape[1:], np.float32) for own in (stepped.reward, stepped.info))
        idle = Transition(self.obs, reward, ~running, np.zeros_like(running), self.obs, info)
        return Transition(*(with_rows(old, running, new) for old, new in zip(idle, stepped, strict=True)))


class Actors:
    """An agent for each seed, compiled for `envs` environments each and for `steps` steps on one draw of noise.

    `variables` gives the shapes of one seed's variables.
    """

    def __init__(
        self,
        agent: Agent,
        variables: Any,
        env: HostEnvironment,
        envs: int,
        steps: int,
        compile: Compile,
        greedy: bool = False,
    ) -> None:
        self.envs, self._steps = envs, steps
        self.obs_like = with_leading_axis(env.first_obs, envs)
        self._memory_like = jax.eval_shape(lambda: agent.initial_memory((envs,)))

        def begin(variables: Any, key: jax.Array, number: jax.Array) -> Any:
            obs, memory = jax.tree.map(jnp.zeros_like, (self.obs_like, self._memory_like))
            return prepare(agent, variables, obs, memory, jax.random.fold_in(key, number), steps), jnp.int32(0)

        def act(prepared: Any, step: jax.Array, obs: Any, memory: Any, done: jax.Array) -> tuple[Any, ...]:
            variables, noise = prepared
            memory = agent.forget(done, memory)
            decision = decide(agent, variables, obs, memory, None if greedy else noise[step])
            # A seed that has turned non-finite must not upset the simulator, which the other seeds share.
            return step + 1, memory, decision._replace(action=jnp.nan_to_num(decision.action))

        flags, start = np.zeros(envs, bool), (variables, jax.eval_shape(jax.random.key, 0), np.int32(0))
        arguments = (*jax.eval_shape(begin, *start), self.obs_like, self._memory_like, flags)
        self._begin, self._act = compile(begin, *start), compile(act, *arguments)
        reward, info = np.zeros(envs, np.float32), np.zeros((envs, len(env.info_names)), np.float32)
        outcome = Transition(self.obs_like, reward, flags, flags, self.obs_like, info)
        _, memory, decision = jax.eval_shape(act, *arguments)
        self.step_like = _as_rollout(self.obs_like, memory, decision, outcome)
        """The shapes of one seed's step."""

    def reset(self, batch: EnvBatch, running: np.ndarray, first_row: int = 0) -> Position:
        """Start an episode in those of (seeds, envs) environments that are to run."""
        like = with_leading_axis((self.obs_like, self._memory_like), len(running))
        obs, memory = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), like)
        position = Position(batch, first_row, running, obs, memory, np.ones_like(running))
        position.obs = with_rows(position.obs, running, batch.reset(position.rows))
        return position

    def play(self, position: Position, variables: Any, keys: Any) -> Iterator[Rollout]:
        """Steps without end, each with the axes (seeds, envs). Between two, the caller may stop some environments."""
        for number in itertools.count():
            # The step is counted on the device, since each array from the host adds to the cost of a call.
            prepared, step = self._begin(variables, keys, np.full(len(position.done), number, np.int32))
            for _ in range(self._steps):
                obs = position.obs
                step, memory, decision = self._act(prepared, step, obs, position.memory, position.done)
                outcome = position.step(np.asarray(decision.action))
                position.obs, position.memory = outcome.obs, decision.memory
                position.done = outcome.terminated | outcome.truncated
                yield _as_rollout(obs, memory, decision, outcome)

    def play_episodes(
        self, position: Position, variables: Any, keys: Any, give_up: Callable[[], Any] = bool
    ) -> Episodes:
        """One episode in each running environment, with the axis of seeds first. One that has ended stops stepping."""
        returns, kept = np.zeros(position.done.shape), collections.deque([position.obs] * KEPT_STEPS, KEPT_STEPS)
        for number, step in zip(range(MAX_EPISODE_STEPS), self.play(position, variables, keys), strict=False):
            # A policy that is not finite still picks actions, and must not be credited with their rewards.
            returns += np.where(np.isfinite(step.log_prob) | ~position.running, step.reward, np.nan)
            position.running = position.running & ~step.done & np.isfinite(returns)
            if number % KEEP_EVERY == 0:
                kept.append(step.obs)
            if not position.running.any() or give_up():
                break
        return Episodes(returns, stacked_over_time(list(kept)), position.running)


def saved_actors(agent: Agent, variables: Any, env: HostEnvironment, envs: int, greedy: bool) -> Actors:
    """The actors of saved policies, outside a run. Their `variables` have one row for each seed."""
    one = first_row(variables)
    return Actors(agent, one, env, envs, 128, lambda function, *_: jax.jit(jax.vmap(function)), greedy)


def with_leading_axis(tree: Any, length: int) -> Any:
    """The shapes of that many such arrays, stacked."""
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct((length, *x.shape), x.dtype), tree)


def stacked_over_time(steps: list[Any]) -> Any:
    """From a list of (seeds, envs, ...) to (seeds, time, envs, ...)."""
    return jax.tree.map(lambda *arrays: np.stack(arrays, axis=1), *steps)


def _as_rollout(obs: Any, memory: Any, decision: Decision, outcome: Any) -> Rollout:
    flags = (outcome.terminated, outcome.truncated)
    return Rollout(
        obs,
        decision.sample,
        decision.log_prob,
        outcome.reward,
        *flags,
        outcome.final_obs,
        memory,
        decision.memory,
        outcome.info,
    )
