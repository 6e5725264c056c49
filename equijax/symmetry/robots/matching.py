"""The ways in which a model's tree of links can be laid onto itself by a flip or a turn."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from equijax.symmetry.robots.rest_pose import HINGE, SLIDE, RestPose

FARTHEST = 0.25
"""Parts that land farther from each other than this share of the robot's size are not counterparts."""
_LEAST_COSINE = 0.9
_BEAM = 24
"""How many ways to match a set of links are kept. Each loose object multiplies their number."""
_UNUSUAL = 1.0
"""Added to the misfit for each tree that turns unlike the world, or takes another's place, to keep the plain ways."""


class Motion(NamedTuple):
    """A flip or turn followed by a shift: x → turn @ x + shift."""

    turn: np.ndarray
    shift: np.ndarray

    def __call__(self, point: np.ndarray) -> np.ndarray:
        return self.turn @ point + self.shift


class _Match(NamedTuple):
    """The link `target` takes the place of `source`, and likewise each of its joints."""

    target: int
    source: int
    motion: Motion
    joints: list[tuple[int, int, float, float]]
    """The target, the source, the sign, and how far from rest the target is when the source is at rest."""


_Partial = tuple[float, list[_Match]]
"""Some links that are matched, and how badly they fit."""


@dataclass(frozen=True)
class Matching:
    """One way to lay a model onto itself. In the image, part `i` does what part `sources[i]` did.

    The world and a robot may move differently, if the robot's first joints make up the difference. An arm on a
    turntable is its own image when the world turns, and only the turntable's angle changes.

    Attributes:
        world: How the world moves.
        link_sources: (bodies,), meaningful for the first body of each link.
        turns, shifts: (bodies, 3, 3) and (bodies, 3): the motion that lays a body's source onto it, both at rest.
        joint_sources, joint_signs, joint_offsets: (joints,). A hinge or slide goes to sign × source + offset.
        misfit: Grows with the differences in centres of mass, masses and axes, and with how unusual the matching is.
    """

    world: Motion
    link_sources: np.ndarray
    turns: np.ndarray
    shifts: np.ndarray
    joint_sources: np.ndarray
    joint_signs: np.ndarray
    joint_offsets: np.ndarray
    misfit: float

    @property
    def is_rigid(self) -> bool:
        """Whether every link turns as the world does."""
        return np.allclose(self.turns, self.world.turn)


def matchings(rest: RestPose) -> list[Matching]:
    """Every matching under the flips and turns that keep gravity, the identity included, with the best fit first.

    The fit may be loose. `symmetrising.differences` says what keeps a matching from being an exact symmetry.
    """
    roots, turns, found = rest.children(0), _turns(rest), []
    centres = [np.zeros(3), *rest.data.xpos[roots[:1]], *rest.data.xanchor[:1]]
    for turn in turns:
        for shift in _distinct([centre - turn @ centre for centre in centres]):
            world = Motion(turn, shift)
            options = {(a, b): _match_roots(rest, a, b, world, turns) for a in roots for b in roots}
            found += [_assembled(rest, world, *partial) for partial in _assignments(roots, options)]
    return sorted(found, key=lambda matching: round(matching.misfit, 6))


def _turns(rest: RestPose) -> list[np.ndarray]:
    """Those that permute the world's axes, and those that take a limb of a robot to a limb beside it."""
    orders, signs = itertools.permutations(range(3)), list(itertools.product([1.0, -1.0], repeat=3))
    turns = [np.eye(3)[list(order)] * own for order in orders for own in signs]
    for link in np.unique(rest.link):
        limbs = (rest.link_centres[rest.children(link)] - rest.data.xpos[link]) @ [1, 1j, 0]
        for a, b in itertools.permutations(limbs[abs(limbs) > 0.05 * rest.size][:8], 2):
            # Only an exact fit counts, or a lopsided robot would be mirrored in a tilted plane.
            for turned, flip in ((b / a, 1), (b / a.conjugate(), -1)):
                images = turned * (limbs if flip == 1 else limbs.conjugate())
                if abs(images[:, None] - limbs).min(axis=1).max() < 1e-6 * rest.size:
                    cos, sin = turned.real / abs(turned), turned.imag / abs(turned)
                    turns.append(np.array([[cos, -flip * sin, 0], [sin, flip * cos, 0], [0, 0, 1]]))
    gravity = rest.model.opt.gravity
    return _distinct([t for t in turns if np.linalg.norm(t @ gravity - gravity) <= 0.1 * np.linalg.norm(gravity)])


def _distinct(arrays: list[np.ndarray]) -> list[np.ndarray]:
    kept: list[np.ndarray] = []
    for array in arrays:
        if not any(np.abs(array - other).max() < 1e-5 for other in kept):
            kept.append(array)
    return kept


def _assignments(targets: list[int], options: dict[tuple[int, int], list[_Partial]]) -> list[_Partial]:
    """The best ways to give each target a source of its own, from the options for each (target, source)."""
    beam: list[tuple[float, list[_Match], set[int]]] = [(0.0, [], set())]
    for target in targets:
        longer = [
            (misfit + more, matches + own, used | {source})
            for misfit, matches, used in beam
            for (candidate, source), partials in options.items()
            if candidate == target and source not in used
            for more, own in partials
        ]
        beam = sorted(longer, key=lambda entry: round(entry[0], 6))[:_BEAM]
    return [(misfit, matches) for misfit, matches, _ in beam]


