"""The group's Fourier basis, in which an equivariant weight is block diagonal.

Every equivariant W commutes with A = Σ a_g (M_g + M_g⁻¹), so it maps each eigenspace of A on the
input to the eigenspace with the same eigenvalue on the output. Generic a_g make these "bands" small.
"""

import itertools
from functools import cache
from typing import NamedTuple

import numpy as np

from equijax.algebra.basis import Basis
from equijax.algebra.blocks import Block
from equijax.algebra.groups import Group
from equijax.algebra.symmetrizer import written_out

_SAME_EIGENVALUE = 1e-8


class Side(NamedTuple):
    """One part of a layer's input or output, within the layer's bands."""

    analysis: np.ndarray
    """(sizes.sum(), block dim): from a block's features to the bands, one after another."""
    synthesis: np.ndarray
    """(block dim, sizes.sum()): the way back."""
    sizes: np.ndarray
    """(bands,): how much of each band the block has."""

    @property
    def slices(self) -> list[slice]:
        return [slice(*ends) for ends in itertools.pairwise([0, *np.cumsum(self.sizes).tolist()])]


class Bands(NamedTuple):
    """The bands that a layer's input and output have in common."""

    inputs: list[Side]
    outputs: list[Side]
    invariant: int | None
    """The band of the features that no element changes, where a bias lives."""


@cache
def bands(basis: Basis) -> Bands:
    """The bands of an equivariant basis."""
    inputs, outputs = ([_eigenvectors(part.block) for part in rep.parts] for rep in (basis.rep_in, basis.rep_out))
    values = np.sort(np.concatenate([own for own, _, _ in inputs]))
    values = values[np.diff(values, prepend=-np.inf) > _SAME_EIGENVALUE]
    values = values[_matches(values, np.concatenate([own for own, _, _ in outputs])).any(axis=1)]

    def side(own: np.ndarray, vectors: np.ndarray, inverse: np.ndarray) -> Side:
        band, kept = _matches(values, own).nonzero()
        return Side(_tidy(inverse[kept]), _tidy(vectors[:, kept]), np.bincount(band, minlength=len(values)))

    invariant = np.flatnonzero(_matches(values, 2 * _weights(basis.rep_in.group).sum(keepdims=True))).tolist()
    return Bands([side(*eigen) for eigen in inputs], [side(*eigen) for eigen in outputs], next(iter(invariant), None))


@cache
def vectors_in_bands(basis: Basis, part_out: int, part_in: int) -> list[np.ndarray]:
    """For each band, (rank, its size out, its size in): one link's vectors, which are zero between bands."""
    side_out, side_in = bands(basis).outputs[part_out], bands(basis).inputs[part_in]
    whole = _tidy(side_out.analysis @ written_out(basis.links[part_out][part_in].vectors) @ side_in.synthesis)
    return [whole[:, rows, columns].copy() for rows, columns in zip(side_out.slices, side_in.slices, strict=True)]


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


def _matches(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.abs(first[:, None] - second) <= _SAME_EIGENVALUE


def _tidy(array: np.ndarray) -> np.ndarray:
    """Zero what is only rounding, so that it costs no arithmetic."""
    return np.where(np.abs(array) < 1e-13, 0.0, array)
