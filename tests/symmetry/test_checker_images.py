import numpy as np
import pytest

import equijax as ej
from equijax.symmetry.checker.check import Checker
from equijax.symmetry.play.programs import EnvPrograms

pytestmark = pytest.mark.usefixtures("brief_play")

FLIP = [[[1, 0], [0, -1]]]


@pytest.mark.parametrize(
    "name", ["PredatorPrey-v0", "Catch-bsuite", "Snake-misc", "Breakout-MinAtar", "Asterix-MinAtar"]
)
def test_a_known_symmetry_passes_and_fails_without_its_action_map(name):
    checker, true = Checker(EnvPrograms(*ej.make_env(name))), ej.symmetry_of(name, full=True)
    report = checker.check(true, ej.state_map_of(name, true))
    assert report and not true.approximate, str(report)
    image = true.obs
    wrong = ej.Symmetry.from_generators(
        image.channels.generators[:1], [np.eye(true.action.dim)], plane=image.plane.generators[:1], shape=image.shape
    )
    assert checker.check(wrong, ej.state_map_of(name, wrong)).verdict == "fail"


def test_space_invaders_is_approximate_and_needs_its_channel_swap():
    name = "SpaceInvaders-MinAtar"
    checker, true = Checker(EnvPrograms(*ej.make_env(name))), ej.symmetry_of(name)
    ours = checker.check(true, ej.state_map_of(name, true))
    assert true.approximate and all(pixel.endswith(", 5)") for pixel in ours.findings[0].disagreeing)  # aliens' bullets
    unswapped = ej.Symmetry.from_generators([np.eye(6)], true.action.generators, plane=FLIP, shape=(10, 10))
    (finding,) = checker.check(unswapped, ej.state_map_of(name, unswapped)).findings
    assert finding.verdict == "fail" and {pixel[-2] for pixel in finding.disagreeing} == {"2", "3"}


def test_there_is_no_state_map_for_a_move_that_the_game_lacks():
    upside_down = ej.Symmetry.from_generators([np.eye(4)], [np.eye(3)], plane=[[[-1, 0], [0, 1]]], shape=(10, 10))
    assert ej.state_map_of("Breakout-MinAtar", upside_down) is None
