"""Representations: how a group acts on a vector of features."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from equijax.algebra.arrays import (
    TOLERANCE,
    SignedPermutations,
    as_array,
    as_generators,
    as_numbers,
    as_permutations,
    count_generators,
    frozen,
    require_size,
)
from equijax.algebra.blocks import Block, first_linked, linked_features, verified
from equijax.algebra.groups import Group, cyclic
from equijax.errors import InputError, require_integer


class Part(NamedTuple):
    """All the copies ("channels") of one block in a representation."""

    block: Block
    features: np.ndarray
    """(channels, block.dim): where each copy's features stand."""

    @property
    def channels(self) -> int:
        return len(self.features)


class Rep:
    """A representation: how each element of a group transforms a vector of features, by a real matrix.

    Build one with `Rep.from_generators`, `Rep.from_permutations`, `regular`, `cosets` or `trivial`. The matrices need
    not be orthogonal. `a + b` concatenates features in the order written, `n * a` is `a + … + a`, and `a * b` is the
    tensor product, whose matrices are `np.kron` of theirs.

    Args:
        parts: The blocks of features that the group moves among themselves. The functions above build them.

    Attributes:
        group: The group that acts.
        dim: The number of features.

    Example:
        >>> import equijax as ej
        >>> hidden = 2 * ej.regular(ej.cyclic(2)) + ej.trivial(ej.cyclic(2))
        >>> hidden.act(1, np.arange(5.0))
        array([1., 0., 3., 2., 4.])
    """

    __array_ufunc__ = None  # so that a NumPy integer times a Rep reaches __rmul__

    def __init__(self, parts: Iterable[Part]) -> None:
        merged: dict[Block, list[np.ndarray]] = {}
        for block, features in parts:
            merged.setdefault(block, []).append(features)
        self.parts = tuple(Part(block, frozen(np.concatenate(copies))) for block, copies in merged.items())
        """One entry per distinct block, in order of first appearance."""
        self.group: Group = self.parts[0].block.group
        self.dim: int = sum(part.features.size for part in self.parts)
        self._content = tuple((part.block, part.features.tobytes()) for part in self.parts)

    @staticmethod
    def from_generators(group: Group, generators: Any) -> Rep:
        """Build a representation from the matrix of each generator.

        Args:
            group: The group.
            generators: The matrices, (group.num_generators, dim, dim). They are refused unless they combine as the
                group's generators do.

        Returns:
            The representation on vectors of `dim` features.

        Example:
            >>> import equijax as ej
            >>> ej.Rep.from_generators(ej.cyclic(4), [[[0, -1], [1, 0]]]).act(1, [1, 0]).tolist()
            [0, 1]
        """
        checked = as_generators(generators)
        _require_one_per_generator(group, count_generators(checked))
        # The split depends on the maps alone, however they were written.
        parts = _permuted_parts(group, checked) if isinstance(checked, SignedPermutations) else _parts(group, checked)
        return Rep(Part(verified(block), features) for block, features in parts)

    @staticmethod
    def from_permutations(group: Group, permutations: Any, signs: Any = None) -> Rep:
        """Build a representation that moves features and flips signs: `(g·x)[i] = signs[i] * x[permutation[i]]`.

        Args:
            group: The group.
            permutations: A permutation for each generator, (group.num_generators, dim).
            signs: 1 or -1 for each entry of `permutations`. By default no sign changes.

        Returns:
            The representation on vectors of `dim` features.

        Example:
            >>> import equijax as ej
            >>> ej.Rep.from_permutations(ej.cyclic(2), [[1, 0, 2]], [[1, 1, -1]]).act(1, [1, 2, 3]).tolist()
            [2, 1, -3]
        """
        moves = as_permutations(permutations)
        return Rep.from_generators(group, SignedPermutations(moves, np.ones(moves.shape) if signs is None else signs))

    @cached_property
    def matrices(self) -> np.ndarray:
        """The matrix of every element, (order, dim, dim), with `matrices[gh] == matrices[g] @ matrices[h]`.

        Example:
            >>> import equijax as ej
            >>> ej.regular(ej.cyclic(2)).matrices[1].tolist()
            [[0.0, 1.0], [1.0, 0.0]]
        """
        return self._assemble(range(self.group.order))

    @cached_property
    def generators(self) -> np.ndarray:
        """The matrix of each generator, (group.num_generators, dim, dim).

        Example:
            >>> import equijax as ej
            >>> ej.regular(ej.dihedral(4)).generators.shape
            (2, 8, 8)
        """
        return self._assemble(self.group.generators)

    @cached_property
    def moves(self) -> SignedPermutations | None:
        """Each element's (permutation, signs), both (order, dim); None if the matrices mix features."""
        return self._assemble_moves([part.block.moves for part in self.parts], self.group.order)

    @cached_property
    def steps(self) -> SignedPermutations | None:
        """Like `moves`, for the generators alone."""
        return self._assemble_moves([part.block.steps for part in self.parts], self.group.num_generators)

    @cached_property
    def feature_order(self) -> np.ndarray:
        """(dim,): the indices that put features, concatenated part by part, back in their places."""
        return frozen(np.argsort(np.concatenate([part.features.ravel() for part in self.parts])))

    @cached_property
    def block_numbers(self) -> np.ndarray:
        """(dim,): which copy of which block each feature belongs to, counting part by part."""
        sizes = np.repeat([part.block.dim for part in self.parts], [part.channels for part in self.parts])
        return frozen(np.repeat(np.arange(len(sizes)), sizes)[self.feature_order])

    @property
    def num_blocks(self) -> int:
        """The number of blocks, which are the sets of features that the group moves among themselves."""
        return sum(part.channels for part in self.parts)

    @property
    def only_permutes(self) -> bool:
        """Whether every element only moves features, so that any pointwise function is equivariant.

        Example:
            >>> import equijax as ej
            >>> ej.Rep.from_generators(ej.cyclic(2), [[[-1]]]).only_permutes
            False
        """
        return all(part.block.only_permutes for part in self.parts)

    def act(self, g: int, x: Any) -> Any:
        """Transform features by one element.

        Args:
            g: The element.
            x: A NumPy or JAX array, (..., dim).

        Returns:
            The result, (..., dim). Booleans and unsigned integers become floats unless they are only permuted.

        Example:
            >>> import equijax as ej
            >>> ej.regular(ej.cyclic(2)).act(1, [0.9, 0.1]).tolist()
            [0.1, 0.9]
        """
        g = self.group.require_element(g)
        x = as_array(x)
        self.require_features(x.shape)
        xp = x.__array_namespace__()
        if x.dtype.kind in "ub" and not self.only_permutes:
            x = x.astype(xp.float32)  # negating would wrap around
        moved = []
        for block, features in self.parts:
            if block.moves is None:
                # Multiply and sum, because a matrix product would round to TF32 on a GPU.
                matrix = xp.asarray(block.matrices[g], dtype=xp.result_type(x, 1.0))
                copies = (x[..., features[:, None]] * xp.reshape(matrix, (1,) * x.ndim + matrix.shape)).sum(-1)
            else:
                copies, signs = x[..., features[:, block.moves[0][g]]], block.moves[1][g]
                copies = (
                    xp.where(np.broadcast_to(signs < 0, copies.shape), -copies, copies) if signs.min() < 0 else copies
                )
            moved.append(copies.reshape(*x.shape[:-1], features.size))
        return xp.concatenate(moved, axis=-1)[..., self.feature_order]

    def restrict(self, generators: Iterable[int]) -> Rep:
        """Keep only part of the symmetry.

        Args:
            generators: The elements that generate the subgroup to keep.

        Returns:
            The same action on the same features, as a representation of `group.subgroup(generators)`.

        Example:
            >>> import equijax as ej
            >>> ej.regular(ej.cyclic(4)).restrict([2])
            Rep(C2: 2 × regular, dim=4)
        """
        elements = self.group.require_elements(generators) or [0]
        subgroup = self.group.subgroup(elements)

        def restricted(block: Block) -> Rep:
            maps = block.moves.select(elements) if block.moves else block.matrices[elements]
            return Rep.from_generators(subgroup, maps)

        return _refined((features, restricted(block)) for block, features in self.parts)

    def stabilizer(self, x: Any) -> list[int]:
        """Find the elements that leave a vector unchanged.

        Args:
            x: The vector, (dim,).

        Returns:
            Those elements. They form a subgroup, which `cosets` and `restrict` take.

        Example:
            >>> import equijax as ej
            >>> ej.regular(ej.cyclic(4)).stabilizer([1, 0, 1, 0])
            [0, 2]
        """
        x = as_numbers(x, 1, f"one vector of {self.dim} features")
        slack = TOLERANCE * np.abs(x).max()
        return [g for g in range(self.group.order) if np.abs(self.act(g, x) - x).max() <= slack]

    def require_features(self, shape: tuple[int, ...]) -> None:
        """Refuse an array shape whose last axis is not this representation's."""
        if shape[-1:] != (self.dim,):
            raise InputError(f"Expected {self.dim} features on the last axis for {self}, got shape {shape}.")

    def _assemble(self, elements: range | tuple[int, ...]) -> np.ndarray:
        shape = (len(elements), self.dim, self.dim)
        require_size("The matrices", *shape, remedy="Use Rep.act, which builds none.")
        matrices = np.zeros(shape)
        for block, features in self.parts:
            for matrix, g in zip(matrices, elements, strict=True):
                matrix[features[:, :, None], features[:, None, :]] = block.matrix(g)
        return frozen(matrices)

    def _assemble_moves(self, by_part: list[SignedPermutations | None], count: int) -> SignedPermutations | None:
        require_size("The permutations", count, self.dim)
        permutations, signs = np.empty((count, self.dim), np.intp), np.empty((count, self.dim))
        for own, (_, features) in zip(by_part, self.parts, strict=True):
            if own is None:
                return None
            permutations[:, features] = features[:, own.permutations].swapaxes(0, 1)
            signs[:, features] = own.signs[:, None]
        return SignedPermutations(frozen(permutations), frozen(signs))

    def __add__(self, other: Rep) -> Rep:
        if not isinstance(other, Rep):
            return NotImplemented
        common_group(self, other)
        return Rep([*self.parts, *(Part(block, features + self.dim) for block, features in other.parts)])

    def __mul__(self, copies: int | Rep) -> Rep:
        if isinstance(copies, Rep):
            return _tensor_product(self, copies)
        if not isinstance(copies, Integral):
            return NotImplemented
        require_size("The representation", require_integer("The number of copies", copies), self.dim)
        starts = self.dim * np.arange(copies)[:, None, None]
        return Rep(Part(block, (starts + features).reshape(-1, block.dim)) for block, features in self.parts)

    __rmul__ = __mul__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rep) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)

    def __repr__(self) -> str:
        counts: Counter[str] = Counter()
        for part in self.parts:
            counts[repr(part.block)] += part.channels
        terms = " + ".join(f"{count} × {name}" if count > 1 else name for name, count in counts.items())
        return f"Rep({self.group}: {terms}, dim={self.dim})"


