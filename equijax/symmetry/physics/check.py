"""The verdict on each generator, for an environment whose state is set from outside."""

import contextlib
import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from equijax.algebra.symmetry import Symmetry
from equijax.envs.host.environment import HostEnvironment
from equijax.envs.host.gymnasium_adapter import GymnasiumEnvironment
from equijax.envs.observations import ObservationSpec, observation_spec
from equijax.envs.playground_adapter import PlaygroundEnvironment
from equijax.errors import InputError
from equijax.spaces import ACTION_MASK, ActionSpace, describe_space
from equijax.symmetry.checker.flat_symmetry import FlatSymmetry, Generator
from equijax.symmetry.checker.report import Coverage, Finding, Report
from equijax.symmetry.physics.candidates import (
    LONGEST_PERMUTED,
    MOST_CANDIDATES,
    Candidate,
    Prober,
    model_candidates,
    plain_candidates,
)
from equijax.symmetry.physics.findings import finding_of
from equijax.symmetry.physics.gymnasium_simulator import gymnasium_simulator, without_mujoco_warnings
from equijax.symmetry.physics.pairs import Claim, Pairs, Yardstick
from equijax.symmetry.physics.read_off import read_off
from equijax.symmetry.physics.simulator import NO_RESET, STEPS, Simulator, play_randomly
from equijax.symmetry.play.programs import MAX_ENTRIES

MOST_LOPSIDED = 0.1
"""A model is slightly lopsided if a step and its image differ by at most this share of a step's change, on average."""
_UNCHECKED = "or train with --approximate"


def check_by_setting_states(
    env: HostEnvironment | PlaygroundEnvironment,
    symmetry: Symmetry,
    state_map: Callable[[int, Any], Any] | None,
    seed: int,
) -> Report:
    """`check_symmetry` for Gymnasium, EnvPool and Playground."""
    spec, space = observation_spec(env), describe_space(env.action_space)
    flat = FlatSymmetry(symmetry, spec, space)
    if state_map and isinstance(env, HostEnvironment):
        raise InputError(
            "A state map is for environments written in JAX. On Gymnasium the checker finds the map on the state by "
            "itself, and EnvPool has no state to map. Leave out state_map, or --state-map."
        )
    with contextlib.ExitStack() as stack, np.errstate(all="ignore"):
        simulator = _opened(env, spec, state_map is not None, stack)
        if isinstance(simulator, str):
            findings = [Finding(number, "cannot tell", simulator) for number in range(len(flat.generators))]
            return Report(tuple(findings), Coverage(0, 0, 0, 0, 0, (), ()))
        checker, findings = PhysicsChecker(simulator, space, seed), []
        for number, generator in enumerate(flat.generators):
            states = checker.play.script.states
            if state_map:
                states = simulator.with_mapped_info(partial(state_map, number), states)
            findings.append(checker.judge(number, generator, states))
        return Report(tuple(findings), checker.coverage()).renamed(flat.name_of_feature)


def _opened(env: Any, spec: ObservationSpec, sets_info: bool, stack: contextlib.ExitStack) -> Any:
    """A `Simulator` that closes with the stack, or the reason why there is none."""
    if not isinstance(env, GymnasiumEnvironment | PlaygroundEnvironment):
        return f"this simulator gives no access to its state. Check the task in Gymnasium or Playground, {_UNCHECKED}"
    if (features := sum(spec.features().values())) > MAX_ENTRIES // STEPS:
        return (
            f"an observation holds {features:,} numbers, and in this simulator the checker compares at most "
            f"{MAX_ENTRIES // STEPS:,}. Check a version that observes less, {_UNCHECKED}"
        )
    if ACTION_MASK in spec.features():
        return f"in this simulator the checker cannot keep to legal actions. Check without the mask, {_UNCHECKED}"
    if isinstance(env, PlaygroundEnvironment):
        from equijax.symmetry.physics.playground_simulator import PlaygroundSimulator  # it imports MuJoCo

        return PlaygroundSimulator(env.env, spec, sets_info)
    stack.enter_context(without_mujoco_warnings())
    simulator = gymnasium_simulator(stack.enter_context(contextlib.closing(env.make())), spec)
    if simulator is None:
        return (
            "the checker has no access to this environment's state. Keep one MjModel and one MjData in its "
            f"attributes, or its whole state in a vector of floats named state, {_UNCHECKED}"
        )
    return stack.enter_context(contextlib.closing(simulator))


