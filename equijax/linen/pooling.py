"""The Linen layers that shrink an image or a representation."""

from functools import cached_property

import flax.linen as nn

from equijax import functional
from equijax.algebra.images import ImageRep
from equijax.algebra.representations import Rep
from equijax.functional._compute.windows import Padding, Size
from equijax.functional.layer import documented_like
from equijax.functional.pooling import GroupReduction, Reduction
from equijax.linen.module import LayerModule


@documented_like(functional.Pool)
class Pool(LayerModule):
    """`equijax.functional.Pool` as a Linen module.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> plane = ej.Rep.from_generators(rep.group, [[[1, 0], [0, -1]]])  # flips the columns
        >>> layer = ej.linen.Pool(rep, plane, window_shape=2)
        >>> x = jax.numpy.ones((6, 6, 4))
        >>> layer.apply({}, x).shape
        (3, 3, 4)
    """

    rep: Rep
    plane: Rep
    window_shape: Size = (2, 2)
    strides: Size | None = None
    padding: Padding = "VALID"
    reduce: Reduction = "max"

    @cached_property
    def layer(self) -> functional.Pool:
        return functional.Pool(self.rep, self.plane, self.window_shape, self.strides, self.padding, self.reduce)

    @nn.nowrap
    def image_out(self, shape: tuple[int, int]) -> ImageRep:
        """How the group acts on the output for an input of `shape` (rows, columns)."""
        return self.layer.image_out(shape)


@documented_like(functional.GlobalPool)
class GlobalPool(LayerModule):
    """`equijax.functional.GlobalPool` as a Linen module.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> layer = ej.linen.GlobalPool(rep)
        >>> x = jax.numpy.ones((6, 6, 4))
        >>> layer.apply({}, x).shape
        (4,)
    """

    rep: Rep
    reduce: Reduction = "mean"

    @cached_property
    def layer(self) -> functional.GlobalPool:
        return functional.GlobalPool(self.rep, self.reduce)


@documented_like(functional.GroupPool)
class GroupPool(LayerModule):
    """`equijax.functional.GroupPool` as a Linen module.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> layer = ej.linen.GroupPool(rep)
        >>> x = jax.numpy.ones((5, 4))
        >>> layer.apply({}, x).shape
        (5, 2)
    """

    rep: Rep
    reduce: GroupReduction = "max"

    @cached_property
    def layer(self) -> functional.GroupPool:
        return functional.GroupPool(self.rep, self.reduce)

    @property
    def rep_out(self) -> Rep:
        """How the group acts on the output."""
        return self.layer.rep_out


@documented_like(functional.Flatten)
class Flatten(LayerModule):
    """`equijax.functional.Flatten` as a Linen module.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> plane = ej.Rep.from_generators(rep.group, [[[1, 0], [0, -1]]])  # flips the columns
        >>> layer = ej.linen.Flatten(ej.ImageRep(plane, rep, (6, 6)))
        >>> x = jax.numpy.ones((6, 6, 4))
        >>> layer.apply({}, x).shape
        (144,)
    """

    image: ImageRep

    @cached_property
    def layer(self) -> functional.Flatten:
        return functional.Flatten(self.image)

    @property
    def rep_out(self) -> Rep:
        """How the group acts on the output."""
        return self.layer.rep_out