def trivial(group: Group) -> Rep:
    """Build the representation of one feature that no element changes, such as a value or a reward.

    Args:
        group: The group.

    Returns:
        A representation of one feature. `n * trivial(group)` has n of them.

    Example:
        >>> import equijax as ej
        >>> ej.trivial(ej.cyclic(2)).act(1, [5]).tolist()
        [5]
    """
    _require_group(group)
    return Rep([Part(Block(group, np.ones((group.num_generators, 1, 1))), np.zeros((1, 1), np.intp))])


@cache
def regular(group: Group) -> Rep:
    """Build the usual representation of hidden layers: a feature for each element, where g moves feature h to gh.

    It only permutes, so any pointwise activation keeps the symmetry.

    Args:
        group: The group.

    Returns:
        A representation of `group.order` features. `n * regular(group)` is a hidden layer of n channels.

    Example:
        >>> import equijax as ej
        >>> ej.regular(ej.cyclic(3)).act(1, [1, 2, 3]).tolist()
        [3, 1, 2]
    """
    return cosets(group, [])


def cosets(group: Group, subgroup: Iterable[int]) -> Rep:
    """Build a narrower relative of `regular`, for the hidden layers of large groups.

    For a subgroup H, it has one feature for each set hH of elements (a coset), and g moves that feature to ghH.
    Like `regular` it only permutes.

    Args:
        group: The group.
        subgroup: Elements that generate H.

    Returns:
        A representation of `group.order` / |H| features.

    Example:
        >>> import equijax as ej
        >>> s5 = ej.symmetric(5)
        >>> ej.cosets(s5, [s5.generators[0]])
        Rep(S5: permutation(24), dim=24)
    """
    _require_group(group)
    first = elements = np.arange(group.order)
    for h in group.require_elements(subgroup):
        if first[h]:  # not yet generated by the earlier ones
            first = first_linked(np.array([np.tile(elements, 2), np.append(first, group.right_products(h))]))
    members, coset_of = np.unique(first, return_inverse=True)
    require_size(
        f"A representation of {len(members):,} features for {group}",
        *(2 * group.num_generators + 4, len(members), len(members)),
        remedy="Use the cosets of a larger subgroup.",
    )
    return Rep.from_permutations(group, [np.argsort(coset_of[group.products(g)[members]]) for g in group.generators])


