"""From a run's settings to its environment, symmetry, network and trainer."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np

from equijax.algebra.images import ImageRep
from equijax.algebra.symmetry import Symmetry
from equijax.envs.adapters import as_environment
from equijax.envs.host.environment import HostEnvironment, has_channels_first
from equijax.envs.observations import observation_spec
from equijax.envs.registry import make_env
from equijax.errors import InputError
from equijax.experiments.checking import declared_symmetry
from equijax.experiments.config import EnvConfig, TrainConfig
from equijax.policies.actor_critic import ActorCritic
from equijax.policies.config import PLAIN_KINDS
from equijax.policies.symmetry_losses import augmentation, mirror_loss, symmetry_error
from equijax.ppo.training import PPO, make_ppo
from equijax.runner.placement import Sharding, choose_sharding
from equijax.runner.programs import require_host_memory
from equijax.runner.sharding import CPU_GROUP
from equijax.runner.trainer import HostTrainer
from equijax.runs.checkpoints import state_shapes
from equijax.runs.env_record import record_of_env
from equijax.runs.network_record import build_network, record_of_network
from equijax.runs.warm_start import inheritance
from equijax.spaces import by_key, describe_space
from equijax.support.pytrees import bytes_of
from equijax.support.user_code import describe_exception


class Experiment(NamedTuple):
    """All that a run's settings describe, built once."""

    config: TrainConfig
    symmetry: Symmetry | None
    env_record: dict[str, Any]
    """The environment's parameters and spaces, as the run folder keeps them."""
    network_record: dict[str, Any]
    """What the run folder keeps, so that the network can be built again without its environment."""
    network: nn.Module
    ppo: PPO

    @property
    def title(self) -> str:
        return f"{self.config.env}, {self.config.network}"

    def inheritance(self, seeds: np.ndarray) -> Callable[[Any], Any] | None:
        """With `init_from`, what turns fresh states into those to start from. A parent that does not fit is refused."""
        if not self.config.init_from:
            return None
        return inheritance(Path(self.config.init_from), seeds, self.network_record, state_shapes(self.ppo))

    def sharding(self, seeds: int) -> Sharding:
        """How the seeds share the devices. Convolutions fill a core's cache, and so gain nothing from vmap."""
        config, reps = self.config, by_key(self.symmetry.obs).values() if self.symmetry else ()
        images = any(isinstance(rep, ImageRep) for rep in reps)
        convolves = config.network == "cnn" or (images and config.network != "mlp")
        cpu_group = 1 if convolves and config.convolutions else CPU_GROUP
        return choose_sharding(self.ppo, seeds, config.chunk_seeds, config.devices_per_seed, cpu_group)


def environment_of(config: EnvConfig) -> Any:
    """The environment that the settings name, with their overrides of its parameters."""
    return as_environment(*make_env(config.env, config.env_params))


def set_up(config: TrainConfig) -> Experiment:
    """Build the environment, the symmetry, the network and the trainer. Nothing is compiled yet."""
    if jax.config.values["jax_enable_x64"]:
        raise InputError("equijax trains in 32 bits, but JAX is in 64-bit mode. Unset JAX_ENABLE_X64 for this run.")
    env = environment_of(config)
    symmetry, space = declared_symmetry(config, env), describe_space(env.action_space)
    uses = {
        f"--network {config.network}": config.network not in PLAIN_KINDS and not config.has_factory,
        "--augment": config.augment != "off",
        "--mirror-loss": config.mirror_loss > 0,
    }
    if symmetry is None and any(uses.values()):
        flag = next(flag for flag, used in uses.items() if used)
        raise InputError(
            f"{flag} needs a symmetry, and none is known for {config.env}. Find one with --symmetry auto, declare one "
            "with --symmetry FILE.toml, or train a plain network with --network mlp alone, or cnn for images."
        )
    spec = observation_spec(env)
    if config.network == "cnn" and isinstance(env, HostEnvironment):
        _require_channels_last(spec.shape)
    network = build_network(config, symmetry, space, *spec)
    extras: dict[str, Any] = {}
    if symmetry is not None:
        extras["monitors"] = {"symmetry_error": symmetry_error(symmetry, space)}
        if config.augment != "off":
            extras["augment"] = augmentation(symmetry, space, config.augment)
        if config.mirror_loss:
            extras["mirror_loss"] = mirror_loss(symmetry, space)
    ppo = make_ppo(env, None, network, config, **extras)
    if isinstance(network, ActorCritic):  # refuses keys and shapes that do not fit, before the check
        network.reps_of_inputs(by_key(spec.shape))
    if config.has_factory:
        _try_one_update(config.network, ppo)
    network_record = record_of_network(config, symmetry, space, *spec)
    return Experiment(config, symmetry, record_of_env(env, spec), network_record, network, ppo)


def _require_channels_last(shapes: Any) -> None:
    for shape in filter(has_channels_first, by_key(shapes).values()):
        raise InputError(
            f"An observation of shape {shape} seems to have its channels or frames first, and convolutions take "
            "(rows, columns, channels). Move that axis to the end, as with gymnasium.wrappers.TransformObservation."
        )


def _try_one_update(name: str, ppo: PPO) -> None:
    """Trace a user's network, so that a fault in it is named without a traceback."""
    try:
        state = jax.eval_shape(lambda: ppo.init(jax.random.key(0)))
        require_host_memory(bytes_of(state))
        if isinstance(ppo, HostTrainer):
            ppo.on_host(state, 1, {}, jax.eval_shape)
        else:
            jax.eval_shape(ppo.step, state)
            jax.eval_shape(ppo.evaluate, state)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"Training {name} failed with {describe_exception(error)}. "
            "It must map a batch of observations to a distrax distribution and a value."
        ) from error
