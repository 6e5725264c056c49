import pytest

import equijax as ej


@pytest.mark.parametrize(("env", "order"), [("CartPole-v1", 2), ("Reacher-misc", 16), ("Swimmer-misc", 960)])
def test_orders_of_the_whole_groups(env, order):
    assert ej.symmetry_of(env, full=True).group.order == order


def test_an_environment_without_a_known_symmetry_is_refused():
    with pytest.raises(ej.InputError, match="No symmetry is known"):
        ej.symmetry_of("MountainCar-v0")
