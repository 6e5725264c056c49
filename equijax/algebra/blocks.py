"""Blocks: the sets of features that a representation moves among themselves."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from equijax.algebra.arrays import TOLERANCE, Generators, SignedPermutations, frozen, signed_permutations
from equijax.algebra.groups import Group
from equijax.errors import InputError

_ROUNDING = 1e-12


class Block:
    """A representation whose features do not fall into independent sets. Equal matrices, equal blocks."""

    def __init__(self, group: Group, generators: Generators) -> None:
        self.group = group
        self.steps = generators if isinstance(generators, SignedPermutations) else signed_permutations(generators)
        """Each generator's (permutation, signs); None if the matrices mix features."""
        self._given = generators
        arrays = np.array(self.steps or generators, float) + 0.0
        self.dim: int = arrays.shape[-1]
        self._content = (group, self.steps is None, arrays.tobytes())

    @cached_property
    def generators(self) -> np.ndarray:
        """(generators, dim, dim). A block with `steps` builds them only when asked."""
        return frozen(self._given.matrices() if isinstance(self._given, SignedPermutations) else self._given + 0.0)

    @cached_property
    def matrices(self) -> np.ndarray:
        """(order, dim, dim)."""
        return self.group.extend(np.eye(self.dim), lambda matrix, k: matrix @ self.generators[k])

    @property
    def only_permutes(self) -> bool:
        return self.steps is not None and bool((self.steps[1] > 0).all())

    @cached_property
    def moves(self) -> SignedPermutations | None:
        """Like `steps`, for every element: each (order, dim)."""
        if self.steps is None:
            return None
        permutations, signs = self.steps
        table = self.group.extend(
            np.array([np.arange(self.dim), np.ones(self.dim)], np.int32),
            lambda move, k: (permutations[k][move[0]], move[1] * signs[k][move[0]]),
        )
        return SignedPermutations(table[:, 0], table[:, 1])

    @cached_property
    def character(self) -> np.ndarray:
        """(order,): the trace of each matrix."""
        if self.moves is None:
            return frozen(np.trace(self.matrices, axis1=1, axis2=2))
        permutations, signs = self.moves
        return frozen((signs * (permutations == np.arange(self.dim))).sum(axis=1))

    def matrix(self, g: int) -> np.ndarray:
        """(dim, dim): one element's matrix."""
        return self.matrices[g] if self.moves is None else self.moves.select([g]).matrices()[0]

    def weighted_sum(self, weights: np.ndarray) -> np.ndarray:
        """(dim, dim): Σ weights[g] * matrices[g]."""
        if self.moves is None:
            return np.tensordot(weights, self.matrices, 1)
        places = self.moves[0] + self.dim * np.arange(self.dim)
        return np.bincount(places.ravel(), (weights[:, None] * self.moves[1]).ravel(), self.dim**2).reshape(
            self.dim, -1
        )

    def orthogonalizer(self) -> np.ndarray:
        """The symmetric T for which every T M T⁻¹ is orthogonal."""
        if self.steps is not None:
            return np.eye(self.dim)
        values, vectors = np.linalg.eigh((self.matrices.swapaxes(1, 2) @ self.matrices).mean(axis=0))
        return (vectors * np.sqrt(values)) @ vectors.T

    @cached_property
    def skew(self) -> float:
        """The condition number of `orthogonalizer`: 1 if the matrices are orthogonal."""
        return 1.0 if self.steps else float(np.linalg.cond(self.orthogonalizer()))

    def relation_errors(self) -> np.ndarray:
        """(order, generators): how far M(g) M(generator) is from the matrix of their product."""
        successors = self.group.successors
        if self.steps is None or self.moves is None:
            with np.errstate(over="ignore", invalid="ignore"):
                errors = self.matrices[:, None] @ self.generators - self.matrices[successors]
                # Each entry against its own size, so that features in very different units hide nothing.
                scale = (np.abs(self.matrices[:, None]) @ np.abs(self.generators)).max(axis=(0, 1), keepdims=True)
                return np.nan_to_num((np.abs(errors) / np.maximum(scale, 1e-300)).max(axis=(2, 3)), nan=np.inf)
        # The table holds a generator's own move only if no earlier one is the same element.
        (steps, flips), (permutations, signs) = np.array(self.steps, np.int32), self.moves
        wrong = steps[:, permutations] != permutations[successors.T]
        wrong |= signs * flips[:, permutations] != signs[successors.T]
        return wrong.any(axis=2).T.astype(float)

    def __repr__(self) -> str:
        if self.dim == 1:
            return "trivial" if self.only_permutes else "sign"
        if self.only_permutes:
            return "regular" if self.dim == self.group.order else f"permutation({self.dim})"
        return f"{'signed' if self.steps else 'matrix'}({self.dim})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Block) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)


def linked_features(links: np.ndarray) -> list[np.ndarray]:
    """The connected sets of features, by first feature, given (2, n) pairs that link all of them."""
    labels = first_linked(links)
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def first_linked(links: np.ndarray) -> np.ndarray:
    """For each index, the least one that a chain of the (2, n) pairs joins it to."""
    labels = np.arange(links.max() + 1)
    while (labels[links[0]] != labels[links[1]]).any():
        ends = labels[links]
        np.minimum.at(labels, ends.max(axis=0), ends.min(axis=0))
        while (labels != labels[labels]).any():
            labels = labels[labels]
    return labels


def verified(block: Block) -> Block:
    """Refuse a block that breaks its group's relations; remove the rounding errors of one that keeps them."""
    errors = block.relation_errors()
    if errors.max() > TOLERANCE:
        raise InputError(_broken_relation(block, int(errors.max(axis=0).argmax())))
    if block.moves is not None:
        return block
    for _ in range(2):  # averaging a near-representation over the group squares its error
        if block.relation_errors().max() > _ROUNDING:
            steps = np.linalg.inv(block.matrices)[:, None] @ block.matrices[block.group.successors]
            block = Block(block.group, steps.mean(axis=0))
    skew = np.abs(block.generators.swapaxes(1, 2) @ block.generators - np.eye(block.dim)).max()
    if _ROUNDING < skew < TOLERANCE:
        change = block.orthogonalizer()
        block = Block(block.group, change @ block.generators @ np.linalg.inv(change))
    return block


def _broken_relation(block: Block, suspect: int) -> str:
    group = block.group
    cause = f"products with generator {suspect} do not follow the group's relations"
    for number in range(group.num_generators):
        expected, power = 1, group.generators[number]
        while power:
            expected, power = expected + 1, group.successors[power, number]
        order = _order(block, number)
        if order is None or expected % order:
            found = "has no finite order" if order is None else f"has order {order}"
            cause = f"generator {number} has order {expected} in the group, but its matrix {found}"
            break
    return (
        f"These matrices do not represent {group}: {cause}. Check the generators' order, signs and transposes, "
        "give entries to 7 digits or more, or let Group.from_matrices find the group."
    )


def _order(block: Block, number: int) -> int | None:
    """The least power of one generator's matrix that is the identity, if there is one."""
    if block.steps:
        images = block.steps.on_directions()[number]
        cycles = first_linked(np.stack([np.arange(len(images)), images]))
        return math.lcm(*np.unique(cycles, return_counts=True)[1].tolist())
    try:
        return Group.from_matrices([block.generators[number]]).order
    except InputError:
        return None
