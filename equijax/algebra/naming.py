"""The customary name of a group that was given by any generators."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from math import factorial, lcm

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from equijax.algebra.groups import Group, cyclic, dihedral, symmetric

MAX_NAMED_ORDER = 5040
_MOST_FACTORS = 6
_QUATERNIONS = [[1, 2, 3, 0, 5, 6, 7, 4], [4, 7, 6, 5, 2, 1, 0, 3]]
_Profile = Counter[tuple[int, int, int]]


@cache
def customary_name(group: Group) -> str | None:
    """Such as `D4 × C2`, for a product of cyclic, dihedral and symmetric groups, A4 and Q8. Otherwise None.

    A group is recognised by how many of its elements have each order, number of conjugates and number of square roots.
    """
    if group.order > MAX_NAMED_ORDER:
        return None
    own = _profile(group)
    for count in range(1, _MOST_FACTORS + 1):
        for names in _factorings(group.order, count, list(_factors(group.order))):
            if _product(names) == own:
                return " × ".join(names)
    return None


def _factors(order: int) -> Iterator[tuple[str, int]]:
    """The names and orders of the groups that could be factors, in the order in which a name lists them."""
    divisors = [n for n in range(order, 1, -1) if order % n == 0]
    yield from ((f"D{n // 2}", n) for n in divisors if n % 2 == 0 and n >= 6)
    yield from ((f"S{n}", factorial(n)) for n in range(7, 3, -1) if order % factorial(n) == 0)
    yield from ((name, size) for name, size in (("A4", 12), ("Q8", 8)) if order % size == 0)
    yield from ((f"C{n}", n) for n in divisors)


def _factorings(order: int, count: int, factors: list[tuple[str, int]]) -> Iterator[list[str]]:
    if not count:
        yield from [[]] if order == 1 else []
        return
    for place, (name, size) in enumerate(factors):
        if order % size == 0:
            yield from ([name, *rest] for rest in _factorings(order // size, count - 1, factors[place:]))


def _product(names: list[str]) -> _Profile:
    total: _Profile = Counter({(1, 1, 1): 1})
    for name in names:
        combined: _Profile = Counter()
        for (order, conjugates, roots), count in total.items():
            for other, times in _profile_of_name(name).items():
                combined[lcm(order, other[0]), conjugates * other[1], roots * other[2]] += count * times
        total = combined
    return total


@cache
def _profile_of_name(name: str) -> _Profile:
    special = {"A4": [[1, 2, 0, 3], [1, 0, 3, 2]], "Q8": _QUATERNIONS}
    if name in special:
        return _profile(Group.from_permutations(special[name]))
    return _profile({"C": cyclic, "D": dihedral, "S": symmetric}[name[0]](int(name[1:])))


def _profile(group: Group) -> _Profile:
    elements = np.arange(group.order)
    # Entry [h, g] is the product gh.
    table = group.extend(elements.astype(np.int16), lambda products, k: group.successors[products, k])

    orders, powers = np.zeros(group.order, int), elements
    for exponent in range(1, group.order + 1):
        orders[(powers == 0) & (orders == 0)] = exponent
        if orders.all():
            break
        powers = table[elements, powers]
    conjugated = np.concatenate([table[g, table[elements, group.inverses[g]]] for g in group.generators])
    links = sparse.coo_array((np.ones(len(conjugated)), (np.tile(elements, group.num_generators), conjugated)))
    classes = connected_components(links, directed=False)[1]
    roots = np.bincount(table[elements, elements], minlength=group.order)
    return Counter(zip(orders.tolist(), np.bincount(classes)[classes].tolist(), roots.tolist(), strict=True))