def plain(features: int) -> Rep:
    """That many features with no symmetry."""
    return features * trivial(cyclic(1))


def group_of(rep: Rep) -> Group:
    """A representation's group. Anything but a Rep is refused."""
    if not isinstance(rep, Rep):
        raise InputError(f"Expected a Rep, such as 32 * regular(group), got {rep!r}.")
    return rep.group


def common_group(first: Rep, second: Rep) -> Group:
    """The group that two representations share."""
    if group_of(first) != group_of(second):
        raise InputError(f"{first} and {second} have different groups. Build both from one Group.")
    return first.group


def _require_group(group: object) -> None:
    if not isinstance(group, Group):
        raise InputError(f"Expected a Group, such as cyclic(2), got {group!r}.")


def _require_one_per_generator(group: Group, count: int) -> None:
    _require_group(group)
    if count != group.num_generators:
        raise InputError(f"{group} has {group.num_generators} generator(s), got {count}. Give one for each.")


def _parts(group: Group, matrices: np.ndarray) -> tuple[Part, ...]:
    """The blocks of some matrices, not yet checked against the group's relations."""
    links = np.array(np.nonzero(matrices.any(axis=0) | np.eye(matrices.shape[1], dtype=bool)))
    return Rep(Part(Block(group, matrices[:, own[:, None], own]), own[None]) for own in linked_features(links)).parts


