"""Finite groups, as the closure of their generators."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from equijax.algebra.arrays import (
    MAX_ENTRIES,
    TOLERANCE,
    SignedPermutations,
    as_generators,
    as_permutations,
    frozen,
    require_size,
)
from equijax.errors import InputError, require_integer

MAX_ORDER = 50_000
MAX_MATRIX_ORDER = 2_000
"""Lower than `MAX_ORDER`, because the powers of any rotation return near the identity in the end."""


class Group:
    """A finite group: a set of transformations that can be combined and undone, such as four quarter turns.

    Its elements are the numbers `range(order)`. 0 is the identity, and the others are numbered breadth-first as
    products of the generators, the few elements from which all others can be made. Build a group with `cyclic`,
    `dihedral`, `symmetric`, `Group.from_permutations`, `Group.from_matrices` or the product `g * h`. Two groups are
    equal when their generators combine in the same way.

    Args:
        successors: The table (order, generators) of each element times each generator. The functions above build it.
        name: What the group prints as.

    Attributes:
        order: The number of elements.
        num_generators: The number of generators. A representation needs one matrix for each.

    Example:
        >>> import equijax as ej
        >>> (ej.cyclic(2) * ej.dihedral(4)).order
        16
    """

    def __init__(self, successors: np.ndarray, name: str | None = None) -> None:
        self.successors = frozen(successors)
        self.order, self.num_generators = successors.shape
        self._name = name
        self._content = (successors.shape, successors.tobytes())

    @staticmethod
    def from_permutations(generators: Any) -> Group:
        """Build the group of all products of some permutations.

        Args:
            generators: The permutations, (generators, size). Each acts as `x[permutation]`.

        Returns:
            The group, with these as its generators.

        Example:
            >>> import equijax as ej
            >>> ej.Group.from_permutations([[1, 2, 0]])
            C3
        """
        permutations = as_permutations(generators).astype(np.int32)
        size = permutations.shape[1]
        return _close(
            np.arange(size, dtype=np.int32).tobytes(),
            lambda element: [row.tobytes() for row in permutations[:, np.frombuffer(element, np.int32)]],
            limit=min(MAX_ORDER, MAX_ENTRIES // size),
        )

    @staticmethod
    def from_matrices(generators: Any) -> Group:
        """Build the group of all products of some matrices. It must be finite.

        Args:
            generators: The square matrices, (generators, dim, dim).

        Returns:
            The group, with these as its generators.

        Example:
            >>> import equijax as ej
            >>> ej.Group.from_matrices([[[0, -1], [1, 0]]])
            C4
        """
        checked = as_generators(generators)
        if isinstance(checked, SignedPermutations):
            return Group.from_permutations(checked.on_directions())
        return _close_matrices(checked)

    @cached_property
    def name(self) -> str:
        """The name that the group prints as, such as C4 or D4 if it equals `cyclic(4)` or `dihedral(4)`."""
        if self._name:
            return self._name
        if self.num_generators == 1:
            return f"C{self.order}"
        if self.order % 2 == 0 and self == dihedral(self.order // 2):
            return f"D{self.order // 2}"
        return f"Group(order={self.order})"

    @property
    def generators(self) -> tuple[int, ...]:
        """The element number of each generator.

        Example:
            >>> import equijax as ej
            >>> ej.dihedral(4).generators
            (1, 2)
        """
        return tuple(self.successors[0].tolist())

    def extend(self, identity: np.ndarray, times_generator: Callable[[Any, int], Any]) -> np.ndarray:
        """Compute an array for every element, from the identity's array and the rule for multiplying by generator k."""
        require_size("The matrices or permutations of all elements", self.order, *identity.shape)
        values = np.empty((self.order, *identity.shape), identity.dtype)
        values[0] = identity
        for element, (parent, generator) in enumerate(self._spanning_tree, start=1):
            values[element] = times_generator(values[parent], generator)
        return frozen(values)

    def multiply(self, g: int, h: int) -> int:
        """Combine two elements.

        Args:
            g: The element that acts second.
            h: The element that acts first.

        Returns:
            The product gh, for which `matrices[gh] == matrices[g] @ matrices[h]` in every representation.

        Example:
            >>> import equijax as ej
            >>> ej.cyclic(4).multiply(3, 2)
            1
        """
        return int(self.products(g)[self.require_element(h)])

    def products(self, g: int) -> np.ndarray:
        """(order,): the product gh for every h."""
        return self.extend(np.array(self.require_element(g)), lambda gh, k: self.successors[gh, k])

    def subgroup(self, generators: Iterable[int]) -> Group:
        """Build the group of all products of some of this group's elements.

        Args:
            generators: The elements, which become the new group's generators.

        Returns:
            The subgroup. Its elements are numbered afresh.

        Example:
            >>> import equijax as ej
            >>> ej.cyclic(4).subgroup([2])
            C2
        """
        steps = np.array([self.right_products(h) for h in self.require_elements(generators) or [0]]).T.tolist()
        return _close(0, lambda g: steps[g])

    def right_products(self, h: int) -> np.ndarray:
        """(order,): the product gh for every g."""
        return self.inverses[self.products(self.inverses[h])[self.inverses]]

    @cached_property
    def inverses(self) -> np.ndarray:
        """For each element, the one that undoes it, as an array (order,).

        Example:
            >>> import equijax as ej
            >>> ej.cyclic(4).inverses.tolist()
            [0, 3, 2, 1]
        """
        divide_by = [np.argsort(self.products(generator)) for generator in self.generators]
        return self.extend(np.array(0), lambda inverse, k: divide_by[k][inverse])

    def require_element(self, g: object) -> int:
        """Return `g` as an int, or refuse it unless it is an element."""
        g = g.item() if getattr(g, "shape", None) == () and hasattr(g, "item") else g
        return require_integer(f"An element of {self}", g, least=0, most=self.order - 1)

    def require_elements(self, elements: Any) -> list[int]:
        if not isinstance(elements, Iterable):
            raise InputError(f"Expected a list of elements of {self}, such as its generators, got {elements!r}.")
        return [self.require_element(g) for g in elements]

    @cached_property
    def _spanning_tree(self) -> list[tuple[int, int]]:
        """For each element after the identity: the (parent, generator) that first reached it."""
        first_seen = np.unique(self.successors, return_index=True)[1]
        return [divmod(position, self.num_generators) for position in first_seen[1:].tolist()]

    def __mul__(self, other: Group) -> Group:
        """The direct product, with this group's generators first."""
        if not isinstance(other, Group):
            return NotImplemented
        left, right = self.successors.tolist(), other.successors.tolist()
        return _close(
            (0, 0),
            lambda pair: [(g, pair[1]) for g in left[pair[0]]] + [(pair[0], h) for h in right[pair[1]]],
            f"{self} × {other}",
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Group) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)

    def __repr__(self) -> str:
        return self.name


