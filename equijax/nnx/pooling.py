"""The NNX layers that shrink an image or a representation."""

from flax import nnx

from equijax import functional
from equijax.algebra.images import ImageRep
from equijax.algebra.representations import Rep
from equijax.functional._compute.windows import Padding, Size
from equijax.functional.layer import documented_like
from equijax.functional.pooling import GroupReduction, Reduction
from equijax.nnx.module import LayerModule


@documented_like(functional.Pool)
class Pool(LayerModule):
    """`equijax.functional.Pool` as an NNX module.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> plane = ej.Rep.from_generators(rep.group, [[[1, 0], [0, -1]]])  # flips the columns
        >>> layer = ej.nnx.Pool(rep, plane, window_shape=2)
        >>> x = jax.numpy.ones((6, 6, 4))
        >>> layer(x).shape
        (3, 3, 4)
    """

    layer: functional.Pool

    def __init__(
        self,
        rep: Rep,
        plane: Rep,
        window_shape: Size = (2, 2),
        strides: Size | None = None,
        padding: Padding = "VALID",
        reduce: Reduction = "max",
        *,
        rngs: nnx.Rngs | None = None,
    ) -> None:
        super().__init__(functional.Pool(rep, plane, window_shape, strides, padding, reduce), rngs)

    def image_out(self, shape: tuple[int, int]) -> ImageRep:
        """How the group acts on the output for an input of `shape` (rows, columns)."""
        return self.layer.image_out(shape)


@documented_like(functional.GlobalPool)
class GlobalPool(LayerModule):
    """`equijax.functional.GlobalPool` as an NNX module.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> layer = ej.nnx.GlobalPool(rep)
        >>> x = jax.numpy.ones((6, 6, 4))
        >>> layer(x).shape
        (4,)
    """

    layer: functional.GlobalPool

    def __init__(self, rep: Rep, reduce: Reduction = "mean", *, rngs: nnx.Rngs | None = None) -> None:
        super().__init__(functional.GlobalPool(rep, reduce), rngs)


@documented_like(functional.GroupPool)
class GroupPool(LayerModule):
    """`equijax.functional.GroupPool` as an NNX module.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> layer = ej.nnx.GroupPool(rep)
        >>> x = jax.numpy.ones((5, 4))
        >>> layer(x).shape
        (5, 2)
    """

    layer: functional.GroupPool

    def __init__(self, rep: Rep, reduce: GroupReduction = "max", *, rngs: nnx.Rngs | None = None) -> None:
        super().__init__(functional.GroupPool(rep, reduce), rngs)

    @property
    def rep_out(self) -> Rep:
        """How the group acts on the output."""
        return self.layer.rep_out


@documented_like(functional.Flatten)
class Flatten(LayerModule):
    """`equijax.functional.Flatten` as an NNX module.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> plane = ej.Rep.from_generators(rep.group, [[[1, 0], [0, -1]]])  # flips the columns
        >>> layer = ej.nnx.Flatten(ej.ImageRep(plane, rep, (6, 6)))
        >>> x = jax.numpy.ones((6, 6, 4))
        >>> layer(x).shape
        (144,)
    """

    layer: functional.Flatten

    def __init__(self, image: ImageRep, *, rngs: nnx.Rngs | None = None) -> None:
        super().__init__(functional.Flatten(image), rngs)

    @property
    def rep_out(self) -> Rep:
        """How the group acts on the output."""
        return self.layer.rep_out
