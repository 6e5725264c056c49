"""Gymnasium environments small enough that the right answer is known. Imports no JAX, so workers start quickly."""

import os
import signal
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces


class Counter(gymnasium.Env):
    """Shows the time, in one array that it reuses, and pays 1 a step. It terminates after `length` steps."""

    observation_space, action_space = spaces.Box(0, np.inf, (1,), np.float64), spaces.Box(-1, 1, (1,))

    def __init__(self, length):
        self.length, self.time = length, np.zeros(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time[0] = 0
        return self.time, {}

    def step(self, action):
        self.time += 1
        return self.time, 1, self.time[0] >= self.length, False, {}


def counter(length=3, limit=100):
    return gymnasium.wrappers.TimeLimit(Counter(length), limit)


class Faulty(Counter):
    """Goes wrong in its third step if it is the first environment of seed `seed`, and notes its process in `folder`."""

    def __init__(self, fault, seed, folder):
        super().__init__(5)
        self.fault, self.folder = fault, folder
        self.unlucky_seed = np.random.SeedSequence([seed, 0, 0]).generate_state(1)[0] >> 1

    def step(self, action):
        Path(self.folder, f"{os.getpid()}.pid").touch()
        assert np.isfinite(action).all()
        obs, reward, *rest = super().step(action)
        if self.np_random_seed == self.unlucky_seed and obs[0] == 3:
            if self.fault == "crash":
                os.kill(os.getpid(), signal.SIGKILL)
            reward = {"poison": np.nan, "none": reward}[self.fault]
        return obs, reward, *rest


def faulty(fault, seed, folder):
    return gymnasium.wrappers.TimeLimit(Faulty(fault, seed, folder), 5)


class Recall(gymnasium.Env):
    """Shows a side once, and pays for choosing it two steps later. Only then are both sides legal."""

    observation_space = spaces.Dict(
        side=spaces.Box(-1, 1, (1,)), time=spaces.Discrete(4), action_mask=spaces.MultiBinary(3)
    )
    action_space = spaces.Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.time = self.np_random.choice([-1, 1]), 0
        return self._observe(), {}

    def step(self, action):
        assert self._observe()["action_mask"][action + 1]
        self.time += 1
        return self._observe(), float(action * self.side), self.time == 3, False, {}

    def _observe(self):
        mask = np.int8([self.time == 2, self.time != 2, self.time == 2])
        return {"side": np.float32([self.side * (self.time == 0)]), "time": self.time, "action_mask": mask}


def normalizing():
    return gymnasium.wrappers.NormalizeObservation(counter())


def vector():
    return gymnasium.make_vec("CartPole-v1", 2)


def pool(limit=5):
    import envpool

    return envpool.make_gymnasium("CartPole-v1", num_envs=3, max_episode_steps=limit)


def stacked_frames():
    frames = gymnasium.wrappers.TransformObservation(counter(), lambda _: np.ones((8, 8)), spaces.Box(0, 1, (8, 8)))
    return gymnasium.wrappers.FrameStackObservation(frames, 4)
