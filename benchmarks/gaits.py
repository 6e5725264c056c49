"""What trained robots do: how Walker2d moves its legs, and how well Go1 follows its commands."""

import contextlib
from collections.abc import Callable

import jax
import numpy as np

import equijax as ej

Act = Callable[[object, jax.Array], np.ndarray]
_STEPS = 1000


def sampling(policy: ej.Policy) -> Act:
    act = jax.jit(ej.Policy.act)
    return lambda obs, key: np.asarray(act(policy, obs, key)[0])


def episodes(task: str, act: Act, count: int, key: str | None = None) -> list[np.ndarray]:
    """The observations of whole episodes from fresh resets, each (steps, features)."""
    rows, seen, lengths = np.arange(count), [], np.full(count, _STEPS)
    with contextlib.closing(ej.make_env(task)[0].open(rows + 10**6)) as batch:
        obs = batch.reset(rows)
        for step, random in enumerate(jax.random.split(jax.random.key(0), _STEPS)):
            seen.append(obs[key] if key else obs)
            stepped = batch.step(rows, act(obs, random))
            obs, lengths = stepped.obs, np.where(stepped.terminated, np.minimum(lengths, step + 1), lengths)
    return [own[:length] for own, length in zip(np.stack(seen, axis=1), lengths, strict=True)]


def walker_gait(task: str, act: Act) -> dict[str, float]:
    """Legs that hop together have a correlation near 1, and legs that alternate a negative one."""
    played = episodes(task, act, 4)
    legs = [(own[:, 11:14].ravel(), own[:, 14:17].ravel()) for own in played]
    return {
        "steps": np.mean([len(own) for own in played]),
        "speed, m/s": np.concatenate(played)[:, 8].mean(),
        "correlation of the legs' velocities": np.mean([np.corrcoef(*pair)[0, 1] for pair in legs]),
        "mean difference of the legs' angles, rad": np.mean(
            [np.abs((own[:, 2:5] - own[:, 5:8]).mean(axis=0)).mean() for own in played]
        ),
    }


def tracking_errors(task: str, act: Act) -> dict[str, float]:
    """Mean distances from the command, by the readings without noise. Turns are commands beyond 0.2 rad/s."""
    obs = np.concatenate(episodes(task, act, 32, "privileged_state"))
    command, velocity, turning = obs[:, 45:48], obs[:, 57:59], obs[:, 50]
    in_turning = np.abs(turning - command[:, 2])
    return {
        "speed, m/s": np.linalg.norm(velocity - command[:, :2], axis=1).mean(),
        "turning, rad/s": in_turning.mean(),
        "left turns": in_turning[command[:, 2] > 0.2].mean(),
        "right turns": in_turning[command[:, 2] < -0.2].mean(),
    }
