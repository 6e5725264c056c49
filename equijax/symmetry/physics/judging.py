"""The verdict on one generator, from random play in a `Simulator`."""

import dataclasses
from functools import partial
from typing import Any

import numpy as np

from equijax.spaces import ActionSpace
from equijax.symmetry.checker.flat_symmetry import Generator
from equijax.symmetry.checker.report import Coverage, Finding
from equijax.symmetry.physics.candidates import (
    LONGEST_PERMUTED,
    MOST_CANDIDATES,
    Candidate,
    Prober,
    model_candidates,
    plain_candidates,
)
from equijax.symmetry.physics.findings import far_from_symmetric, finding_of, nearly
from equijax.symmetry.physics.pairs import Claim, Pairs, Yardstick
from equijax.symmetry.physics.read_off import read_off
from equijax.symmetry.physics.simulator import NO_RESET, Simulator, play_randomly

_CONTACTS = "contacts: the copy has spheres for shapes with edges, flat ground and round cones of friction"


class PhysicsChecker:
    """Judges any number of generators against one round of random play.

    Attributes:
        candidates: The maps on the state that a generator may go with.
        rest: The model at rest, if the simulator has one.
    """

    def __init__(self, simulator: Simulator, space: ActionSpace, seed: int) -> None:
        self.simulator, self.play = simulator, play_randomly(simulator, space, np.random.default_rng(seed))
        self.yardstick = Yardstick(simulator, self.play)
        if simulator.model is None:
            self.candidates = plain_candidates(simulator.size)
        else:
            from equijax.symmetry.robots.rest_pose import RestPose  # it imports MuJoCo

            self.rest = RestPose(simulator.model)
            self.candidates = model_candidates(self.rest)

    def coverage(self) -> Coverage:
        obs, endings = self.play.results[:, : self.yardstick.features], self.play.results[:, -self.simulator.size - 1]
        return Coverage(
            samples=len(obs),
            steps=len(obs),
            episodes=int((self.play.script.seeds != NO_RESET).sum()),
            terminations=int((endings % 2).sum()),
            rarest_event=len(obs) // 7,
            low=tuple(obs.min(axis=0).tolist()),
            high=tuple(obs.max(axis=0).tolist()),
        )

    def judge(self, number: int, generator: Generator, states: np.ndarray) -> Finding:
        """`states` are those of random play, with whatever they hold beyond the physics already transformed."""
        prober = Prober(self.simulator, self.play, self.yardstick, states)
        judge = partial(self._judge_candidate, number, generator, states, prober)
        likeliest, findings = prober.likeliest(generator, self.candidates[:MOST_CANDIDATES]), []
        for candidate in likeliest:
            if (finding := judge(candidate)).verdict in ("pass", "nearly"):
                return finding
            findings.append(finding)
        if undecided := [finding for finding in findings if finding.verdict == "cannot tell"]:
            return undecided[0]
        failure = min(findings, key=lambda finding: len(finding.disagreeing))

        # The symmetry may be of a kind that no candidate is, such as a mirror of one robot among two.
        dictated, is_forced = read_off(self.play, generator, likeliest[0].on_states, self.simulator.model)
        if dictated.fingerprint() not in {candidate.on_states.fingerprint() for candidate in likeliest}:
            finding = judge(Candidate(dictated, []))
            if finding.verdict == "pass":
                return finding
        if is_forced or not any(name.startswith("feature") for name in failure.disagreeing):
            return failure
        if doubt := self._doubt(generator):
            reason = f"no state was found that shows the transformed observation: {doubt}, or train with --approximate"
            return Finding(number, "cannot tell", reason, compared=len(self.play.results))
        return failure

    def _doubt(self, generator: Generator) -> str | None:
        """Why the right map on the state might not be among the candidates."""
        if len(self.candidates) > MOST_CANDIDATES:
            return "the model has too many symmetries to try them all. Check it with fewer loose objects"
        if generator[0].nnz > generator[0].shape[0] and (np.abs(generator[0].data) % 1).any():
            return "the generator mixes features, and no turn of the model fits it. Check its matrix"
        if self.simulator.model is None and self.simulator.size > LONGEST_PERMUTED:
            return "the state is too long to try every order of its numbers. For the check, observe it as it is"
        return None

    def _judge_candidate(
        self, number: int, generator: Generator, states: np.ndarray, prober: Prober, candidate: Candidate
    ) -> Finding:
        claim = Claim(generator, candidate.on_states)
        real = self._pairs(claim, states, self.simulator.model)
        if candidate.matchings:
            finding, model = self._judge_model(number, real, states, candidate)
        else:
            finding, model = self._finding(number, real), real.model
        if finding.verdict in ("pass", "nearly") and (recentred := prober.recentred(claim)):
            found = self._pairs(Claim(generator, recentred), states, model).disagreement
            if found.certain[: self.yardstick.features + 2].any():
                reason = (
                    "the steps agree only if a part of the state that the observation hides, such as a goal, is "
                    "mirrored too, but episodes start it on one side. To a policy the environment then looks "
                    "lopsided. Correct the symmetry, or observe that part of the state"
                )
                return Finding(number, "cannot tell", reason, compared=finding.compared)
        return finding

    def _judge_model(self, number: int, real: Pairs, states: np.ndarray, candidate: Candidate) -> tuple[Finding, Any]:
        """The finding for a map that comes from the model, and the model on which it was made."""
        from equijax.symmetry.robots.contacts import rounded
        from equijax.symmetry.robots.symmetrising import best_fit, symmetrised

        matching, found = best_fit(self.rest, candidate.matchings)
        physical = tuple(own.description for own in found if not own.is_marker)
        everything = tuple(own.description for own in found)
        if not all(own.is_slight for own in found):
            return far_from_symmetric(finding_of(number, real, self.simulator.remedy, False), physical), real.model

        # Sites and the origins of bodies are moved, and so reported, only if the task turns out to depend on them.
        for changed in dict.fromkeys([physical, everything]):
            model = symmetrised(self.rest, matching, markers=changed != physical) if changed else real.model
            pairs = self._pairs(real.claim, states, model) if changed else real
            if (finding := self._finding(number, pairs)).verdict == "pass":
                return (nearly(finding, real, changed) if changed else finding), model
        # The environment may make up for its model, as by scaling the action of a weaker motor.
        if physical and (as_it_is := self._finding(number, real)).verdict == "pass":
            return as_it_is, real.model
        if self._blames_contacts(pairs) and self.simulator.can_reshape:
            model = rounded(self.rest, model)
            if (again := self._finding(number, self._pairs(real.claim, states, model))).verdict == "pass":
                verdict = nearly(again, real, (_CONTACTS, *everything))
                return (verdict if verdict.verdict == "nearly" else finding), model
            finding = again
        prefix = "even on a symmetrised copy of the model, " if everything else ""
        return dataclasses.replace(finding, reason=prefix + finding.reason), model

    def _pairs(self, claim: Claim, states: np.ndarray, model: Any) -> Pairs:
        scripts = self.play.script, claim.on_script(self.play.script._replace(states=states))
        known = self.play.results if model is self.simulator.model else None
        return Pairs(self.simulator, self.yardstick, claim, scripts, model, known)

    def _finding(self, number: int, pairs: Pairs) -> Finding:
        return finding_of(number, pairs, self.simulator.remedy, self._blames_contacts(pairs))

    def _blames_contacts(self, pairs: Pairs) -> bool:
        """Whether the differences could come from contacts that MuJoCo does not find or resolve symmetrically."""
        found = pairs.disagreement
        # Where the shapes can be rounded, the steps on that copy will show whether the task is lopsided too.
        from_physics = found.certain[pairs.features + 2 :].any() and (self.simulator.can_reshape or not found.in_task)
        # A wrong map on the actions would spoil the steps without contact too.
        if (model := pairs.model) is None or not from_physics or pairs.physics_agrees.mean() < 0.05:
            return False
        from equijax.symmetry.robots.contacts import has_uneven_contacts

        velocities = slice(model.nq, model.nq + model.nv)
        return has_uneven_contacts(self.rest, model, pairs.claim.on_states.matrix[velocities, velocities])
