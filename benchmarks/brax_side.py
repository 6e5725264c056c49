"""Brax's side of a comparison. Runs in the peer's environment, and prints its seconds to compile and steps per second.

brax_side.py DEVICES JSON

Brax compiles within its first epoch, so training has three equal epochs. The last two give the speed, and all other
time in `train` but that of evaluating is compilation.
"""

import json
import sys
import time
from functools import partial

import jax

jax.config.update("jax_num_cpu_devices", int(sys.argv[1]))

from brax.training.agents.ppo import networks, train  # noqa: E402  (the imports start the backend)
from mujoco_playground import registry, wrapper  # noqa: E402

work, reports = json.loads(sys.argv[2]), []
env = registry.load(work["env"], config_overrides={"impl": "jax"})
started = time.perf_counter()
train.train(
    env,
    num_timesteps=work["steps"],
    wrap_env_fn=wrapper.wrap_for_brax_training,
    episode_length=1000,
    num_envs=work["num_envs"],
    unroll_length=work["rollout_steps"],
    num_minibatches=work["minibatches"],
    batch_size=work["num_envs"] // work["minibatches"],
    num_updates_per_batch=work["epochs"],
    normalize_observations=True,
    max_grad_norm=0.5,
    learning_rate=1e-3,
    discounting=0.99,
    network_factory=partial(
        networks.make_ppo_networks,
        policy_hidden_layer_sizes=work["hidden"],
        value_hidden_layer_sizes=work["hidden"],
        activation=jax.nn.tanh,
    ),
    num_evals=4,
    num_eval_envs=work["eval_episodes"],
    progress_fn=lambda step, metrics: reports.append(metrics),
)
total = time.perf_counter() - started
speed = 2 / sum(1 / float(report["training/sps"]) for report in reports[-2:])
evaluating = len(reports) * min(float(report["eval/epoch_eval_time"]) for report in reports)
print(total - work["steps"] / speed - evaluating, speed)
