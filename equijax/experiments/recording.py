"""Playing one episode of a policy for a GIF."""

import contextlib
import itertools
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

from equijax.envs.adapters import AnyEnvironment
from equijax.envs.animation import CannotDraw, Episode, frame_of, gif_of, gif_of_frames, require_opengl
from equijax.envs.environment import Environment
from equijax.envs.host.environment import EnvBatch, HostEnvironment
from equijax.envs.playground_adapter import PlaygroundEnvironment
from equijax.ppo.host.acting import saved_actors
from equijax.ppo.network import Agent
from equijax.ppo.rollout import Collector
from equijax.support.pytrees import first_row
from equijax.support.user_code import describe_exception

_MOST_RECORDED_STEPS = 1000
_MOST_FRAMES = 200
_FRAME_SECONDS = 0.05


def record_gif(env: AnyEnvironment, agent: Agent, variables: Any, greedy: bool) -> bytes | None:
    """The file's content, or None if there is nothing to show. A simulator's frames play in real time."""
    if isinstance(env, HostEnvironment):
        return _on_host(env, agent, variables, greedy)
    if not isinstance(env, PlaygroundEnvironment):
        play = partial(record, Collector(env, agent, greedy), variables, jax.random.key(1))
        return _by_own_drawing(env, play) or gif_of(env, play)
    require_opengl()
    episode = record(Collector(env.for_one_episode(), agent, greedy), variables, jax.random.key(1))
    stride = _stride(env.step_seconds)
    states = [episode.state(step) for step in range(0, len(episode.returns) - 1, stride)[:_MOST_FRAMES]]
    with _drawing():
        return gif_of_frames(env.frames(states), stride * env.step_seconds)


def record(collector: Collector, variables: Any, key: jax.Array) -> Episode:
    """Play one episode, or the start of a very long one. The collector carries the policy's memory through it."""
    position, unroll = jax.jit(collector.reset, static_argnums=1)(key, 1), jax.jit(collector.unroll, static_argnums=3)
    obs, states, rewards = [first_row(position.obs)], [], [0.0]
    for number in range(_MOST_RECORDED_STEPS):
        states.append(position.env_state)
        position, step = unroll(variables, position, jax.random.fold_in(key, number), 1)
        step = jax.device_get(step)
        obs.append(jax.tree.map(lambda x: x[0, 0], step.next_obs))
        rewards.append(step.reward.item())
        if step.done.item():
            break
    return Episode(_stacked(obs), lambda n: first_row(states[n]), np.cumsum(rewards))


def _by_own_drawing(env: Environment, play: Callable[[], Episode]) -> bytes | None:
    """None if the environment has no drawing of its own."""
    first = first_row(jax.jit(env.reset, static_argnums=1)(jax.random.key(1), 1)[1])
    with _drawing():
        if frame_of(env.render(first)) is None:
            return None
    episode = play()
    steps = len(episode.returns) - 1
    with _drawing():
        frames = (frame_of(env.render(episode.state(step))) for step in range(0, steps, -(-steps // _MOST_FRAMES)))
        return gif_of_frames(frames, _FRAME_SECONDS)


def _on_host(env: HostEnvironment, agent: Agent, variables: Any, greedy: bool) -> bytes | None:
    variables = jax.tree.map(lambda x: x[None], variables)
    actors = saved_actors(agent, variables, env, 1, greedy)

    def observations(batch: EnvBatch) -> Iterator[Any]:
        """Each observation that an action follows, while the environment is in that state."""
        position = actors.reset(batch, np.ones((1, 1), bool))
        for step in itertools.chain([None], actors.play(position, variables, jax.random.key(1)[None])):
            if step is not None and step.done.item():
                return
            yield jax.tree.map(lambda x: x[0, 0], position.obs)

    def episode() -> Episode:
        with contextlib.closing(env.open(np.array([1]))) as batch:
            seen = list(itertools.islice(observations(batch), _MOST_RECORDED_STEPS))
        return Episode(_stacked(seen), lambda n: None, np.zeros(len(seen)))

    if (drawn := env.open_drawn(1)) is None:
        return gif_of(env, episode)
    if "mujoco" in sys.modules:
        require_opengl()
    stride = _stride(env.step_seconds)
    with contextlib.closing(drawn), _drawing():
        frames = [drawn.frame() for _ in itertools.islice(observations(drawn), 0, stride * _MOST_FRAMES, stride)]
        return gif_of_frames(frames, stride * env.step_seconds)


def _stride(step_seconds: float) -> int:
    return max(1, round(_FRAME_SECONDS / step_seconds))


def _stacked(observations: list[Any]) -> Any:
    return jax.tree.map(lambda *arrays: np.array(arrays), *observations)


@contextlib.contextmanager
def _drawing() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        remedy = " On Debian or Ubuntu: apt install libegl1 libosmesa6" if "GL" in str(error) else ""
        raise CannotDraw(f"the environment's drawing failed with {describe_exception(error)}.{remedy}") from error