def _match_roots(rest: RestPose, target: int, source: int, world: Motion, turns: list[np.ndarray]) -> list[_Partial]:
    if rest.floats(target) != rest.floats(source):
        return []
    return [
        (misfit + _UNUSUAL * ((turn is not world.turn) + (target != source)), matches)
        for turn in [world.turn, *(turn for turn in turns if turn is not world.turn)]
        if np.linalg.det(turn @ world.turn) > 0
        for motion, offsets in _placements(rest, target, source, world, turn)
        for misfit, matches in _match_links(rest, target, source, motion, world.turn, offsets)
    ]


def _placements(
    rest: RestPose, target: int, source: int, world: Motion, turn: np.ndarray
) -> Iterator[tuple[Motion, np.ndarray]]:
    """The motion with this turn that differs from the world's by a move of the root's joints, and that move."""
    data, joints = rest.data, rest.joints(target)
    offsets, (here, there) = np.zeros(len(joints)), data.xpos[[target, source]]
    if rest.floats(target):
        yield Motion(turn, here - turn @ there), offsets
        return
    slides = _leading_slides(rest, target)
    if turn is not world.turn:
        remaining, others = world.turn @ turn.T, joints[slides:]
        if rest.model.jnt_type[others].tolist() != [HINGE]:
            return
        axis = data.xaxis[others[0]]
        if not np.allclose(remaining @ axis, axis):
            return
        sine = axis @ (remaining - remaining.T)[[2, 0, 1], [1, 2, 0]]
        offsets[-1] = np.arctan2(sine, np.trace(remaining) - 1)
        here, there = rest.anchors[[others[0], rest.joints(source)[-1]]]
    axes = data.xaxis[joints[:slides]].T
    offsets[:slides] = np.linalg.pinv(axes) @ (world(there) - here)
    yield Motion(turn, world(there) - axes @ offsets[:slides] - turn @ there), offsets


def _leading_slides(rest: RestPose, link: int) -> int:
    """How many slides come before the link's other joints. Their order does not matter."""
    return int(np.cumprod(rest.model.jnt_type[rest.joints(link)] == SLIDE).sum())


def _match_links(
    rest: RestPose, target: int, source: int, motion: Motion, parent_turn: np.ndarray, offsets: np.ndarray | None = None
) -> list[_Partial]:
    """The ways to lay the source and all that hangs on it onto the target."""
    model, axes = rest.model, rest.data.xaxis
    own, theirs = rest.joints(target), rest.joints(source)
    children, their_children = rest.children(target), rest.children(source)
    distance = np.linalg.norm(motion(rest.link_centres[source]) - rest.link_centres[target]) / rest.size
    same_joints = model.jnt_type[own].tolist() == model.jnt_type[theirs].tolist()
    if distance > FARTHEST or len(children) != len(their_children) or not same_joints:
        return []

    slides = _leading_slides(rest, target)
    if slides:
        theirs[:slides] = theirs[np.abs(axes[own[:slides]] @ parent_turn @ axes[theirs[:slides]].T).argmax(axis=1)]
    moved = np.vstack([axes[theirs[:slides]] @ parent_turn.T, axes[theirs[slides:]] @ motion.turn.T])
    # In a mirror, a rotation about the mirrored axis runs backwards.
    handedness = np.where(model.jnt_type[own] == HINGE, np.linalg.det(motion.turn), 1)
    cosines = np.where(model.jnt_type[own] >= SLIDE, handedness * np.sum(moved * axes[own], axis=1), 1)
    if (np.abs(cosines) < _LEAST_COSINE).any() or len(set(theirs)) < len(theirs):
        return []

    masses = rest.link_mass[[target, source]]
    misfit = distance + np.ptp(masses) / masses.max().clip(1e-12) + np.sum(1 - np.abs(cosines))
    offsets = np.zeros(len(own)) if offsets is None else offsets
    match = _Match(target, source, motion, list(zip(own, theirs, np.sign(cosines), offsets, strict=True)))
    options = {(a, b): _match_links(rest, a, b, motion, motion.turn) for a in children for b in their_children}
    return [(float(misfit + more), [match, *below]) for more, below in _assignments(children, options)]


def _assembled(rest: RestPose, world: Motion, misfit: float, matches: list[_Match]) -> Matching:
    model = rest.model
    by_link = {match.target: match for match in [_Match(0, 0, world, []), *matches]}
    of_bodies = [by_link[link] for link in rest.link]
    _, sources, signs, offsets = np.reshape(sorted(joint for match in matches for joint in match.joints), (-1, 4)).T
    sources, at_rest = sources.astype(int), model.qpos0[model.jnt_qposadr]
    return Matching(
        world,
        link_sources=np.array([match.source for match in of_bodies]),
        turns=np.array([match.motion.turn for match in of_bodies]),
        shifts=np.array([match.motion.shift for match in of_bodies]),
        joint_sources=sources,
        joint_signs=signs,
        joint_offsets=np.where(model.jnt_type >= SLIDE, offsets + at_rest - signs * at_rest[sources], 0),
        misfit=misfit,
    )
