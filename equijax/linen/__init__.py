"""Equivariant layers for Flax Linen. Each keeps the parameters of its namesake in `equijax.functional`.

Example:
    >>> import jax, equijax as ej
    >>> rep = 2 * ej.regular(ej.cyclic(2))
    >>> layer = ej.linen.Dense(rep, rep)
    >>> x = jax.numpy.ones((5, 4))
    >>> layer.apply(layer.init(jax.random.key(0), x), x).shape
    (5, 4)
"""

from equijax.linen.features import Activation, Dropout, LayerNorm
from equijax.linen.linear import MLP, Conv, Dense
from equijax.linen.pooling import Flatten, GlobalPool, GroupPool, Pool
from equijax.linen.recurrent import GRUCell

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
