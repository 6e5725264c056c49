"""Signed permutations as matrices: finding one from two tables of numbers, and combining several."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from equijax.algebra.groups import Group
from equijax.algebra.naming import customary_name
from equijax.errors import InputError


def matrix_of(sources: np.ndarray, signs: np.ndarray) -> np.ndarray:
    return np.eye(len(sources))[sources] * signs[:, None]


def matched_columns(
    images: np.ndarray, sources: np.ndarray, units: np.ndarray, signed: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """The matrix that takes each row of `sources` nearest to that of `images`, and how far each column then is off.

    Distances between columns are measured in `units`, which is (image columns, source columns).
    """
    # Rounding makes a tie of columns that are copies of each other.
    same, negated = ((cdist(images.T, sign * sources.T, "cityblock") / units).round(3) for sign in (1, -1))
    misfits, places = np.minimum(same, negated) if signed else same, np.arange(len(units)) / len(units)
    # Copies keep their order, and a column that is always 0 its place, so that a mirror is its own inverse.
    chosen = linear_sum_assignment(misfits + 1e-4 * (places[:, None] - places) ** 2)
    return matrix_of(chosen[1], np.where(misfits < same, -1, 1)[chosen]), misfits[chosen]


def adds_to(generators: list[np.ndarray], matrix: np.ndarray) -> bool:
    """Whether the matrix is no product of the generators. It adds nothing if the group would be too large to hold."""
    before = [np.eye(len(matrix)), *generators]
    try:
        return Group.from_matrices([*before, matrix]).order > Group.from_matrices(before).order
    except InputError:
        return False


def group_name(generators: list[np.ndarray]) -> str:
    try:
        group = Group.from_matrices(generators)
    except InputError:
        return "a very large group"
    return customary_name(group) or f"a group of {group.order:,} elements"
