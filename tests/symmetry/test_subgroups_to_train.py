import tomllib

import numpy as np
import pytest

import equijax as ej
from equijax.algebra.naming import customary_name
from equijax.symmetry.discovery.subgroups import completed, generators_to_train_with
from equijax.symmetry.file_writing import file_text

C2 = ej.cyclic(2)


@pytest.mark.parametrize(
    ("group", "name"),
    [
        (C2 * ej.cyclic(3), "C6"),
        (C2 * C2, "C2 × C2"),
        (C2 * ej.cyclic(4), "C4 × C2"),
        (ej.symmetric(3), "D3"),
        (ej.symmetric(3) * C2, "D6"),
        (ej.symmetric(5) * ej.dihedral(4), "D4 × S5"),
        (ej.Group.from_matrices([np.eye(3)[[1, 2, 0]], np.eye(3)[[1, 0, 2]], np.diag([-1, 1, 1])]), "S4 × C2"),
        (ej.Group.from_permutations([[1, 2, 3, 4, 0], [0, 2, 4, 1, 3]]), None),
    ],
)
def test_a_group_is_named_whatever_its_generators(group, name):
    assert customary_name(group) == name


def test_of_a_large_group_the_part_that_moves_the_actions_is_trained():
    whole = ej.symmetry_of("Swimmer-misc", full=True)
    trained = generators_to_train_with(whole)
    assert len(np.unique(whole.action.restrict(trained).matrices, axis=0)) == whole.group.subgroup(trained).order == 8
    assert whole.group.subgroup(completed(whole.group, trained)).order == 960


def test_a_map_that_moves_only_actions_is_not_trained():
    whole = ej.Symmetry.from_generators([np.eye(1), -np.eye(1)], [np.diag([1, -1]), np.diag([-1, 1])])
    part = whole.obs.restrict(generators_to_train_with(whole))
    assert part.matrices.ravel().tolist() == [1, -1]


def test_the_text_of_a_file_holds_any_key_and_comment():
    tables = [{"action_signs": [-1] * 80, 'pixels/"é".0': {"obs_plane": [[1, 0], [0, -1]]}}]
    assert tomllib.loads(file_text(tables, ["two\nlines", "long " * 80])) == {"generator": tables}
