"""From a run's settings to its environment, network and trainer."""

from typing import NamedTuple

import jax

from equijax.algebra.symmetry import Symmetry
from equijax.envs.registry import make_env
from equijax.envs.symmetries import KNOWN, symmetry_of
from equijax.errors import InputError
from equijax.experiments.config import TrainConfig
from equijax.policies.actor_critic import ActorCritic
from equijax.ppo.training import PPO, make_ppo


class Experiment(NamedTuple):
    config: TrainConfig
    symmetry: Symmetry | None
    obs_shape: tuple[int, ...]
    network: ActorCritic
    ppo: PPO


def set_up(config: TrainConfig) -> Experiment:
    env, env_params = make_env(config.env)
    symmetry = symmetry_of(config.env) if config.env in KNOWN else None
    if symmetry is None and config.network != "mlp":
        raise InputError(f"No symmetry is known for {config.env}. Train a plain network with --network mlp.")
    obs_shape = jax.eval_shape(lambda: env.reset(jax.random.key(0), env_params))[0].shape
    network = ActorCritic.from_config(config, symmetry, env.action_space(env_params), len(obs_shape))
    return Experiment(config, symmetry, obs_shape, network, make_ppo(env, env_params, network, config))
