"""From a run's settings to its environment, symmetry, network and trainer."""

from typing import Any, NamedTuple

from equijax.algebra.images import ImageRep
from equijax.algebra.symmetry import Symmetry
from equijax.envs.registry import make_env, observation_classes, observation_shape
from equijax.errors import InputError
from equijax.experiments.checking import declared_symmetry
from equijax.experiments.config import TrainConfig
from equijax.experiments.fleet import CPU_GROUP, Fleet
from equijax.policies.actor_critic import ActorCritic
from equijax.policies.config import PLAIN_KINDS
from equijax.policies.symmetry_losses import augmentation, mirror_loss, symmetry_error
from equijax.ppo.training import PPO, make_ppo


class Experiment(NamedTuple):
    config: TrainConfig
    symmetry: Symmetry | None
    obs_shape: tuple[int, ...]
    network: ActorCritic
    ppo: PPO

    def fleet(self, seeds: int) -> Fleet:
        """Seeds on the local devices. Convolutions fill a core's cache by themselves, and gain nothing from vmap."""
        images = self.symmetry is not None and isinstance(self.symmetry.obs, ImageRep)
        convolves = self.config.network == "cnn" or (images and self.config.network != "mlp")
        return Fleet(seeds, cpu_group=1 if convolves and self.config.convolutions else CPU_GROUP)


def set_up(config: TrainConfig) -> Experiment:
    env, params = make_env(config.env, config.env_params)
    symmetry, space = declared_symmetry(config, env, params), env.action_space(params)
    obs_shape, obs_classes = observation_shape(env, params), observation_classes(env, params)
    uses = {
        f"--network {config.network}": config.network not in PLAIN_KINDS,
        "--augment": config.augment != "off",
        "--mirror-loss": config.mirror_loss > 0,
    }
    if symmetry is None and any(uses.values()):
        flag = next(flag for flag, used in uses.items() if used)
        raise InputError(
            f"{flag} needs a symmetry, and none is known for {config.env}. Declare one with --symmetry FILE.toml, "
            "or train a plain network with --network mlp alone."
        )
    network = ActorCritic.from_config(config, symmetry, space, obs_ndim=len(obs_shape), obs_classes=obs_classes)
    extras: dict[str, Any] = {}
    if symmetry is not None:
        extras["monitors"] = {"symmetry_error": symmetry_error(symmetry, space)}
        if config.augment != "off":
            extras["augment"] = augmentation(symmetry, space, config.augment)
        if config.mirror_loss:
            extras["mirror_loss"] = mirror_loss(symmetry, space)
    return Experiment(config, symmetry, obs_shape, network, make_ppo(env, params, network, config, **extras))