def _permuted_parts(group: Group, steps: SignedPermutations) -> tuple[Part, ...]:
    """What `_parts` gives for the matrices of signed permutations, in time and memory linear in their length."""
    permutations, signs = steps
    linked = linked_features(np.stack([np.indices(permutations.shape)[1].ravel(), permutations.ravel()]))
    place_in_block = np.empty(permutations.shape[1], np.intp)
    place_in_block[np.concatenate(linked)] = np.concatenate([np.arange(len(features)) for features in linked])
    within = np.stack([place_in_block[permutations], signs.astype(np.intp)])
    copies: dict[bytes, list[np.ndarray]] = {}
    for features in linked:
        copies.setdefault(within[..., features].tobytes(), []).append(features)
    return tuple(
        Part(Block(group, SignedPermutations(within[0][:, own[0]], signs[:, own[0]])), np.array(own))
        for own in copies.values()
    )


def _refined(pieces: Iterable[tuple[np.ndarray, Rep]]) -> Rep:
    """From (copies, rep.dim) features and the rep on each copy. Blocks are ordered as by `from_generators`."""
    merged = Rep(
        Part(block, copies[:, features].reshape(-1, block.dim))
        for copies, rep in pieces
        for block, features in rep.parts
    )
    parts = (Part(block, features[np.argsort(features[:, 0])]) for block, features in merged.parts)
    return Rep(sorted(parts, key=lambda part: part.features[0, 0]))


@lru_cache(maxsize=256)
def _tensor_product(first: Rep, second: Rep) -> Rep:
    """Each pair of distinct blocks is multiplied and split once, however many channels they have."""
    common_group(first, second)
    require_size("The tensor product", first.dim, second.dim)
    return _refined(
        (
            (outer[:, None, :, None] * second.dim + inner[:, None]).reshape(-1, left.dim * right.dim),
            _product_of_blocks(left, right),
        )
        for (left, outer), (right, inner) in itertools.product(first.parts, second.parts)
    )


@cache
def _product_of_blocks(left: Block, right: Block) -> Rep:
    group, dim = left.group, left.dim * right.dim
    if left.steps and right.steps:
        permutations = left.steps[0][:, :, None] * right.dim + right.steps[0][:, None]
        signs = left.steps[1][:, :, None] * right.steps[1][:, None]
        return Rep.from_permutations(group, permutations.reshape(-1, dim), signs.reshape(-1, dim))
    require_size("The matrices of the tensor product", group.order, dim, dim)
    return Rep.from_generators(group, [np.kron(*pair) for pair in zip(left.generators, right.generators, strict=True)])
