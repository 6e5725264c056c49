"""The layers as pure functions, for plain JAX and Equinox. `equijax.linen` and `equijax.nnx` are built on them.

A layer holds only its options. `layer.init_params(key)` gives a dict of arrays, and `layer.forward(params, x)`
applies the layer with them.

Example:
    >>> import jax, equijax as ej
    >>> rep = 2 * ej.regular(ej.cyclic(2))
    >>> layer = ej.functional.Dense(rep, rep)
    >>> layer.forward(layer.init_params(jax.random.key(0)), jax.numpy.ones((5, 4))).shape
    (5, 4)
"""

from equijax.functional.activation import Activation
from equijax.functional.conv import Conv
from equijax.functional.dense import Dense
from equijax.functional.dropout import Dropout
from equijax.functional.gru import GRUCell
from equijax.functional.mlp import MLP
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
