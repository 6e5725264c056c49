"""The actor-critic network."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import traverse_util

from equijax.actions import ActionMap, per_axis
from equijax.algebra.dicts import DictRep
from equijax.algebra.images import ImageRep, channels_of
from equijax.algebra.representations import Rep, plain
from equijax.algebra.symmetry import Symmetry
from equijax.errors import InputError, require_choice, require_integer
from equijax.functional.layer import hashable
from equijax.linen.module import Module
from equijax.policies.config import (
    ARCHITECTURES,
    ActivationName,
    Architecture,
    DType,
    Kind,
    Mean,
    NetworkConfig,
    PaddingName,
    Pooling,
    Std,
    Trunk,
)
from equijax.policies.heads import CategoricalHead, GaussianHead, ValueHead
from equijax.policies.ignoring import used_features
from equijax.policies.linear import FREE
from equijax.policies.normalizer import Normalizer
from equijax.policies.towers import Input, Tower, convolutions, named
from equijax.policies.transforms import average_over_group, orbit
from equijax.spaces import ACTION_MASK, PRIVILEGED_STATE, Box, by_key, describe_space
from equijax.support.names import InitName

_FIELD_OF_SETTING = {field.name: field.name for field in dataclasses.fields(NetworkConfig)}
_FIELD_OF_SETTING |= {"network": "kind", "init": "kernel_init"}


class ActorCritic(Module):
    """A policy and a value, from vectors, images or a dict of them.

    The `equivariant` and `averaged` kinds have an equivariant policy and an invariant value, for all parameters and
    statistics. Calling it on observations with leading axes (...) gives a distrax distribution and a value (...).
    With `memory`, it maps `(obs, memory)` to `(distribution, value, memory)`, starting from `initial_memory(...)`.
    A `relaxed` network adds a free part to each dense layer of an equivariant one. It starts at 0, and is penalised.
    If a dict has the key `action_mask`, actions that it marks as false have probability 0.

    Attributes:
        symmetry: May be None for `mlp` and `cnn`. Every kind but `mlp` convolves what it declares as an `ImageRep`.
        action_space: The environment's, as from `env.action_space(params)`.
        kind: `equivariant`, `relaxed`, `averaged`, `mlp`, `cnn`, or the ablations `nullspace` and `random`.
        hidden: For each layer, channels of the regular representation, or units for `mlp`, `cnn` and `averaged`.
        activation: What follows each hidden layer.
        kernel_init: `xavier` or `he`. The constructor also takes it as `init`.
        trunk: Whether the policy and the value have `separate` hidden layers, or `shared` ones.
        normalize_obs: Whether to standardise observations by running statistics.
        policy_gain: Multiplies the first weights of the policy's head.
        mean, std, initial_std, squash: For a Box of actions, as in `GaussianHead`.
        obs_ndim: How many trailing axes make one observation, or a dict of such numbers. By default an `ImageRep`
            decides. Without one it is 1, or 3 for a `cnn` on one array.
        obs_classes: If not 0, each observation is one index below this, and is made one-hot. Or a dict of such.
        kernels, strides, padding, pool: The convolutions on images, which take the first widths of `hidden`.
        memory: The width of a GRU before the dense layers, counted like `hidden`. 0 is a policy without memory.
        actor_obs: The keys of a dict that the actor sees. By default all but `privileged_state`.
        critic_obs: The keys that the critic sees. By default all.
        ignore_obs: Features of a vector that both get as zeros, as in `["5", "27:105"]`.
        dtype: `float32`, or `bfloat16` for the hidden layers. Parameters, memory and outputs stay in float32.

    Example:
        >>> import equijax as ej
        >>> from gymnax.environments.spaces import Discrete
        >>> network = ActorCritic(ej.symmetry_of("CartPole-v1"), Discrete(2), hidden=(8,))
        >>> obs = jnp.ones((5, 4))
        >>> (distribution, value), variables = jax.jit(network.init_with_output)(jax.random.key(0), obs)
        >>> distribution.probs.shape, value.shape
        ((5, 2), (5,))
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
    obs_ndim: int | Mapping[str, int] | None = None
    obs_classes: int | Mapping[str, int] = 0
    kernels: Sequence[int] | None = NetworkConfig.kernels
    strides: Sequence[int] = NetworkConfig.strides
    padding: PaddingName = NetworkConfig.padding
    pool: Pooling = NetworkConfig.pool
    memory: int = NetworkConfig.memory
    actor_obs: Sequence[str] = NetworkConfig.actor_obs
    critic_obs: Sequence[str] = NetworkConfig.critic_obs
    ignore_obs: Sequence[str] = NetworkConfig.ignore_obs
    dtype: DType = NetworkConfig.dtype

    def __post_init__(self) -> None:
        # Hashable by content, so that an equal network reuses what was compiled.
        self.action_space = describe_space(self.action_space)
        require_choice("kind", self.kind, ARCHITECTURES)
        self.hidden = tuple(self.hidden) if isinstance(self.hidden, Iterable) else self.hidden
        self.padding = self.padding.lower() if isinstance(self.padding, str) else self.padding  # type: ignore[assignment]
        for name in ("kernels", "strides", "actor_obs", "critic_obs", "ignore_obs"):
            setattr(self, name, hashable(getattr(self, name)))
        for name, value in (("obs_ndim", self.obs_ndim), ("obs_classes", self.obs_classes)):
            for number in by_key(0 if value is None else value).values():
                require_integer(name, number, least=0)
            setattr(self, name, nn.FrozenDict(value) if isinstance(value, Mapping) else value)
        config = self.config
        self.dtype = config.dtype
        self._require_buildable(config)
        super().__post_init__()

    @classmethod
    def from_config(cls, config: NetworkConfig, symmetry: Symmetry | None, action_space: Any, **others: Any) -> Self:
        """The network that the command's settings describe. `others` are further attributes, such as `obs_ndim`."""
        settings = {field: getattr(config, setting) for setting, field in _FIELD_OF_SETTING.items()}
        return cls(symmetry, action_space, **others, **settings)

    @property
    def config(self) -> NetworkConfig:
        """The attributes, under the names that the command gives them."""
        return NetworkConfig(**{setting: getattr(self, field) for setting, field in _FIELD_OF_SETTING.items()})

    @property
    def architecture(self) -> Architecture:
        return ARCHITECTURES[self.kind]

    @property
    def actions(self) -> ActionMap:
        """From this network's samples to the environment's actions."""
        return ActionMap(self.action_space, self.squash)

    @property
    def rep_of_outputs(self) -> Rep:
        """How the layers' own group acts on the actions. Plain layers have the group of one element."""
        constrained = self.architecture.needs_symmetry and not self.architecture.averaged
        return self.symmetry.action if self.symmetry and constrained else plain(self.action_space.dim)

    @nn.compact
    def __call__(self, obs: Any, memory: Any = None) -> tuple[Any, ...]:
        if bool(self.memory) != bool(memory):
            raise InputError("A network with memory takes (obs, memory), from initial_memory(...). Others take obs.")
        seen, inputs = self.keys_seen(by_key(obs)), self._inputs(obs)
        averaged = self.symmetry if self.architecture.averaged else None
        if averaged:  # the copies go on a first axis, but a memory keeps the batch's axes first
            inputs = {key: Input(key, _unaware(rep), orbit(rep, x)) for key, rep, x in inputs.values()}
            memory = jax.tree.map(lambda x: jnp.moveaxis(x, -2, 0), memory)
        config, space = self.config, self.architecture.space
        towers = {
            name: Tower(config, space, name=name)([inputs[key] for key in seen[role]], memory and memory[name])
            for name, role in self._towers.items()
        }
        (for_actor, rep_actor, _), (for_critic, rep_critic, _) = (list(towers.values())[n] for n in (0, -1))
        distribution = self.action_head(rep_actor, self.rep_of_outputs, name="actor_head")(for_actor)
        value = ValueHead(rep_critic, space, self.kernel_init, name="critic_head")(for_critic)
        memory = {name: own for name, (*_, own) in towers.items()}
        if averaged:
            distribution, value = average_over_group(averaged.action, self.actions, distribution), value.mean(axis=0)
            memory = jax.tree.map(lambda x: jnp.moveaxis(x, 0, -2), memory)
        if ACTION_MASK in by_key(obs):
            distribution = self.actions.masked(distribution, obs[ACTION_MASK])
        return (distribution, value, memory) if self.memory else (distribution, value)

    @nn.nowrap
    def initial_memory(self, batch_shape: tuple[int, ...] = ()) -> Any:
        """Zeros for each tower, with these leading axes. Without `memory` it is empty."""
        copies = (self.symmetry.group.order,) if self.symmetry and self.architecture.averaged else ()
        shape = (*batch_shape, *copies, self.memory * self.rep_of_outputs.group.order)
        return {name: jnp.zeros(shape, jnp.float32) for name in self._towers} if self.memory else ()

    @nn.nowrap
    def parameter_labels(self, params: Any) -> Any:
        """The label "critic" for each parameter that only the value uses, and "actor" for the others."""
        roles = {name: "critic" if name in ("critic", "critic_head") else "actor" for name in params}
        return {name: jax.tree.map(lambda _, role=role: role, params[name]) for name, role in roles.items()}

    @nn.nowrap
    def free_squares(self, params: Any) -> Any:
        """The sum of squares of a relaxed network's free parameters, which is 0 for the other kinds."""
        flat = traverse_util.flatten_dict(params)
        return sum(jnp.sum(array**2) for (*_, layer, _), array in flat.items() if layer.endswith(FREE))

    @nn.nowrap
    def keys_seen(self, keys: Iterable[str]) -> dict[str, list[str]]:
        """Of an observation's keys, those that the "actor" and the "critic" see. One array has the key ""."""
        keys = sorted(set(keys) - {ACTION_MASK})
        if keys == [""] and (self.actor_obs or self.critic_obs):
            raise InputError("actor_obs and critic_obs choose keys of a dict, but the observation is one array.")
        for key in (*self.actor_obs, *self.critic_obs):
            require_choice("observation key", key, keys)
        actor = sorted(set(self.actor_obs or set(keys) - {PRIVILEGED_STATE}))
        critic = sorted(set(self.critic_obs or keys))
        if not actor:
            raise InputError(f"The actor would see nothing, since it never sees {PRIVILEGED_STATE}. Give actor_obs.")
        if self.trunk == "shared" and actor != critic:
            raise InputError(
                f"A shared trunk would show the actor what the critic sees ({', '.join(critic)}). "
                "Use a separate trunk, or give both the same keys."
            )
        return {"actor": actor, "critic": critic}

    @nn.nowrap
    def reps_of_inputs(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Rep | ImageRep]:
        """For each key that is seen, given one observation's shapes: how the group acts on it, as vector or image."""
        seen, classes = self.keys_seen(shapes), by_key(self.obs_classes)
        reps = {
            key: self._rep_of_input(key, (classes[key],) if classes.get(key) else shapes[key])
            for key in sorted({*seen["actor"], *seen["critic"]})
        }
        for key, rep in reps.items() if self.ignore_obs else ():
            used_features(key, rep, self.config.ignored_ranges)
        if self.architecture.convolves_unaware and not any(isinstance(rep, ImageRep) for rep in reps.values()):
            raise InputError(
                "The cnn network needs images, (rows, columns) or (rows, columns, channels), but an "
                f"observation has shape {shapes.get('', shapes)}. Use the mlp network, or if that shape lacks an axis, "
                "give obs_ndim."
            )
        return reps

    @nn.nowrap
    def kept_by_normalizer(self, rep: Rep | ImageRep) -> Rep | None:
        """The symmetry of the last axis, if the normaliser must keep it. All pixels share a channel's statistics."""
        return channels_of(rep) if self.architecture.starts_equivariant else None

    @nn.nowrap
    def action_head(self, rep_in: Rep, rep_action: Rep, **placement: Any) -> Any:
        options = {"space": self.architecture.space, "kernel_init": self.kernel_init, "gain": self.policy_gain}
        if not isinstance(self.action_space, Box):
            return CategoricalHead(self.action_space, rep_in, rep_action, **options, **placement)  # type: ignore[arg-type]
        options |= {name: getattr(self, name) for name in ("mean", "std", "initial_std", "squash")}
        return GaussianHead(self.action_space, rep_in, rep_action, **options, **placement)  # type: ignore[arg-type]

    @property
    def _towers(self) -> dict[str, str]:
        """Each tower's name, and the role whose keys it sees."""
        return {"actor": "actor", "critic": "critic"} if self.trunk == "separate" else {"trunk": "actor"}

    @nn.nowrap
    def _require_buildable(self, config: NetworkConfig) -> None:
        """A head or a convolution that cannot keep the symmetry refuses to be built, and should do so now."""
        symmetry = self.symmetry if self.architecture.needs_symmetry else None
        if self.architecture.needs_symmetry and not isinstance(symmetry, Symmetry):
            raise InputError(
                f"The {self.kind} network needs a Symmetry, got {self.symmetry!r}. "
                'Pass one, as from symmetry_of, or use kind="mlp".'
            )
        rep_action = symmetry.action if symmetry else plain(self.action_space.dim)
        self.action_head(rep_action, rep_action, parent=None)
        images = [rep for rep in by_key(symmetry.obs).values() if isinstance(rep, ImageRep)] if symmetry else []
        for image in images:
            convolutions(_unaware(image) if self.architecture.averaged else image, config, self.architecture.space)
        if symmetry and self.kernels and not images:
            raise InputError(
                "kernels needs a symmetry of images: an ImageRep, or obs_plane in a symmetry file. This one acts on "
                "the flattened observation. Declare how it moves the pixels, or give no kernels."
            )

    @nn.nowrap
    def _inputs(self, obs: Any) -> dict[str, Input]:
        """Each key that is seen, as normalised vectors or images."""
        if nested := [key for key, x in by_key(obs).items() if key and isinstance(x, Mapping | tuple)]:
            raise InputError(f"The observation's {nested[0]!r} must be one array. Join its parts, or give each a key.")
        arrays, classes = {key: jnp.asarray(x) for key, x in by_key(obs).items()}, by_key(self.obs_classes)
        if any(count and key not in arrays for key, count in classes.items()):
            raise InputError(f"obs_classes must name keys among {list(arrays)}, or be one number for one array.")
        leading = self._leading_shape(arrays)
        inputs = {}
        for key, rep in self.reps_of_inputs({key: x.shape[len(leading) :] for key, x in arrays.items()}).items():
            x = jax.nn.one_hot(arrays[key], classes[key]) if classes.get(key) else arrays[key]
            pixels = rep.shape if isinstance(rep, ImageRep) else ()
            x = x.astype(jnp.float32).reshape(*leading, *pixels, channels_of(rep).dim)
            used = per_axis(used_features(key, rep, self.config.ignored_ranges), x) if self.ignore_obs else None
            x = x if used is None else jnp.where(used > 0, x, 0)  # so that a NaN there cannot reach the statistics
            if self.normalize_obs:
                x = Normalizer(self.kept_by_normalizer(rep), name=named("normalizer", key))(x)
            x = x if used is None else x * used
            inputs[key] = Input(key, rep, x)
        return inputs

    @nn.nowrap
    def _leading_shape(self, arrays: dict[str, jax.Array]) -> tuple[int, ...]:
        """The batch's axes, which all arrays share. The first array whose own axes are known decides."""
        declared, ndims = by_key(self.symmetry.obs) if self.symmetry else {}, by_key(self.obs_ndim)
        known = []
        for key, x in arrays.items():
            rep, ndim = declared.get(key), ndims.get(key)
            if by_key(self.obs_classes).get(key):
                known.append(x.shape)
            elif isinstance(rep, ImageRep) and (ndim is None or self.kind != "mlp"):
                known.append(rep.leading_shape(x.shape))
            elif ndim is not None or key == ACTION_MASK:
                known.append(x.shape[: max(0, x.ndim - (1 if ndim is None else ndim))])
        if not known and self.symmetry and isinstance(reps := self.symmetry.obs, DictRep) and reps.keys() & arrays:
            known.append(reps.leading_shape({key: x for key, x in arrays.items() if key in reps}))
        smallest = min((x.shape for x in arrays.values()), key=len)
        leading = known[0] if known else smallest[: -3 if self.architecture.convolves_unaware and "" in arrays else -1]
        if any(x.shape[: len(leading)] != leading for x in arrays.values()):
            shapes = {key: x.shape for key, x in arrays.items()}
            raise InputError(f"The observation's arrays must all start with the batch's axes {leading}, got {shapes}.")
        return leading

    @nn.nowrap
    def _rep_of_input(self, key: str, shape: tuple[int, ...]) -> Rep | ImageRep:
        if self.architecture.convolves_unaware and len(shape) in (2, 3):
            return ImageRep(plain(2), plain(math.prod(shape[2:])), (shape[0], shape[1]))
        if self.symmetry is None or not self.architecture.needs_symmetry:
            return plain(math.prod(shape))
        if isinstance(rep := self.symmetry.rep_of(key), Rep) and key and rep.dim != math.prod(shape):
            raise InputError(
                f"The symmetry moves {rep.dim} features of {key!r}, which has shape {shape}. Correct the symmetry, or "
                f"if that key is an index, give obs_classes={{{key!r}: {rep.dim}}}."
            )
        if isinstance(rep, Rep):
            rep.require_features((math.prod(shape),))
        return rep


def _unaware(rep: Rep | ImageRep) -> Any:
    """The same features or images, with no symmetry."""
    return ImageRep(plain(2), plain(rep.channels.dim), rep.shape) if isinstance(rep, ImageRep) else plain(rep.dim)
