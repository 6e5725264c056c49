"""Stable-Baselines3's PPO with RL Zoo's settings. Runs in the peer's environment, and prints its seconds and return.

sb3_zoo_side.py ID STEPS

The seconds are those of training alone. The return is the mean of 16 episodes with sampled actions, as ours is.
"""

import sys
import time

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

# From hyperparams/ppo.yml of https://github.com/DLR-RM/rl-baselines3-zoo, which leaves Ant at the defaults.
ZOO = {
    "Ant-v5": {},
    "Walker2d-v5": {
        "batch_size": 32,
        "n_steps": 512,
        "n_epochs": 20,
        "learning_rate": 5.05041e-05,
        "ent_coef": 0.000585045,
        "clip_range": 0.1,
        "max_grad_norm": 1,
        "vf_coef": 0.871923,
    },
}

task, steps = sys.argv[1], int(sys.argv[2])
torch.set_num_threads(1)  # faster than its default on networks this small
env = VecNormalize(make_vec_env(task, 1, seed=0))
model, started = PPO("MlpPolicy", env, seed=0, device="cpu", **ZOO[task]), time.perf_counter()
model.learn(steps)
seconds, env.training = time.perf_counter() - started, False
print(seconds, evaluate_policy(model, env, 16, deterministic=False)[0])
