"""A subgroup that is small enough to train with, and few generators for the whole group."""

import numpy as np

from equijax.algebra.groups import Group
from equijax.algebra.symmetry import Symmetry
from equijax.symmetry.file_writing import table_of

MAX_TRAINED_ORDER = 16
"""A hidden channel has one feature for each element, so a layer's cost grows with the square of the order."""
_MOST_CONSIDERED = 2048


def generators_to_train_with(symmetry: Symmetry) -> list[int]:
    """Elements that generate a group of at most `MAX_TRAINED_ORDER`, which moves the actions in the most ways.

    An element that moves the actions and no observation is left out, because a policy would have to ignore the
    difference between those actions, and on a continuous axis could only choose 0.
    """
    group = symmetry.group
    tables = [table_of(symmetry, g) for g in range(min(group.order, _MOST_CONSIDERED))]
    on_actions = [repr({k: v for k, v in table.items() if k.startswith("action")}) for table in tables]
    unmoved = _on_obs(tables[0])
    allowed = {0} | {g for g, table in enumerate(tables) if _on_obs(table) != unmoved}
    products = {g: group.right_products(g) for g in sorted(allowed, key=lambda g: len(repr(tables[g])))[:256]}
    chosen: list[int] = []

    def merit(generators: list[int]) -> tuple[int, int]:
        elements = _closure([products[g] for g in generators], MAX_TRAINED_ORDER)
        if len(elements) > MAX_TRAINED_ORDER or not elements <= allowed:
            return 0, 0
        ways = len({on_actions[g] for g in elements})
        # Of a large group, an element that moves no action is worth its cost only if no element moves one.
        return ways, len(elements) * (1 if group.order <= MAX_TRAINED_ORDER or ways == 1 else -1)

    while merit([*chosen, best := max(products, key=lambda g: merit([*chosen, g]))]) > merit(chosen):
        chosen.append(best)
    return chosen


def completed(group: Group, first: list[int]) -> list[int]:
    """These elements, followed by as few of the group's generators as are needed to generate all of it."""
    products = {g: group.right_products(g) for g in (*first, *group.generators)}

    def order(generators: list[int]) -> int:
        return len(_closure([products[g] for g in generators], group.order))

    chosen = list(first)
    while order(chosen) < group.order:
        chosen.append(max(group.generators, key=lambda g: order([*chosen, g])))
    return chosen


def _on_obs(table: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in table.items() if not key.startswith("action") or isinstance(value, dict)}


def _closure(right_products: list[np.ndarray], most: int) -> set[int]:
    """The elements that some generate, or just over `most` of them."""
    reached, pending = {0}, [0]
    for element in pending:
        new = {int(products[element]) for products in right_products} - reached
        reached |= new
        pending += new
        if len(reached) > most:
            break
    return reached
