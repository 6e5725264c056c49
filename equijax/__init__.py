"""Symmetry in reinforcement learning: MDP homomorphic networks in JAX and Flax.

Names load on first use, so importing the package starts no JAX backend.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from equijax import functional, linen, nnx, testing
    from equijax.algebra.basis import bias_basis, weight_basis
    from equijax.algebra.groups import Group, cyclic, dihedral, symmetric
    from equijax.algebra.images import ImageRep
    from equijax.algebra.representations import Rep, cosets, regular, trivial
    from equijax.algebra.symmetrizer import symmetrize
    from equijax.algebra.symmetry import Symmetry
    from equijax.envs.environment import Environment, Outcome
    from equijax.envs.predator_prey import PredatorPrey
    from equijax.envs.registry import make_env
    from equijax.errors import InputError, RunError
    from equijax.experiments.training import resume, train
    from equijax.export.files import export_weights
    from equijax.export.networks import plain_params
    from equijax.pictures import plot_basis, plot_sharing
    from equijax.policies.actor_critic import ActorCritic
    from equijax.policies.heads import CategoricalHead, GaussianHead
    from equijax.policies.symmetry_losses import augmentation, mirror_loss, symmetry_error
    from equijax.ppo.config import PPOConfig
    from equijax.ppo.policy import Policy
    from equijax.ppo.training import make_ppo
    from equijax.runner.loop import run_seeds
    from equijax.runs.loading import load_policy
    from equijax.symmetry.checker.check import check_symmetry
    from equijax.symmetry.known import state_map_of, symmetry_of
    from equijax.symmetry.symmetry_file import read_symmetry

_SUBMODULES = ["functional", "linen", "nnx", "testing"]
_NAMES = {
    "algebra.basis": ["bias_basis", "weight_basis"],
    "algebra.groups": ["Group", "cyclic", "dihedral", "symmetric"],
    "algebra.images": ["ImageRep"],
    "algebra.representations": ["Rep", "cosets", "regular", "trivial"],
    "algebra.symmetrizer": ["symmetrize"],
    "algebra.symmetry": ["Symmetry"],
    "symmetry.checker.check": ["check_symmetry"],
    "envs.environment": ["Environment", "Outcome"],
    "envs.predator_prey": ["PredatorPrey"],
    "envs.registry": ["make_env"],
    "symmetry.known": ["state_map_of", "symmetry_of"],
    "symmetry.symmetry_file": ["read_symmetry"],
    "errors": ["InputError", "RunError"],
    "runs.loading": ["load_policy"],
    "runner.loop": ["run_seeds"],
    "experiments.training": ["resume", "train"],
    "export.files": ["export_weights"],
    "export.networks": ["plain_params"],
    "pictures": ["plot_basis", "plot_sharing"],
    "policies.actor_critic": ["ActorCritic"],
    "policies.heads": ["CategoricalHead", "GaussianHead"],
    "policies.symmetry_losses": ["augmentation", "mirror_loss", "symmetry_error"],
    "ppo.config": ["PPOConfig"],
    "ppo.policy": ["Policy"],
    "ppo.training": ["make_ppo"],
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names}
__all__ = [*_SUBMODULES, *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"equijax.{name}")
    if name in _HOMES:
        return getattr(import_module(f"equijax.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'equijax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
