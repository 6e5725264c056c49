"""Checking a symmetry on any simulator, with a suggestion in place of each generator that fails."""

from typing import Any

from equijax.algebra.symmetry import Symmetry
from equijax.envs.adapters import as_environment
from equijax.symmetry.checker.check import StateMap
from equijax.symmetry.checker.report import Report
from equijax.symmetry.discovery.discover import checker_for
from equijax.symmetry.discovery.suggestions import with_suggestions
from equijax.symmetry.physics.check import check_by_setting_states


def check_symmetry(
    env: Any, params: Any, symmetry: Symmetry, *, state_map: StateMap | None = None, seed: int = 0
) -> Report:
    """Check that the mirror image of each step of random play is a step of the environment too.

    For each generator g, it compares step(g·state, g·action) with g·step(state, action). Random steps are compared
    in distribution, and resets need not be symmetric.

    Args:
        env: An environment of gymnax, Gymnasium or MuJoCo Playground, a function that makes one, or an `Environment`.
        params: The parameters of a gymnax environment, and otherwise None.
        symmetry: The symmetry to check.
        state_map: A function from a generator's number and a state to the transformed state. Without it, the
            checker looks for the state that shows the transformed observation. On Playground only the `info` of its
            result is used, and on Gymnasium it is refused.
        seed: Chooses the random play.

    Returns:
        A `Report`, whose `verdict` is "pass", "fail" or "cannot tell", or "nearly" for a MuJoCo model that is
        slightly lopsided. Print it for the reasons.

    Example:
        >>> import equijax as ej
        >>> ej.check_symmetry(*ej.make_env("CartPole-v1"), ej.symmetry_of("CartPole-v1")).verdict
        'pass'
    """
    env = as_environment(env, params)
    checker = checker_for(env, seed)
    report = checker.check(symmetry, state_map) if checker else check_by_setting_states(env, symmetry, state_map, seed)
    return report if state_map else with_suggestions(report, symmetry, env, checker, seed)
