"""The check of an environment whose state is set from outside, or the reason why it cannot be checked."""

import contextlib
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
from equijax.spaces import ACTION_MASK, describe_space
from equijax.symmetry.checker.flat_symmetry import FlatSymmetry
from equijax.symmetry.checker.report import Coverage, Finding, Report
from equijax.symmetry.model_files import without_mujoco_warnings
from equijax.symmetry.physics.gymnasium_simulator import gymnasium_simulator
from equijax.symmetry.physics.judging import PhysicsChecker
from equijax.symmetry.physics.simulator import STEPS
from equijax.symmetry.play.programs import MAX_ENTRIES

_UNCHECKED = "or train with --approximate"


def check_by_setting_states(
    env: Any,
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
        simulator = opened_simulator(env, spec, state_map is not None, stack)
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


def opened_simulator(env: Any, spec: ObservationSpec, sets_info: bool, stack: contextlib.ExitStack) -> Any:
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
