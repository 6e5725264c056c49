"""The layers as pure functions, for plain JAX and Equinox. `equijax.linen` and `equijax.nnx` are shells over them.

A layer holds only its options. `layer.init_params(key)` gives a dict of arrays, and `layer.forward(params, x)`
applies it.
"""

from equijax.functional.activation import Activation
from equijax.functional.composite import MLP, GRUCell
from equijax.functional.conv import Conv
from equijax.functional.dense import Dense
from equijax.functional.dropout import Dropout
from equijax.functional.normalization import LayerNorm
from equijax.functional.pooling import Flatten, GlobalPool, GroupPool, Pool

__all__ = [
    "MLP",
    "Activation",
    "Conv",
    "Dense",
    "Dropout",
    "Flatten",
    "GRUCell",
    "GlobalPool",
    "GroupPool",
    "LayerNorm",
    "Pool",
]
