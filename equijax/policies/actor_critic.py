"""The actor-critic network."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any

import distrax
import flax.linen as nn
import jax
import jax.numpy as jnp

from equijax.algebra.representations import Rep
from equijax.algebra.spaces import Discrete, describe_space
from equijax.algebra.symmetrizer import Space
from equijax.algebra.symmetry import Symmetry
from equijax.errors import InputError, require_integer
from equijax.linen.module import Module
from equijax.policies.actions import ActionMap
from equijax.policies.config import Activation, Init, Kind, Mean, NetworkConfig, Std, Trunk
from equijax.policies.heads import CategoricalHead, GaussianHead, ValueHead
from equijax.policies.layers import Tower, plain
from equijax.policies.normalizer import Normalizer
from equijax.policies.transforms import average_over_group, orbit

_FIELD_OF_SETTING = {"network": "kind", "init": "kernel_init"}


class ActorCritic(Module):
    """Maps observations (..., features) to a distrax distribution over actions and a value (...).

    The `equivariant` and `averaged` kinds have an equivariant policy and an invariant value, for all parameters and
    statistics. `NetworkConfig` describes the attributes from `kind` to `squash`.

    Attributes:
        symmetry: May be None for `mlp`, which ignores it.
        action_space: The environment's, as from `env.action_space(params)`.
        kernel_init: The constructor also takes it as `init`.
        obs_ndim: How many trailing axes make one observation. They are flattened.
        obs_classes: If not 0, each observation is instead one index below this, and is made one-hot.
    """

    symmetry: Symmetry | None
    action_space: Any
    kind: Kind = NetworkConfig.network
    hidden: Sequence[int] = NetworkConfig.hidden
    activation: Activation = NetworkConfig.activation
    kernel_init: Init = NetworkConfig.init
    trunk: Trunk = NetworkConfig.trunk
    normalize_obs: bool = NetworkConfig.normalize_obs
    policy_gain: float = NetworkConfig.policy_gain
    mean: Mean = NetworkConfig.mean
    std: Std = NetworkConfig.std
    initial_std: float = NetworkConfig.initial_std
    squash: bool = NetworkConfig.squash
    obs_ndim: int = 1
    obs_classes: int = 0

    def __post_init__(self) -> None:
        # Hashable by content, so that an equal network reuses what was compiled.
        self.action_space = describe_space(self.action_space)
        self.hidden = tuple(self.hidden) if isinstance(self.hidden, Iterable) else self.hidden
        require_integer("obs_ndim", self.obs_ndim, least=0)
        require_integer("obs_classes", self.obs_classes, least=0)
        if self.config.network != "mlp" and not isinstance(self.symmetry, Symmetry):
            raise InputError(
                f"The {self.kind} network needs a Symmetry, got {self.symmetry!r}. "
                'Pass one, as from symmetry_of, or use kind="mlp".'
            )
        # A head that cannot keep the symmetry refuses to be built, and should do so now.
        rep_action = self.symmetry.action if self.symmetry and self.kind != "mlp" else plain(self.action_space.dim)
        self._action_head(rep_action, rep_action, parent=None)
        super().__post_init__()

    @staticmethod
    def from_config(
        config: NetworkConfig, symmetry: Symmetry | None, action_space: Any, **observations: Any
    ) -> "ActorCritic":
        settings = {field: getattr(config, setting) for setting, field in _fields_by_setting().items()}
        return ActorCritic(symmetry, action_space, **observations, **settings)

    @property
    def actions(self) -> ActionMap:
        """From this network's samples to the environment's actions."""
        return ActionMap(self.action_space, self.squash)

    @nn.compact
    def __call__(self, obs: jax.Array) -> tuple[distrax.Distribution, jax.Array]:
        obs = jax.nn.one_hot(obs, self.obs_classes) if self.obs_classes else jnp.asarray(obs, jnp.float32)
        leading = obs.ndim - (1 if self.obs_classes else self.obs_ndim)
        obs = obs.reshape(*obs.shape[:leading], math.prod(obs.shape[leading:]))
        unaware = Symmetry(plain(obs.shape[-1]), plain(self.action_space.dim))
        symmetry = unaware if self.kind == "mlp" or self.symmetry is None else self.symmetry
        symmetry.obs.require_features(obs.shape)
        if self.normalize_obs:
            obs = Normalizer(symmetry.obs if self.kind in ("equivariant", "averaged") else None, name="normalizer")(obs)
        if self.kind != "averaged":
            return self._outputs(symmetry, obs)
        distribution, value = self._outputs(unaware, orbit(symmetry.obs, obs))
        return average_over_group(symmetry.action, distribution), value.mean(axis=0)

    @nn.nowrap
    def _outputs(self, symmetry: Symmetry, obs: jax.Array) -> tuple[distrax.Distribution, jax.Array]:
        names = ("actor", "critic") if self.trunk == "separate" else ("trunk",)
        settings = (symmetry.obs, tuple(self.hidden), self._space, self.activation, self.kernel_init)
        towers = [Tower(*settings, name=name) for name in names]
        features, rep = [tower(obs) for tower in towers], towers[0].reps[-1]
        distribution = self._action_head(rep, symmetry.action, name="actor_head")(features[0])
        return distribution, ValueHead(rep, self._space, self.kernel_init, name="critic_head")(features[-1])

    @nn.nowrap
    def _action_head(self, rep_in: Rep, rep_action: Rep, **placement: Any) -> nn.Module:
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


def _fields_by_setting() -> dict[str, str]:
    return {field.name: _FIELD_OF_SETTING.get(field.name, field.name) for field in dataclasses.fields(NetworkConfig)}
