"""The symmetrizer, and canonical bases of its image for one pair of blocks.

Stored coefficients refer to these bases, so their order and signs are part of the file format.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np

from equijax.algebra.arrays import as_array, frozen, require_size
from equijax.algebra.blocks import Block, first_linked
from equijax.algebra.representations import Rep, common_group
from equijax.errors import InputError

Space = Literal["equivariant", "nullspace", "random"]

MAX_MIXING_ENTRIES = 4096
"""The most weights between two blocks, unless both are signed permutations and the space is equivariant."""

# Some column of a projector always has a residual of 1/√entries or more, far above this.
_NEGLIGIBLE_RESIDUAL = 1e-4


def symmetrize(w: Any, rep_in: Rep, rep_out: Rep) -> Any:
    """Project weights onto the equivariant ones, by the paper's symmetrizer S(W) = 1/|G| Σ K_g⁻¹ W L_g.

    Args:
        w: A NumPy or JAX array, (..., rep_out.dim, rep_in.dim).
        rep_in: How the group acts on the input, by matrices L_g.
        rep_out: How the group acts on the output, by matrices K_g.

    Returns:
        Weights of the same shape, for which K_g W = W L_g for every element g.

    Example:
        >>> import equijax as ej
        >>> swap = ej.regular(ej.cyclic(2))
        >>> ej.symmetrize([[4, 2], [0, 0]], swap, swap).tolist()
        [[2.0, 1.0], [1.0, 2.0]]
    """
    group = common_group(rep_in, rep_out)
    w = as_array(w)
    if w.shape[-2:] != (rep_out.dim, rep_in.dim):
        raise InputError(f"Expected weights of shape (..., {rep_out.dim}, {rep_in.dim}), got {w.shape}.")
    terms = (rep_out.act(group.inverses[g], (w @ matrix).swapaxes(-1, -2)) for g, matrix in enumerate(rep_in.matrices))
    return sum(terms, start=np.zeros(())).swapaxes(-1, -2) / group.order


@dataclass(frozen=True, eq=False)
class Orbits:
    """A basis between signed permutations. Each weight belongs to one vector at most, so this takes little room."""

    numbers: np.ndarray
    """(dim out, dim in): the vector that each weight belongs to."""
    values: np.ndarray
    """(dim out, dim in): that vector's entry there, or 0 for a weight that belongs to none."""

    def __len__(self) -> int:
        return int(self.numbers.max() + 1) if self.values.any() else 0


def written_out(vectors: np.ndarray | Orbits) -> np.ndarray:
    """A basis between two blocks as an array, (rank, dim out, dim in)."""
    if not isinstance(vectors, Orbits):
        return vectors
    require_size("The basis between two blocks", len(vectors), *vectors.numbers.shape)
    return np.where(np.arange(len(vectors))[:, None, None] == vectors.numbers, vectors.values, 0.0)


@cache
def block_basis(block_in: Block, block_out: Block, space: Space) -> np.ndarray | Orbits:
    """An orthonormal basis of the weights between two blocks. As an array it is (rank, block_out.dim, block_in.dim)."""
    entries = block_out.dim * block_in.dim
    if space == "equivariant" and block_in.steps and block_out.steps:
        require_size("The search for orbits of weights", 8 * block_in.group.num_generators, block_out.dim, block_in.dim)
        return _orbits(block_in.steps, block_out.steps)
    rank = round(np.mean(block_out.character[block_in.group.inverses] * block_in.character))
    if entries > MAX_MIXING_ENTRIES:
        raise InputError(
            f"The {space} basis between blocks of {block_in.dim} and {block_out.dim} features has {entries:,} "
            f"weights, over the limit of {MAX_MIXING_ENTRIES:,}. Use a smaller group or smaller blocks."
        )
    if space == "equivariant":
        vectors = _gram_schmidt(_symmetrized_units(block_in, block_out), rank)
    elif space == "nullspace":
        equivariant = written_out(block_basis(block_in, block_out, "equivariant")).reshape(rank, entries)
        vectors = _gram_schmidt(np.eye(entries) - equivariant.T @ equivariant, entries - rank)
    else:
        # NumPy promises never to change RandomState's stream.
        q, r = np.linalg.qr(np.random.RandomState(0).standard_normal((entries, entries)))
        vectors = (q * np.sign(np.diag(r))).T
    return frozen(vectors.reshape(-1, block_out.dim, block_in.dim))


def _symmetrized_units(block_in: Block, block_out: Block) -> np.ndarray:
    """(entries, entries): row ij is S(E_ij), flattened."""
    inverses = block_out.matrices[block_out.group.inverses]
    total = np.einsum("gai,gjb->ijab", inverses, block_in.matrices, optimize=True)
    return total.reshape(block_out.dim * block_in.dim, -1) / block_in.group.order


def _gram_schmidt(candidates: np.ndarray, rank: int) -> np.ndarray:
    """Orthonormalise rows in order, skipping those that add nothing."""
    basis, found = np.empty((rank, candidates.shape[1])), 0
    for residual in candidates:
        if found == rank:
            break
        for _ in range(2):  # the second pass removes what rounding left of the first
            residual = residual - (basis[:found] @ residual) @ basis[:found]
        if (norm := np.linalg.norm(residual)) > _NEGLIGIBLE_RESIDUAL:
            basis[found], found = residual / norm, found + 1
    if found < rank:
        raise InputError("The matrices are too ill-conditioned for a basis. Give features similar scales.")
    return basis


def _orbits(steps_in: tuple[np.ndarray, np.ndarray], steps_out: tuple[np.ndarray, np.ndarray]) -> Orbits:
    """What Gram-Schmidt would give for signed permutations: one vector per orbit of matrix entries."""
    (columns, column_signs), (rows, row_signs) = steps_in, steps_out
    shape = (rows.shape[1], columns.shape[1])
    entries = shape[0] * shape[1]
    images = (rows[:, :, None] * shape[1] + columns[:, None]).reshape(-1, entries)
    images += entries * (row_signs[:, :, None] != column_signs[:, None]).reshape(-1, entries)
    # Entry i negated is index i + entries. An orbit that holds both of them cancels.
    images = np.hstack([images, (images + entries) % (2 * entries)])
    plus, minus = first_linked(np.stack([np.indices(images.shape)[1].ravel(), images.ravel()])).reshape(2, -1)
    first, signs = np.minimum(plus, minus), np.sign(minus - plus)
    numbers = np.cumsum((first == np.arange(entries)) & (signs != 0))[first] - 1
    values = signs / np.sqrt(np.bincount(first)[first])
    return Orbits(frozen(np.where(signs, numbers, 0).reshape(shape)), frozen(values.reshape(shape)))
