"""The settings of an actor-critic network. Imports no JAX."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from equijax.errors import InputError, require_bool, require_choice, require_integer, require_number
from equijax.support.names import InitName

Kind = Literal["equivariant", "relaxed", "mlp", "cnn", "averaged", "nullspace", "random"]
Weights = Literal["equivariant", "relaxed", "nullspace", "random"]
ActivationName = Literal["tanh", "relu", "elu", "gelu", "silu"]
Trunk = Literal["separate", "shared"]
Mean = Literal["linear", "tanh"]
Std = Literal["parameter", "state", "softplus"]
Pooling = Literal["flatten", "max", "mean"]
PaddingName = Literal["same", "valid", "circular"]
DType = Literal["float32", "bfloat16"]
Copies = Literal["all", "random"]

MAX_WIDTH = 16_384
MAX_KERNEL = 64


class Architecture(NamedTuple):
    """The separate choices that a kind of network makes."""

    needs_symmetry: bool = True
    space: Weights = "equivariant"
    """Where the weights lie, if the layers know of the symmetry."""
    averaged: bool = False
    """Whether plain layers run on every transform of the observation."""
    convolves_unaware: bool = False
    """Whether arrays with two or three axes are images though no symmetry says so."""

    @property
    def starts_equivariant(self) -> bool:
        return self.needs_symmetry and self.space in ("equivariant", "relaxed")


ARCHITECTURES = {
    "equivariant": Architecture(),
    "relaxed": Architecture(space="relaxed"),
    "mlp": Architecture(needs_symmetry=False),
    "cnn": Architecture(needs_symmetry=False, convolves_unaware=True),
    "averaged": Architecture(averaged=True),
    "nullspace": Architecture(space="nullspace"),
    "random": Architecture(space="random"),
}
PLAIN_KINDS = tuple(kind for kind, architecture in ARCHITECTURES.items() if not architecture.needs_symmetry)
"""The networks that need no symmetry."""


@dataclass(frozen=True, kw_only=True)
class NetworkConfig:
    """The arguments of `ActorCritic`, as the command line and the run folder spell them."""

    network: str = "equivariant"
    """equivariant, relaxed (with a penalised free part), mlp, cnn, averaged (over the group), the ablations nullspace
    and random, or module:factory."""
    hidden: tuple[int, ...] = (32, 32)
    """Per hidden layer: channels of the regular representation, or plain units for mlp, cnn and averaged."""
    activation: ActivationName = "tanh"
    """What follows each hidden layer."""
    init: InitName = "xavier"
    """The variance of the first weights."""
    trunk: Trunk = "separate"
    """Whether the policy and the value share their hidden layers."""
    dtype: DType = "float32"
    """The type in which the hidden layers compute. bfloat16 is for accelerators. All that is stored stays float32."""
    normalize_obs: bool = True
    """Standardise observations by running statistics."""
    ignore_obs: tuple[str, ...] = ()
    """Features of a vector observation that the networks get as zeros: 5, or 27:105 for those from 27 up to 104."""
    policy_gain: float = 0.01
    """Multiplies the policy head's first weights. A small gain starts near a uniform policy."""
    mean: Mean = "linear"
    """A Gaussian's mean: unbounded, or bounded by tanh."""
    std: Std = "parameter"
    """A Gaussian's deviation: a learned parameter, or from the state by a clamped logarithm or by softplus."""
    initial_std: float = 0.5
    """A Gaussian's first deviation, in half-widths of the action box."""
    squash: bool = False
    """Bring a Gaussian's samples inside the bounds by tanh, not by clipping."""

    kernels: tuple[int, ...] | None = None
    """On images, the first hidden layers are convolutions of these sizes. None: 3, for all layers but the last."""
    strides: tuple[int, ...] = ()
    """Of the first convolutions; any others have 1."""
    padding: PaddingName = "same"
    """Of every convolution."""
    pool: Pooling = "flatten"
    """What follows the last convolution. flatten keeps positions; max and mean pool over the whole image."""

    memory: int = 0
    """Add a GRU of this many channels, or units for plain networks. 0 is a policy without memory."""
    actor_obs: tuple[str, ...] = ()
    """The keys of a dict observation that the actor sees. By default all but privileged_state."""
    critic_obs: tuple[str, ...] = ()
    """The keys of a dict observation that the critic sees. By default all."""

    def __post_init__(self) -> None:
        if not isinstance(self.dtype, str):  # such as jnp.bfloat16, or a NumPy dtype
            object.__setattr__(self, "dtype", getattr(self.dtype, "__name__", str(self.dtype)))
        if not self.has_factory:
            require_choice("network", self.network, get_args(Kind))
        options = {"activation": ActivationName, "init": InitName, "trunk": Trunk, "mean": Mean, "std": Std}
        for name, choices in (options | {"padding": PaddingName, "pool": Pooling, "dtype": DType}).items():
            require_choice(name, getattr(self, name), get_args(choices))
        _require_list("hidden", "width", self.hidden, "[32, 32]", MAX_WIDTH)
        _require_list("kernels", "size", () if self.kernels is None else self.kernels, "[3, 3]", MAX_KERNEL)
        _require_list("strides", "stride", self.strides, "[2, 1]", MAX_KERNEL)
        if self.kernels and len(self.kernels) > len(self.hidden) and self.network != "mlp":
            raise InputError(
                f"kernels {list(self.kernels)} asks for {len(self.kernels)} convolutions, but hidden "
                f"{list(self.hidden)} has {len(self.hidden)} layer(s). Give more widths or fewer kernels."
            )
        if any(stride > 1 for stride in self.strides[len(self.convolutions) :]) and self.network != "mlp":
            raise InputError(
                f"strides {list(self.strides)} is for more than the {len(self.convolutions)} convolution(s). "
                "Give fewer strides or more kernels."
            )
        require_integer("memory", self.memory, least=0, most=MAX_WIDTH)
        for name in ("actor_obs", "critic_obs"):
            if not (isinstance(keys := getattr(self, name), tuple) and all(isinstance(key, str) for key in keys)):
                raise InputError(f'{name} must be a list of keys, such as ["state"], got {keys!r}.')
        if not isinstance(self.ignore_obs, tuple):
            raise InputError(f'ignore_obs must be a list, such as ["5", "27:105"], got {self.ignore_obs!r}.')
        if self.ignored_ranges and self.has_factory:
            raise InputError("ignore_obs serves our own networks. Give --ignore-obs with no value, and slice in yours.")
        require_bool("normalize_obs", self.normalize_obs)
        require_bool("squash", self.squash)
        require_number("policy_gain", self.policy_gain, 0)
        require_number("initial_std", self.initial_std, 0, strict=True)

    @property
    def has_factory(self) -> bool:
        """Whether the network is a user's own."""
        return isinstance(self.network, str) and ":" in self.network

    @property
    def ignored_ranges(self) -> list[range]:
        return [_range_in(text) for text in self.ignore_obs]

    @property
    def convolutions(self) -> list[tuple[int, int, int]]:
        """The (channels, kernel size, stride) of each convolution, if the observations are images."""
        kernels = (3,) * max(1, len(self.hidden) - 1) if self.kernels is None else self.kernels
        return list(zip(self.hidden, kernels, (*self.strides, *[1] * len(kernels)), strict=False))


def _range_in(text: object) -> range:
    match = re.fullmatch(r"(\d+)(?::(\d+))?", str(text))
    if match and (features := range(int(match[1]), int(match[2] or int(match[1]) + 1))):
        return features
    raise InputError(f"Each entry of ignore_obs must be a feature's number or a range such as 27:105, got {text!r}.")


def _require_list(name: str, entry: str, values: object, example: str, most: int) -> None:
    if not isinstance(values, tuple):
        raise InputError(f"{name} must be a list of {entry}s, such as {example}, got {values!r}.")
    for value in values:
        require_integer(f"Each {entry} in {name}", value, most=most)
