"""The maps on a model's state that are worth trying in its environment."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from equijax.algebra.groups import Group
from equijax.symmetry.affine_map import AffineMap
from equijax.symmetry.discovery.in_model.wording import describe_turn, precedence
from equijax.symmetry.physics.candidates import Candidate
from equijax.symmetry.robots.matching import Matching
from equijax.symmetry.robots.rest_pose import FREE, RestPose
from equijax.symmetry.robots.state import FIELDS, split_state
from equijax.symmetry.robots.symmetrising import Difference, best_fit

_SAME_HEADING = 0.95
"""The least product of two quaternions that count as one heading, which allows 36° between them."""


class BodyMap(NamedTuple):
    """One way in which the model fits onto itself, if only loosely."""

    on_states: AffineMap
    matching: Matching
    differences: list[Difference]

    @property
    def fits(self) -> bool:
        return all(own.is_slight for own in self.differences)

    @property
    def moves(self) -> bool:
        """False for the identity, and for a flip out of the plane in which the robot moves."""
        return not np.allclose(self.on_states.matrix, np.eye(len(self.on_states.offset)))

    @property
    def period(self) -> int:
        """How often it must be applied to restore the world's axes and every part of the state."""
        return Group.from_matrices([block_diag(self.matching.world.turn, self.on_states.matrix)]).order

    @property
    def name(self) -> str:
        return describe_turn(self.matching.world.turn)


def body_maps(rest: RestPose, candidates: list[Candidate], starts: np.ndarray) -> list[BodyMap]:
    """Those that leave each floating body facing as it starts, with the left-right mirror first.

    Any other only renames a robot's front as its back, or negates a quaternion. That may well be a symmetry, but it
    relates the states of an episode to states that a policy hardly ever meets.
    """
    at_rest = np.concatenate([getattr(rest.data, name).ravel() for name in FIELDS])
    # Episodes may start at random headings, or at a slant, and then the pose in the file serves better.
    pose = max(
        (starts.mean(0), at_rest),
        key=lambda pose: sum(_likeness(rest, own, pose) >= _SAME_HEADING for own in candidates),
    )
    # Of maps that move the body alike and differ only in how the world turns, the one that turns it least serves.
    maps: dict[bytes, BodyMap] = {}
    for own in sorted(candidates, key=lambda own: -round(_likeness(rest, own, pose), 2)):
        if _likeness(rest, own, pose) >= _SAME_HEADING:
            matching, found = best_fit(rest, sorted(own.matchings, key=lambda one: precedence(one.world.turn)))
            parts = matching.turns[rest.link > 0], matching.joint_sources, matching.joint_signs, matching.joint_offsets
            maps.setdefault(
                (np.concatenate(parts, axis=None).round(4) + 0).tobytes(), BodyMap(own.on_states, matching, found)
            )
    return sorted(maps.values(), key=lambda own: precedence(own.matching.world.turn))


def _likeness(rest: RestPose, candidate: Candidate, pose: np.ndarray) -> float:
    """The least cosine between a floating body's quaternion in a pose and in its image."""
    model = rest.model
    places = split_state(model, np.arange(len(pose)))
    columns = np.vstack([model.jnt_qposadr[model.jnt_type == FREE, None] + np.arange(3, 7), places["mocap_quat"]])
    before, after = pose[columns], candidate.on_states(pose)[columns]
    return float(((before * after).sum(axis=1) / (before**2).sum(axis=1).clip(1e-12)).min(initial=1))
