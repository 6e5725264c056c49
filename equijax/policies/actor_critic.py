"""The actor-critic network."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any, Self, get_args

import distrax
import flax.linen as nn
import jax
import jax.numpy as jnp

from equijax.actions import ActionMap
from equijax.algebra.images import ImageRep, channels_of
from equijax.algebra.representations import Rep, plain
from equijax.algebra.symmetrizer import Space
from equijax.algebra.symmetry import Symmetry
from equijax.errors import InputError, require_choice, require_integer
from equijax.functional.layer import hashable
from equijax.linen.module import Module
from equijax.policies.config import (
    PLAIN_KINDS,
    ActivationName,
    Kind,
    Mean,
    NetworkConfig,
    PaddingName,
    Pooling,
    Std,
    Trunk,
)
from equijax.policies.heads import CategoricalHead, GaussianHead, ValueHead
from equijax.policies.normalizer import Normalizer
from equijax.policies.towers import Tower, convolutions
from equijax.policies.transforms import average_over_group, orbit
from equijax.spaces import Discrete, describe_space
from equijax.support.names import InitName

_FIELD_OF_SETTING = {"network": "kind", "init": "kernel_init"}


class ActorCritic(Module):
    """Maps observations, vectors or images, to a distrax distribution over actions and a value (...).

    The `equivariant` and `averaged` kinds have an equivariant policy and an invariant value, for all parameters and
    statistics. `NetworkConfig` describes the attributes from `kind` to `squash`, and from `kernels` on.

    Attributes:
        symmetry: May be None for `mlp` and `cnn`. With an `ImageRep`, every kind but `mlp` is convolutional.
        action_space: The environment's, as from `env.action_space(params)`.
        kernel_init: The constructor also takes it as `init`.
        obs_ndim: How many trailing axes make one observation. By default an `ImageRep` decides; without one it is
            3 for `cnn`, which needs 2 for images without a channel axis, and otherwise 1.
            Unless the network is convolutional, they are flattened.
        obs_classes: If not 0, each observation is instead one index below this, and is made one-hot.
    """

    symmetry: Symmetry | None
    action_space: Any
    kind: Kind = "equivariant"
    hidden: Sequence[int] = NetworkConfig.hidden
    activation: ActivationName = NetworkConfig.activation
    kernel_init: InitName = NetworkConfig.init
    trunk: Trunk = NetworkConfig.trunk
    normalize_obs: bool = NetworkConfig.normalize_obs
    policy_gain: float = NetworkConfig.policy_gain
    mean: Mean = NetworkConfig.mean
    std: Std = NetworkConfig.std
    initial_std: float = NetworkConfig.initial_std
    squash: bool = NetworkConfig.squash
    obs_ndim: int | None = None
    obs_classes: int = 0
    kernels: Sequence[int] | None = NetworkConfig.kernels
    strides: Sequence[int] = NetworkConfig.strides
    padding: PaddingName = NetworkConfig.padding
    pool: Pooling = NetworkConfig.pool

    def __post_init__(self) -> None:
        # Hashable by content, so that an equal network reuses what was compiled.
        self.action_space = describe_space(self.action_space)
        require_choice("kind", self.kind, get_args(Kind))
        self.hidden = tuple(self.hidden) if isinstance(self.hidden, Iterable) else self.hidden
        self.kernels, self.strides = hashable((self.kernels, self.strides))
        self.padding = self.padding.lower() if isinstance(self.padding, str) else self.padding  # type: ignore[assignment]
        require_integer("obs_ndim", 0 if self.obs_ndim is None else self.obs_ndim, least=0)
        require_integer("obs_classes", self.obs_classes, least=0)
        if self.config.network not in PLAIN_KINDS and not isinstance(self.symmetry, Symmetry):
            raise InputError(
                f"The {self.kind} network needs a Symmetry, got {self.symmetry!r}. "
                'Pass one, as from symmetry_of, or use kind="mlp".'
            )
        # A head that cannot keep the symmetry refuses to be built, and should do so now.
        symmetry = None if self.kind in PLAIN_KINDS else self.symmetry
        rep_action = symmetry.action if symmetry else plain(self.action_space.dim)
        self.action_head(rep_action, rep_action, parent=None)
        if symmetry and isinstance(symmetry.obs, ImageRep):
            image = _unaware(symmetry.obs) if self.kind == "averaged" else symmetry.obs
            convolutions(image, self.config, self._space)
        elif symmetry and self.kernels:
            raise InputError(
                "kernels needs a symmetry of images: an ImageRep, or obs_plane in a symmetry file. This one acts on "
                "the flattened observation. Declare how it moves the pixels, or give no kernels."
            )
        super().__post_init__()

    @classmethod
    def from_config(cls, config: NetworkConfig, symmetry: Symmetry | None, action_space: Any, **others: Any) -> Self:
        settings = {field: getattr(config, setting) for setting, field in _fields_by_setting().items()}
        return cls(symmetry, action_space, **others, **settings)

    @property
    def actions(self) -> ActionMap:
        """From this network's samples to the environment's actions."""
        return ActionMap(self.action_space, self.squash)

    @nn.compact
    def __call__(self, obs: jax.Array) -> tuple[distrax.Distribution, jax.Array]:
        obs = jnp.asarray(jax.nn.one_hot(obs, self.obs_classes) if self.obs_classes else obs, jnp.float32)
        leading = obs.shape[: obs.ndim - self._ndim_of_one(obs.shape)]
        rep = self.rep_of_input(obs.shape[len(leading) :])
        obs = obs.reshape(*leading, *(rep.shape if isinstance(rep, ImageRep) else ()), channels_of(rep).dim)
        if self.normalize_obs:
            obs = Normalizer(self.kept_by_normalizer(rep), name="normalizer")(obs)
        if self.symmetry is None or self.kind in PLAIN_KINDS:
            return self._outputs(rep, plain(self.action_space.dim), obs)
        if self.kind != "averaged":
            return self._outputs(rep, self.symmetry.action, obs)
        distribution, value = self._outputs(_unaware(rep), plain(self.action_space.dim), orbit(rep, obs))
        return average_over_group(self.symmetry.action, distribution), value.mean(axis=0)

    @nn.nowrap
    def rep_of_input(self, shape: tuple[int, ...]) -> Rep | ImageRep:
        """How the network's group acts on one observation of this shape, as an image or as flat features."""
        if self.kind == "cnn":
            if len(shape) not in (2, 3):
                raise InputError(
                    "The cnn network needs images, (rows, columns) or (rows, columns, channels), but an "
                    f"observation has shape {shape}. Use the mlp network."
                )
            return ImageRep(plain(2), plain(math.prod(shape[2:])), (shape[0], shape[1]))
        if self.symmetry is None or self.kind == "mlp":
            return plain(math.prod(shape))
        if isinstance(self.symmetry.obs, Rep):
            self.symmetry.obs.require_features((math.prod(shape),))
        return self.symmetry.obs

    @nn.nowrap
    def kept_by_normalizer(self, rep: Rep | ImageRep) -> Rep | None:
        """The symmetry of the last axis, if the normaliser must keep it. All pixels share a channel's statistics."""
        return channels_of(rep) if self.kind in ("equivariant", "averaged") else None

    @nn.nowrap
    def _ndim_of_one(self, shape: tuple[int, ...]) -> int:
        declared, ndim = self.symmetry and self.symmetry.obs, 1 if self.obs_classes else self.obs_ndim
        if isinstance(declared, ImageRep) and (ndim is None or self.kind != "mlp"):
            return len(shape) - len(declared.leading_shape(shape))
        return min(len(shape), (3 if self.kind == "cnn" else 1) if ndim is None else ndim)

    @nn.nowrap
    def _outputs(self, rep_obs: Rep | ImageRep, rep_action: Rep, obs: jax.Array) -> tuple[Any, jax.Array]:
        names = ("actor", "critic") if self.trunk == "separate" else ("trunk",)
        towers = [Tower(rep_obs, self.config, self._space, name=name)(obs) for name in names]
        (for_actor, rep), (for_critic, _) = towers[0], towers[-1]
        distribution = self.action_head(rep, rep_action, name="actor_head")(for_actor)
        return distribution, ValueHead(rep, self._space, self.kernel_init, name="critic_head")(for_critic)

    @nn.nowrap
    def action_head(self, rep_in: Rep, rep_action: Rep, **placement: Any) -> Any:
        options = {"space": self._space, "kernel_init": self.kernel_init, "gain": self.policy_gain, **placement}
        if isinstance(self.action_space, Discrete):
            return CategoricalHead(self.action_space, rep_in, rep_action, **options)
        options |= {name: getattr(self, name) for name in ("mean", "std", "initial_std", "squash")}
        return GaussianHead(self.action_space, rep_in, rep_action, **options)

    @property
    def _space(self) -> Space:
        return self.kind if self.kind == "nullspace" or self.kind == "random" else "equivariant"

    @property
    def config(self) -> NetworkConfig:
        return NetworkConfig(**{setting: getattr(self, field) for setting, field in _fields_by_setting().items()})


def _unaware(rep: Rep | ImageRep) -> Any:
    """The same features or images, with no symmetry."""
    return ImageRep(plain(2), plain(rep.channels.dim), rep.shape) if isinstance(rep, ImageRep) else plain(rep.dim)


def _fields_by_setting() -> dict[str, str]:
    return {field.name: _FIELD_OF_SETTING.get(field.name, field.name) for field in dataclasses.fields(NetworkConfig)}
