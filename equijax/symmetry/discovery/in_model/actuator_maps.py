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
        return [own for own in self.differences if own.is_obstacle]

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
        ways.setdefault(np.concatenate(actuators).tobytes(), []).append((matching, actuators))
    found = ActuatorMaps([], [])
    for alike in ways.values():
        actuators = alike[0][1]
        if actuators.matched.all() and not adds_to([own.matrix for own in found.generators], matrix_of(*actuators[:2])):
            continue
        fits = (
            ActuatorMap(
                describe_turn(matching.world.turn), actuators, differences(rest, matching) + _servos(rest, matching)
            )
            for matching, actuators in alike[:_MOST_WAYS]
        )
        best = min(fits, key=lambda own: (len(own.obstacles), sum(not one.is_slight for one in own.differences)))
        (found.rejected if best.obstacles else found.generators).append(best)
    return found


def _servos(rest: RestPose, matching: Matching) -> list[Difference]:
    """A servo's control is an angle, and no sign can mirror one whose joint counts from another 0."""
    model = rest.model
    servos = np.flatnonzero((model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT) & (model.actuator_biasprm[:, 1] != 0))
    return [
        Difference(f"servo {model.actuator(servo).name or servo} counts from another zero than its image", 1, False)
        for servo in servos.tolist()
        if abs(matching.joint_offsets[model.actuator_trnid[servo, 0]]) > 1e-3
    ]
