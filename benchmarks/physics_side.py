"""The steps per second of a Gymnasium task alone, in one independent loop for each core, on a fresh policy's actions.

physics_side.py ID STEPS
"""

import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import gymnasium
import numpy as np


def steps_per_second(task: str, steps: int, seed: int) -> float:
    env = gymnasium.make(task, disable_env_checker=True)
    env.reset(seed=seed)
    actions = np.random.default_rng(seed).normal(0, 0.5, (steps, *env.action_space.shape)).clip(-1, 1)
    started = time.perf_counter()
    for action in actions.astype(np.float32):
        if any(env.step(action)[2:4]):
            env.reset()
    return steps / (time.perf_counter() - started)


if __name__ == "__main__":
    cores = os.cpu_count()
    with ProcessPoolExecutor(cores) as pool:
        print(sum(pool.map(steps_per_second, [sys.argv[1]] * cores, [int(sys.argv[2])] * cores, range(cores))))
