"""Equivariant layers for Flax NNX. Each keeps the parameters of its namesake in `equijax.functional`.

Example:
    >>> import jax, equijax as ej
    >>> from flax import nnx
    >>> rep = 2 * ej.regular(ej.cyclic(2))
    >>> layer = ej.nnx.Dense(rep, rep, rngs=nnx.Rngs(0))
    >>> x = jax.numpy.ones((5, 4))
    >>> layer(x).shape
    (5, 4)
"""

from equijax.nnx.features import Activation, Dropout, LayerNorm
from equijax.nnx.linear import MLP, Conv, Dense
from equijax.nnx.pooling import Flatten, GlobalPool, GroupPool, Pool
from equijax.nnx.recurrent import GRUCell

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
