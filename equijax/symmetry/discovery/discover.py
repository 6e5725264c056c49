"""Discovery for any environment: choosing how to search, and tidying what was found."""

import contextlib
from typing import Any

import numpy as np

from equijax.algebra.symmetry import Symmetry
from equijax.envs.adapters import as_environment
from equijax.envs.host.environment import HostEnvironment
from equijax.envs.observations import observation_spec
from equijax.envs.playground_adapter import PlaygroundEnvironment
from equijax.errors import InputError, require_integer
from equijax.spaces import describe_space
from equijax.symmetry.checker.check import Checker
from equijax.symmetry.discovery.found import Found, Table
from equijax.symmetry.discovery.in_play.trial import found_in_play
from equijax.symmetry.discovery.result import Discovery
from equijax.symmetry.discovery.subgroups import completed, generators_to_train_with
from equijax.symmetry.file_writing import table_of
from equijax.symmetry.physics.check import opened_simulator
from equijax.symmetry.play.programs import EnvPrograms
from equijax.symmetry.symmetry_file import symmetry_from_tables


def discover_symmetry(env: Any, params: Any = None, *, seed: int = 0) -> Discovery:
    """Find an environment's symmetry, and confirm it with the checker.

    A MuJoCo environment's candidates come from its model. Any other's come from random play: signed permutations of
    the features and the actions, and flips and turns of images.

    Args:
        env: An environment of any simulator, a function that makes one, or an `Environment`.
        params: The parameters of a gymnax environment, and otherwise None.
        seed: Chooses the random play.

    Returns:
        A `Discovery`, which is true if a symmetry was confirmed. Its `symmetry` is the whole group, and its
        `subgroup` the part to train with. Print it to see what was dropped, and why.

    Example:
        >>> import equijax as ej
        >>> found = ej.discover_symmetry(*ej.make_env("Pendulum-v1"))
        >>> found.name, found.generators
        ('C2', ({'obs_signs': [1, -1, -1], 'action_signs': [-1]},))
    """
    env, seed = as_environment(env, params), require_integer("seed", seed, least=0)
    return discover_with(env, checker_for(env, seed), seed)


def discover_with(env: Any, checker: Checker | None, seed: int, only_confirmed: bool = False) -> Discovery:
    """`checker` holds the play of an environment in JAX, and is None for the other simulators.

    With `only_confirmed`, an environment that can never be checked is not searched at all.
    """
    if checker:
        return _tidied(env, found_in_play(env, checker, seed, None))
    spec, space = observation_spec(env), describe_space(env.action_space)
    with contextlib.ExitStack() as stack, np.errstate(all="ignore"):
        simulator = opened_simulator(env, spec, False, stack)
        obstacle = simulator.partition(". ")[0] if isinstance(simulator, str) else None  # without its remedy
        if not obstacle and simulator.model is not None:
            from equijax.symmetry.discovery.in_model.environment import found_in_model  # it imports MuJoCo

            return _tidied(env, found_in_model(simulator, spec, space, seed))
    if only_confirmed and obstacle:
        return Discovery("cannot tell", notes=(f"Nothing can be confirmed, because {obstacle}.",))
    if isinstance(env, PlaygroundEnvironment):
        return Discovery("none", notes=(f"Nothing was searched, because {obstacle}.",))
    return _tidied(env, found_in_play(env, None, seed, obstacle))


def checker_for(env: Any, seed: int) -> Checker | None:
    in_jax = not isinstance(env, HostEnvironment | PlaygroundEnvironment)
    return Checker(EnvPrograms(env, None), seed) if in_jax else None


def _tidied(env: Any, found: Found) -> Discovery:
    """With few generators, of which those of the subgroup to train with come first."""
    if not found.generators:
        return Discovery("none", notes=tuple(found.notes))
    spec, space, notes = observation_spec(env), describe_space(env.action_space), found.notes

    def symmetry_of(tables: list[Table]) -> Symmetry:
        return symmetry_from_tables(tables, spec, space, "What was found")

    try:
        whole = symmetry_of(found.generators)
    except InputError:
        # The last generators reach farthest, and the first only exchange the last few of many like things.
        whole = symmetry_of(found.generators[-1:])
        for count in range(2, len(found.generators)):
            try:
                whole = symmetry_of(found.generators[-count:])
            except InputError:
                break
        notes = [*notes, "The whole group is too large for a symmetry file, so this is a part of it."]
    trained = generators_to_train_with(whole)
    tables = [table_of(whole, element) for element in completed(whole.group, trained)]
    subgroup = symmetry_of(tables[: len(trained)]) if trained else None
    return Discovery(found.verdict, symmetry_of(tables), subgroup, tuple(tables), tuple(notes))
