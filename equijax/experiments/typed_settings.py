"""The settings that `train` takes by keyword, for type checkers and editors. A test keeps them like `TrainConfig`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from equijax.experiments.config import Augment
from equijax.policies.config import ActivationName, DType, Mean, PaddingName, Pooling, Std, Trunk
from equijax.ppo.config import Algorithm, Schedule
from equijax.support.names import InitName


class Settings(TypedDict, total=False):
    """`equijax train --help` describes each."""

    env_params: Sequence[str] | Mapping[str, object]
    state_map: str
    approximate: bool
    augment: Augment
    seeds: int
    seed: int
    init_from: str | Path
    tensorboard: bool
    checkpoint_seconds: float
    chunk_seeds: int
    devices_per_seed: int

    hidden: Sequence[int]
    activation: ActivationName
    init: InitName
    trunk: Trunk
    dtype: DType
    normalize_obs: bool
    ignore_obs: Sequence[str]
    policy_gain: float
    mean: Mean
    std: Std
    initial_std: float
    squash: bool
    kernels: Sequence[int] | None
    strides: Sequence[int]
    padding: PaddingName
    pool: Pooling
    memory: int
    actor_obs: Sequence[str]
    critic_obs: Sequence[str]

    algorithm: Algorithm
    steps: int
    num_envs: int
    rollout_steps: int
    epochs: int
    minibatches: int
    lr: float
    critic_lr_scale: float
    schedule: Schedule
    gamma: float
    gae_lambda: float
    clip: float
    value_coef: float
    entropy_coef: float
    mirror_loss: float
    free_penalty: float
    max_grad_norm: float
    adam_eps: float
    normalize_advantages: bool
    recompute_advantages: bool
    normalize_rewards: bool
    eval_every: int
    early_evaluations: int
    eval_episodes: int
    final_eval_episodes: int
    eval_share: float | None
