"""The actor-critic network."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any

import distrax
import flax.linen as nn
import jax
import jax.numpy as jnp

from equijax.algebra.groups import cyclic
from equijax.algebra.representations import trivial
from equijax.algebra.symmetry import Symmetry
from equijax.errors import InputError, require_integer
from equijax.linen.module import Module
from equijax.policies.actions import describe_space
from equijax.policies.config import Activation, Init, Kind, NetworkConfig, Trunk
from equijax.policies.normalizer import Normalizer
from equijax.policies.towers import Head, Tower

_FIELD_OF_SETTING = {"network": "kind", "init": "kernel_init"}


class ActorCritic(Module):
    """Maps observations (..., features) to a distrax distribution over actions and a value (...).

    With `kind="equivariant"` the policy is equivariant and the value invariant, for all parameters and
    statistics. `NetworkConfig` describes the attributes from `kind` to `policy_gain`.

    Attributes:
        symmetry: May be None for `mlp`, which ignores it.
        action_space: The environment's, as from `env.action_space(params)`.
        kernel_init: The constructor also takes it as `init`.
        obs_ndim: How many trailing axes make one observation. They are flattened.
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
    obs_ndim: int = 1

    def __post_init__(self) -> None:
        # Hashable by content, so that an equal network reuses what was compiled.
        self.action_space = describe_space(self.action_space)
        self.hidden = tuple(self.hidden) if isinstance(self.hidden, Iterable) else self.hidden
        require_integer("obs_ndim", self.obs_ndim, least=0)
        if self.config.network != "mlp":
            if not isinstance(self.symmetry, Symmetry):
                raise InputError(
                    f"The {self.kind} network needs a Symmetry, got {self.symmetry!r}. "
                    'Pass one, as from symmetry_of, or use kind="mlp".'
                )
            self.action_space.require_preserved_by(self.symmetry.action)
        super().__post_init__()

    @staticmethod
    def from_config(
        config: NetworkConfig, symmetry: Symmetry | None, action_space: Any, obs_ndim: int
    ) -> "ActorCritic":
        settings = {field: getattr(config, setting) for setting, field in _fields_by_setting().items()}
        return ActorCritic(symmetry, action_space, obs_ndim=obs_ndim, **settings)

    @nn.compact
    def __call__(self, obs: jax.Array) -> tuple[distrax.Distribution, jax.Array]:
        obs = jnp.asarray(obs, jnp.float32)
        leading = obs.ndim - self.obs_ndim
        obs = obs.reshape(*obs.shape[:leading], math.prod(obs.shape[leading:]))
        symmetry = None if self.kind == "mlp" else self.symmetry
        if symmetry is None:
            unit = trivial(cyclic(1))
            symmetry = Symmetry(obs.shape[-1] * unit, self.action_space.dim * unit)
        symmetry.obs.require_features(obs.shape)
        if self.normalize_obs:
            obs = Normalizer(symmetry.obs if self.kind == "equivariant" else None, name="normalizer")(obs)

        policy = (Head("logits", symmetry.action, self.policy_gain),)
        value = (Head("value", trivial(symmetry.group)),)
        towers = {"actor": policy, "critic": value} if self.trunk == "separate" else {"trunk": policy + value}
        space = None if self.kind == "mlp" else self.kind
        outputs: dict[str, jax.Array] = {}
        for name, heads in towers.items():
            outputs |= Tower(symmetry.obs, heads, space, self.config, name=name)(obs)
        return distrax.Categorical(logits=outputs["logits"]), outputs["value"][..., 0]

    @property
    def config(self) -> NetworkConfig:
        return NetworkConfig(**{setting: getattr(self, field) for setting, field in _fields_by_setting().items()})


def _fields_by_setting() -> dict[str, str]:
    return {field.name: _FIELD_OF_SETTING.get(field.name, field.name) for field in dataclasses.fields(NetworkConfig)}
