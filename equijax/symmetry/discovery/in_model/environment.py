"""Finding the symmetry of a MuJoCo environment from its model."""

from equijax.envs.observations import ObservationSpec
from equijax.spaces import ActionSpace
from equijax.symmetry.discovery.found import Found, Outcome
from equijax.symmetry.discovery.in_model import notes
from equijax.symmetry.discovery.in_model.body_maps import body_maps
from equijax.symmetry.discovery.in_model.trials import Trials
from equijax.symmetry.physics.candidates import MOST_CANDIDATES
from equijax.symmetry.physics.judging import PhysicsChecker
from equijax.symmetry.physics.simulator import Simulator


def found_in_model(simulator: Simulator, spec: ObservationSpec, space: ActionSpace, seed: int) -> Found:
    """For a simulator that has a MuJoCo model."""
    checker = PhysicsChecker(simulator, space, seed)
    maps = body_maps(checker.rest, checker.candidates[:MOST_CANDIDATES], checker.play.starts)
    if not (usable := [own for own in maps if own.fits and own.moves]):
        idle, loose = [own for own in maps if own.fits], [own for own in maps if own.moves]
        return Found([], "none", notes.without_fit(idle, loose))
    trials = Trials(checker, spec, space, usable, seed)
    kept = trials.with_verdict("pass", "nearly") or trials.with_verdict("cannot tell")
    worst_first: list[Outcome] = ["cannot tell", "nearly", "pass"]
    verdicts = [verdict for verdict in worst_first if any(own.finding.verdict == verdict for own in kept)]
    model = checker.rest.model
    velocities = slice(model.nq, model.nq + model.nv)
    sentences = notes.on_trials([own.on_states.matrix[velocities, velocities] for own in usable], trials, kept)
    return Found([own.table for own in kept], verdicts[0] if kept else "none", sentences)
