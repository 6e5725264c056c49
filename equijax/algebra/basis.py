"""A layer's basis, held as one small basis per pair of distinct blocks."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple, get_args

import numpy as np

from equijax.algebra.arrays import frozen, require_size
from equijax.algebra.representations import Rep, common_group, group_of, trivial
from equijax.algebra.symmetrizer import Orbits, Space, block_basis, written_out
from equijax.errors import require_choice


class Link(NamedTuple):
    """The weights from one part of the input to one part of the output."""

    vectors: np.ndarray | Orbits
    """The basis between the two blocks, shared by every pair of channels."""
    start: int
    """Where this link's coefficients begin in the layer's vector."""
    shape: tuple[int, int, int]
    """The shape of this link's coefficients: (rank, channels in, channels out)."""

    @property
    def stop(self) -> int:
        return self.start + self.shape[0] * self.shape[1] * self.shape[2]


class Basis:
    """The basis of a space of weights, in factored form. Get one from `layer_basis`.

    Coefficients are ordered by output part, input part, block basis vector, input channel, output channel.
    """

    def __init__(self, rep_in: Rep, rep_out: Rep, space: Space) -> None:
        self.rep_in, self.rep_out, self.space = rep_in, rep_out, space
        self.rank = 0
        self.links: list[list[Link]] = []
        """Indexed by output part, then input part."""
        for part_out in rep_out.parts:
            self.links.append([])
            for part_in in rep_in.parts:
                vectors = block_basis(part_in.block, part_out.block, space)
                link = Link(vectors, self.rank, (len(vectors), part_in.channels, part_out.channels))
                self.links[-1].append(link)
                self.rank = link.stop

    def placed_links(self) -> Iterator[tuple[Link, np.ndarray, np.ndarray]]:
        """Each link, with the features of its input part and of its output part."""
        for part_out, links in zip(self.rep_out.parts, self.links, strict=True):
            for part_in, link in zip(self.rep_in.parts, links, strict=True):
                yield link, part_in.features, part_out.features


def layer_basis(rep_in: Rep, rep_out: Rep, space: Space = "equivariant") -> Basis:
    """The factored basis of the weights from `rep_in` to `rep_out`. Cached."""
    common_group(rep_in, rep_out)
    require_choice("space", space, get_args(Space))
    return _cached_basis(rep_in, rep_out, space)


def layer_bias_basis(rep_out: Rep, space: Space = "equivariant") -> Basis:
    """The factored basis of the biases: the weights from one constant, invariant feature."""
    return layer_basis(trivial(group_of(rep_out)), rep_out, space)


def weight_basis(rep_in: Rep, rep_out: Rep, space: Space = "equivariant") -> np.ndarray:
    """Compute an orthonormal basis of a layer's weights. Layers never build it, so its size limits no layer's width.

    Args:
        rep_in: How the group acts on the input, by matrices L_g.
        rep_out: How the group acts on the output, by matrices K_g.
        space: `equivariant` spans the W with K_g W = W L_g, `nullspace` their orthogonal complement, and `random`
            every matrix.

    Returns:
        A read-only array (rank, rep_out.dim, rep_in.dim), in the order of the coefficients in a layer's `kernel`.

    Example:
        >>> import equijax as ej
        >>> swap = ej.regular(ej.cyclic(2))
        >>> ej.weight_basis(swap, swap).round(2).tolist()
        [[[0.71, 0.0], [0.0, 0.71]], [[0.0, 0.71], [0.71, 0.0]]]
    """
    return _whole(layer_basis(rep_in, rep_out, space))


def bias_basis(rep_out: Rep, space: Space = "equivariant") -> np.ndarray:
    """Compute an orthonormal basis of a layer's biases. An equivariant bias is one that no element changes.

    Args:
        rep_out: How the group acts on the output.
        space: `equivariant`, `nullspace` or `random`, as in `weight_basis`.

    Returns:
        A read-only array (rank, rep_out.dim), in the order of the coefficients in a layer's `bias`.

    Example:
        >>> import equijax as ej
        >>> ej.bias_basis(ej.regular(ej.cyclic(4))).tolist()
        [[0.5, 0.5, 0.5, 0.5]]
    """
    return _whole(layer_bias_basis(rep_out, space))[..., 0]


_cached_basis = cache(Basis)


@lru_cache(maxsize=16)
def _whole(basis: Basis) -> np.ndarray:
    shape = (basis.rank, basis.rep_out.dim, basis.rep_in.dim)
    require_size("The basis", *shape, remedy="Ask for one channel's basis: all channels share it.")
    vectors = np.zeros(shape)
    for link, columns, rows in basis.placed_links():
        numbers = np.arange(link.start, link.stop).reshape(*link.shape, 1, 1)
        vectors[numbers, rows[:, :, None], columns[:, None, None, :]] = written_out(link.vectors)[:, None, None]
    return frozen(vectors)
