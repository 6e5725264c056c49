"""The symmetries of a model as maps on its actuators, with no environment to try them in."""

from typing import NamedTuple

import mujoco
import numpy as np

from equijax.symmetry.discovery.in_model.signed_maps import adds_to, matrix_of
from equijax.symmetry.discovery.in_model.wording import describe_turn, precedence
from equijax.symmetry.robots.counterparts import Counterparts, of_actuators
from equijax.symmetry.robots.matching import Matching, matchings
from equijax.symmetry.robots.rest_pose import RestPose
from equijax.symmetry.robots.symmetrising import Difference, differences

_MOST_WAYS = 4
"""How many of the matchings that move the actuators alike are compared with the model."""


class ActuatorMap(NamedTuple):
    name: str
    actuators: Counterparts
    differences: list[Difference]

    @property
    def obstacles(self) -> list[Difference]:
        """What rules the map out. Shapes and inertias do not, since real robots carry lopsided covers and cables."""
        return [own for own in self.differences if not own.is_slight and not own.is_shape]

    @property
    def matrix(self) -> np.ndarray:
        return matrix_of(self.actuators.sources, self.actuators.signs)


class ActuatorMaps(NamedTuple):
    generators: list[ActuatorMap]
    """The left-right mirror comes first."""
    rejected: list[ActuatorMap]


def actuator_maps(model: mujoco.MjModel) -> ActuatorMaps:
    rest = RestPose(model)
    ways: dict[bytes, list[tuple[Matching, Counterparts]]] = {}
    for matching in sorted(matchings(rest), key=lambda own: (not own.is_rigid, precedence(own.world.turn))):
        actuators = of_actuators(rest, matching)
        ways.setdefault(np.append(actuators.sources, actuators.signs).tobytes(), []).append((matching, actuators))
    found = ActuatorMaps([], [])
    for alike in ways.values():
        if not adds_to([own.matrix for own in found.generators], matrix_of(*alike[0][1][:2])):
            continue
        fits = (
            ActuatorMap(describe_turn(matching.world.turn), actuators, differences(rest, matching))
            for matching, actuators in alike[:_MOST_WAYS]
        )
        best = min(fits, key=lambda own: (len(own.obstacles), sum(not one.is_slight for one in own.differences)))
        (found.rejected if best.obstacles else found.generators).append(best)
    return found
