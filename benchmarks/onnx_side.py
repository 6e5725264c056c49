"""Plays an exported policy in Gymnasium. Runs in an environment without JAX.

onnx_side.py POLICY.onnx ID EPISODES OUT.npz
"""

import importlib.util
import sys

import gymnasium
import numpy as np
import onnxruntime

assert importlib.util.find_spec("jax") is None
graph, task, episodes, out = sys.argv[1:]
session, env = onnxruntime.InferenceSession(graph), gymnasium.make(task)
seen, actions, returns = [], [], np.zeros(int(episodes))
for episode in range(len(returns)):
    obs, ends = env.reset(seed=episode)[0], ()
    while not any(ends):
        seen.append(np.float32(obs))
        actions.append(session.run(["action"], {"obs": seen[-1][None]})[0][0])
        obs, reward, *ends, _ = env.step(actions[-1])
        returns[episode] += reward
np.savez(out, obs=seen, actions=actions, returns=returns)
