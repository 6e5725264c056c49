"""Stable-Baselines3's side of a comparison. Runs in the peer's environment, and prints its steps per second.

sb3_side.py dummy|subprocess JSON
"""

import json
import sys
import time

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize

if __name__ == "__main__":
    kind, work = sys.argv[1], json.loads(sys.argv[2])
    torch.set_num_threads(1)  # faster than its default on networks this small
    vector_class = {"dummy": DummyVecEnv, "subprocess": SubprocVecEnv}[kind]
    envs = VecNormalize(make_vec_env(work["env"], work["num_envs"], seed=0, vec_env_cls=vector_class))
    model = PPO(
        "MlpPolicy",
        envs,
        n_steps=work["rollout_steps"],
        n_epochs=work["epochs"],
        batch_size=work["num_envs"] * work["rollout_steps"] // work["minibatches"],
        # The same first deviation as ours, since wilder actions end episodes sooner and touch the ground less.
        policy_kwargs={"net_arch": work["hidden"], "log_std_init": -0.693},
        seed=0,
        device="cpu",
    )
    started = time.perf_counter()
    model.learn(work["steps"])
    print(model.num_timesteps / (time.perf_counter() - started))
    envs.close()
