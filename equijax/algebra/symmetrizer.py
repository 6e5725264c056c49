"""The symmetrizer, and canonical bases of its image for one pair of blocks.

Stored coefficients refer to these bases, so their order and signs are part of the file format.
"""

from functools import cache
from typing import Any, Literal

import numpy as np

from equijax.algebra.arrays import frozen, require_size
from equijax.algebra.blocks import Block
from equijax.algebra.representations import Rep, common_group
from equijax.errors import InputError

Space = Literal["equivariant", "nullspace", "random"]

MAX_MIXING_ENTRIES = 4096
"""The most weights between two blocks, unless both are signed permutations and the space is equivariant."""

# Some column of a projector always has a residual of 1/√entries or more, far above this.
_NEGLIGIBLE_RESIDUAL = 1e-4


def symmetrize(w: Any, rep_in: Rep, rep_out: Rep) -> Any:
    """Project weights (..., rep_out.dim, rep_in.dim) onto the equivariant ones: 1/|G| Σ K_g⁻¹ W L_g."""
    group = common_group(rep_in, rep_out)
    w = w if hasattr(w, "__array_namespace__") else np.asarray(w)
    if w.shape[-2:] != (rep_out.dim, rep_in.dim):
        raise InputError(f"Expected weights of shape (..., {rep_out.dim}, {rep_in.dim}), got {w.shape}.")
    terms = (rep_out.act(group.inverses[g], (w @ matrix).swapaxes(-1, -2)) for g, matrix in enumerate(rep_in.matrices))
    return sum(terms, start=np.zeros(())).swapaxes(-1, -2) / group.order


@cache
def block_basis(block_in: Block, block_out: Block, space: Space) -> np.ndarray:
    """(rank, block_out.dim, block_in.dim): an orthonormal basis of the weights between two blocks."""
    entries = block_out.dim * block_in.dim
    rank = round(np.mean(block_out.character[block_in.group.inverses] * block_in.character))
    if space == "equivariant" and block_in.moves and block_out.moves:
        require_size("The basis between two blocks", rank, block_out.dim, block_in.dim)
        vectors = _orbits(block_in.moves, block_out.moves)
    elif entries > MAX_MIXING_ENTRIES:
        raise InputError(
            f"The {space} basis between blocks of {block_in.dim} and {block_out.dim} features has {entries:,} "
            f"weights, over the limit of {MAX_MIXING_ENTRIES:,}. Use a smaller group or smaller blocks."
        )
    elif space == "equivariant":
        vectors = _gram_schmidt(_symmetrized_units(block_in, block_out), rank)
    elif space == "nullspace":
        equivariant = block_basis(block_in, block_out, "equivariant").reshape(rank, entries)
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


def _orbits(moves_in: tuple[np.ndarray, np.ndarray], moves_out: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """What Gram-Schmidt would give for signed permutations: one vector per orbit of matrix entries."""
    dim_in = moves_in[0].shape[1]
    entries = np.arange(moves_out[0].shape[1] * dim_in)
    first, signs, cancels = entries.copy(), np.ones(len(entries)), np.zeros(len(entries), bool)
    for columns, column_signs, rows, row_signs in zip(*moves_in, *moves_out, strict=True):
        images, flips = (
            np.add.outer(rows * dim_in, columns).ravel(),
            np.outer(row_signs, column_signs).ravel(),
        )
        earlier = images < first
        first[earlier], signs[earlier] = images[earlier], flips[earlier]
        cancels |= (images == entries) & (flips < 0)
    kept = entries[~cancels]
    _, orbit, sizes = np.unique(first[kept], return_inverse=True, return_counts=True)
    vectors = np.zeros((len(sizes), len(entries)))
    vectors[orbit, kept] = signs[kept] / np.sqrt(sizes[orbit])
    return vectors
