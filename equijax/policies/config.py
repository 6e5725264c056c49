"""The settings of an actor-critic network. Imports no JAX."""

from dataclasses import dataclass
from typing import Literal, get_args

from equijax.errors import InputError, require_bool, require_choice, require_integer, require_number

Kind = Literal["equivariant", "mlp", "averaged", "nullspace", "random"]
Activation = Literal["tanh", "relu", "elu", "gelu", "silu"]
Init = Literal["he", "xavier"]
Trunk = Literal["separate", "shared"]
Mean = Literal["linear", "tanh"]
Std = Literal["parameter", "state", "softplus"]

MAX_WIDTH = 16_384


@dataclass(frozen=True, kw_only=True)
class NetworkConfig:
    """The arguments of `ActorCritic`, as the command line and the run folder spell them."""

    network: Kind = "equivariant"
    """averaged is an mlp averaged over the group. nullspace and random are the paper's ablations."""
    hidden: tuple[int, ...] = (32, 32)
    """Per hidden layer: channels of the regular representation, or plain units for mlp and averaged."""
    activation: Activation = "tanh"
    """What follows each hidden layer."""
    init: Init = "xavier"
    """The variance of the first weights."""
    trunk: Trunk = "separate"
    """Whether the policy and the value share their hidden layers."""
    normalize_obs: bool = True
    """Standardise observations by running statistics."""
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

    def __post_init__(self) -> None:
        options = {"network": Kind, "activation": Activation, "init": Init, "trunk": Trunk, "mean": Mean, "std": Std}
        for name, choices in options.items():
            require_choice(name, getattr(self, name), get_args(choices))
        if not isinstance(self.hidden, tuple):
            raise InputError(f"hidden must be a list of widths, such as [32, 32], got {self.hidden!r}.")
        for width in self.hidden:
            require_integer("Each width in hidden", width, most=MAX_WIDTH)
        require_bool("normalize_obs", self.normalize_obs)
        require_bool("squash", self.squash)
        require_number("policy_gain", self.policy_gain, 0)
        require_number("initial_std", self.initial_std, 0, strict=True)