def cyclic(n: int) -> Group:
    """Build the group of rotations by multiples of 1/n of a turn. `cyclic(2)` also serves for any one mirror.

    Args:
        n: The number of elements.

    Returns:
        The group. Its one generator is the smallest rotation.

    Example:
        >>> import equijax as ej
        >>> ej.cyclic(4).order
        4
    """
    n = require_integer("The order of a cyclic group", n, most=MAX_ORDER)
    return _close(0, lambda turns: [(turns + 1) % n], f"C{n}")


def dihedral(n: int) -> Group:
    """Build the group of the rotations and reflections of a regular polygon. `dihedral(4)` is that of a square.

    Args:
        n: The number of the polygon's corners.

    Returns:
        The group, of 2n elements. Its generators are the smallest rotation and a reflection, in that order.

    Example:
        >>> import equijax as ej
        >>> ej.dihedral(4).order
        8
    """
    n = require_integer("The n of a dihedral group", n, most=MAX_ORDER // 2)

    def successors(element: tuple[int, int]) -> list[tuple[int, int]]:
        turns, handedness = element
        return [((turns + handedness) % n, handedness), (turns, -handedness)]

    return _close((0, 1), successors, f"D{n}")


def symmetric(n: int) -> Group:
    """Build the group of all permutations of n things, such as interchangeable agents.

    Args:
        n: The number of things, at most 8.

    Returns:
        The group, of n! elements. Its generators are a cycle through all n, and the swap of 0 and 1, in that order.

    Example:
        >>> import equijax as ej
        >>> ej.symmetric(3).order
        6
    """
    points = list(range(require_integer("The n of a symmetric group", n, most=8)))
    cycle, swap = points[1:] + points[:1], points[:2][::-1] + points[2:]
    return Group(Group.from_permutations([cycle, swap]).successors, f"S{n}")


def acting_together(groups: Iterable[Group]) -> Group:
    """The group whose generator k does what generator k of each of these groups does, all at once."""
    tables = [group.successors.tolist() for group in groups]
    return _close(
        (0,) * len(tables),
        lambda elements: zip(*(table[g] for table, g in zip(tables, elements, strict=True)), strict=True),
    )


def _close[Element: Hashable](
    identity: Element,
    successors_of: Callable[[Element], Iterable[Element]],
    name: str | None = None,
    limit: int = MAX_ORDER,
) -> Group:
    """Number the elements breadth-first. Stored coefficients depend on this order."""
    elements, numbers, table = [identity], {identity: 0}, []
    for element in elements:
        row = []
        for successor in successors_of(element):
            if successor not in numbers:
                numbers[successor] = len(elements)
                elements.append(successor)
            row.append(numbers[successor])
        table.append(row)
        if len(elements) > limit:
            raise _not_finite(limit)
    return Group(np.array(table, np.int64), name)


def _close_matrices(generators: np.ndarray) -> Group:
    """Close matrices that carry rounding errors, by matching each product with those already seen."""
    dim = generators.shape[1]
    if not np.allclose(np.abs(np.linalg.det(generators)), 1, atol=1e-3):
        raise _not_finite(MAX_MATRIX_ORDER)
    # A few generic row vectors tell matrices apart as well as all their rows do.
    probe = np.eye(dim) if dim <= 4 else np.random.RandomState(0).uniform(-1, 1, (4, dim))
    images = np.empty((MAX_MATRIX_ORDER + len(generators) + 1, *probe.shape))
    images[0], count = probe, 1

    def successors(element: int) -> Iterable[int]:
        nonlocal count
        for image in images[element] @ generators:
            size = np.abs(image).max()
            if size > 1e12:
                raise _not_finite(MAX_MATRIX_ORDER)
            slack = TOLERANCE * np.maximum(1, np.abs(image).max(axis=0))
            alike = np.flatnonzero(np.abs(images[:count, 0, 0] - image[0, 0]) < slack[0])
            equal = alike[(np.abs(images[alike] - image) < slack).all(axis=(1, 2))]
            if not equal.size:
                images[count], count = image, count + 1
            yield int(equal[0]) if equal.size else count - 1

    group = _close(0, successors, limit=MAX_MATRIX_ORDER)
    # Rounding that has built up over a long cycle can miss the identity, and close on a later element.
    if (np.sort(group.successors, axis=0) != np.arange(group.order)[:, None]).any():
        raise _not_finite(MAX_MATRIX_ORDER)
    return group


def _not_finite(limit: int) -> InputError:
    return InputError(
        f"These generators do not close into a finite group of at most {limit:,} elements. Use a subgroup, "
        "rotate by a whole fraction of a turn, and give matrix entries to 7 digits, or 15 for orders in the hundreds."
    )