class PhysicsChecker:
    """Judges any number of generators against one round of random play."""

    def __init__(self, simulator: Simulator, space: ActionSpace, seed: int) -> None:
        self.simulator, self.play = simulator, play_randomly(simulator, space, np.random.default_rng(seed))
        self._yardstick = Yardstick(simulator, self.play)
        if simulator.model is None:
            self._candidates = plain_candidates(simulator.size)
        else:
            from equijax.symmetry.robots.rest_pose import RestPose  # it imports MuJoCo

            self._rest = RestPose(simulator.model)
            self._candidates = model_candidates(self._rest)

    def coverage(self) -> Coverage:
        obs, endings = self.play.results[:, : self._yardstick.features], self.play.results[:, -self.simulator.size - 1]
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
        prober = Prober(self.simulator, self.play, self._yardstick, states)
        judge = partial(self._judge_candidate, number, generator, states, prober)
        likeliest, findings = prober.likeliest(generator, self._candidates[:MOST_CANDIDATES]), []
        for candidate in likeliest:
            if (finding := judge(candidate)).verdict != "fail":
                return finding
            findings.append(finding)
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
            reason = f"no state was found that shows the transformed observation: {doubt}, {_UNCHECKED}"
            return Finding(number, "cannot tell", reason, compared=len(self.play.results))
        return failure

    def _doubt(self, generator: Generator) -> str | None:
        """Why the right map on the state might not be among the candidates."""
        if len(self._candidates) > MOST_CANDIDATES:
            return "the model has too many symmetries to try them all. Check it with fewer loose objects"
        if generator[0].nnz > generator[0].shape[0] and (np.abs(generator[0].data) % 1).any():
            return "the generator mixes features, and no turn of the model fits it. Check its matrix"
        if self.simulator.model is None and self.simulator.size > LONGEST_PERMUTED:
            return "the state is too long to try every order of its numbers. For the check, observe it as it is"
        return None

    def _judge_candidate(
        self, number: int, generator: Generator, states: np.ndarray, prober: Prober, candidate: Candidate
    ) -> Finding:
        claim, nominal = Claim(generator, candidate.on_states), self.simulator.model
        real = self._pairs(claim, states, nominal)
        finding, model = (
            self._judge_model(number, real, states, candidate)
            if candidate.matchings
            else (self._finding(number, real), nominal)
        )
        if finding.verdict in ("pass", "nearly") and (recentred := prober.recentred(claim)):
            found = self._pairs(Claim(generator, recentred), states, model).disagreement
            if found.certain[: self._yardstick.features + 2].any():
                reason = (
                    "the steps agree only if a part of the state that the observation hides, such as a goal, is "
                    "mirrored too, but episodes start it on one side. To a policy the environment then looks "
                    "lopsided. Correct the symmetry, or observe that part of the state"
                )
                return Finding(number, "cannot tell", reason, compared=len(self.play.results))
        return finding

    def _judge_model(self, number: int, real: Pairs, states: np.ndarray, candidate: Candidate) -> tuple[Finding, Any]:
        """The finding for a map that comes from the model, and the model on which it was made."""
        from equijax.symmetry.robots.symmetrising import differences, symmetrised

        # A flat robot has one map on its state whether or not it is flipped out of its plane.
        fits = ((matching, differences(self._rest, matching)) for matching in candidate.matchings)
        matching, differing = min(fits, key=lambda fit: (sum(not own.is_slight for own in fit[1]), len(fit[1])))
        physical, nominal = [own for own in differing if not own.is_marker], self.simulator.model
        if not all(own.is_slight for own in differing):
            finding = dataclasses.replace(
                self._finding(number, real), differences=tuple(own.description for own in physical)
            )
            if finding.verdict == "pass":
                reason = (
                    f"{finding.reason}, but the model is far from symmetric, in ways that random play never felt. "
                    "Correct the model, or if they do not matter, train with --approximate"
                )
                finding = dataclasses.replace(finding, verdict="cannot tell", reason=reason)
            return finding, nominal
        if not physical and ((finding := self._finding(number, real)).verdict == "pass" or not differing):
            return finding, nominal

        # Sites and the origins of bodies are moved, and so reported, only if the task turns out to depend on them.
        for moved in [physical] * bool(physical) + [differing] * (differing != physical):
            model = symmetrised(self._rest, matching, markers=moved is differing)
            finding = self._finding(number, self._pairs(real.claim, states, model))
            if finding.verdict == "pass":
                return self._nearly(finding, real, tuple(own.description for own in moved)), model
        # The environment may make up for its model, as by scaling the action of a weaker motor.
        if not real.differs.all(axis=0).any() and (as_it_is := self._finding(number, real)).verdict == "pass":
            return as_it_is, nominal
        return dataclasses.replace(finding, reason=f"even on a symmetrised copy of the model, {finding.reason}"), model

    def _nearly(self, symmetrised: Finding, real: Pairs, differences: tuple[str, ...]) -> Finding:
        share = real.lopsidedness()
        percent = f"{share:.1%}" if share >= 1e-3 else "less than 0.1%"
        reason = (
            f"{symmetrised.reason} on a symmetrised copy of the model. On the model itself, a step and its image "
            f"differ on average by {percent} of what a step changes"
        )
        if share <= MOST_LOPSIDED:
            return dataclasses.replace(symmetrised, verdict="nearly", reason=reason, differences=differences)
        names = self._finding(symmetrised.generator, real).disagreeing
        reason += f", and more than {MOST_LOPSIDED:.0%} is too lopsided"
        return Finding(
            symmetrised.generator, "fail", reason, names, compared=len(self.play.results), differences=differences
        )

    def _pairs(self, claim: Claim, states: np.ndarray, model: Any) -> Pairs:
        scripts = self.play.script, claim.on_script(self.play.script._replace(states=states))
        known = self.play.results if model is self.simulator.model else None
        return Pairs(self.simulator, self._yardstick, claim, scripts, model, known)

    def _finding(self, number: int, pairs: Pairs) -> Finding:
        uneven = False
        if self.simulator.model is not None:
            # Friction acts along the world's axes, which only a flip or a quarter turn keeps.
            velocities = slice(self.simulator.model.nq, self.simulator.model.nq + self.simulator.model.nv)
            turn = pairs.claim.on_states.matrix[velocities, velocities]
            uneven = self._rest.has_edges or (self._rest.collides.any() and not np.allclose(turn, turn.round()))
        return finding_of(number, pairs, self.simulator.remedy, uneven)
