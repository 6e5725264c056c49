"""The group's Fourier basis, in which an equivariant weight is block diagonal.

Every equivariant W commutes with A = Σ a_g (M_g + M_g⁻¹), so it maps each eigenspace of A on the
input to the eigenspace with the same eigenvalue on the output. Generic a_g make these "bands" small.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from equijax.algebra.basis import Basis
from equijax.algebra.blocks import Block
from equijax.algebra.groups import Group
from equijax.algebra.symmetrizer import written_out

_SAME_EIGENVALUE = 1e-8


class Band(NamedTuple):
    """One eigenspace, with a matrix for each part of the input and of the output."""

    analysis: list[np.ndarray]
    """(band size, block dim): from a block's features to the band."""
    synthesis: list[np.ndarray]
    """(block dim, band size): from the band to a block's features."""
    vectors: list[list[np.ndarray]]
    """(rank, band size out, band size in): `Basis.links`' vectors within the band."""
    invariant: bool
    """Whether this is the band of the features that no element changes, where a bias lives."""


@cache
def bands(basis: Basis) -> list[Band]:
    """The bands that the input and the output of an equivariant basis have in common."""
    inputs = [_eigenvectors(part.block) for part in basis.rep_in.parts]
    outputs = [_eigenvectors(part.block) for part in basis.rep_out.parts]
    eigenvalues = np.sort(np.concatenate([values for values, _, _ in inputs]))
    found = []
    for value in eigenvalues[np.diff(eigenvalues, prepend=-np.inf) > _SAME_EIGENVALUE]:
        ins, outs = ([_restrict(*eigen, value) for eigen in side] for side in (inputs, outputs))
        if any(analysis.size for analysis, _ in outs):
            vectors = [
                [_tidy(into @ written_out(link.vectors) @ out_of) for (_, out_of), link in zip(ins, links, strict=True)]
                for (into, _), links in zip(outs, basis.links, strict=True)
            ]
            invariant = abs(value - 2 * _weights(basis.rep_in.group).sum()) <= _SAME_EIGENVALUE
            found.append(Band([into for into, _ in ins], [out_of for _, out_of in outs], vectors, invariant))
    return found


@cache
def _eigenvectors(block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A's eigenvalues on a block, its eigenvectors as columns, and their inverse."""
    change = block.orthogonalizer()
    half = change @ block.weighted_sum(_weights(block.group)) @ np.linalg.inv(change)
    values, vectors = np.linalg.eigh(half + half.T)
    vectors = np.linalg.solve(change, vectors)
    return values, vectors, np.linalg.inv(vectors)


def _weights(group: Group) -> np.ndarray:
    return np.random.RandomState(0).standard_normal(size=(group.order,))


def _restrict(
    values: np.ndarray, vectors: np.ndarray, inverse: np.ndarray, value: float
) -> tuple[np.ndarray, np.ndarray]:
    inside = np.abs(values - value) <= _SAME_EIGENVALUE
    return _tidy(inverse[inside]), _tidy(vectors[:, inside])


def _tidy(array: np.ndarray) -> np.ndarray:
    """Zero what is only rounding, so that it costs no arithmetic."""
    return np.where(np.abs(array) < 1e-13, 0.0, array)
