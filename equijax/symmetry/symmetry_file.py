"""Symmetry files: one [[generator]] table for each generator. An omitted key means identity."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from equijax.algebra.action_checks import require_preserved
from equijax.algebra.arrays import (
    Generators,
    SignedPermutations,
    as_generators,
    as_numbers,
    require_permutation,
    signed_permutations,
)
from equijax.algebra.groups import Group
from equijax.algebra.symmetry import Symmetry
from equijax.envs.adapters import as_environment
from equijax.envs.environment import Environment
from equijax.envs.observations import ObservationSpec, observation_spec
from equijax.errors import InputError, require_choice
from equijax.spaces import ACTION_MASK, ActionSpace, by_key, describe_space
from equijax.support.files import expand_home
from equijax.symmetry.blocks.block_file import read_standalone
from equijax.symmetry.blocks.declaring import symmetry_for_env

_FORMS = ("permutation", "signs", "matrix")
_OBS_KEYS, _ACTION_KEYS = ["obs_plane", *(f"obs_{form}" for form in _FORMS)], [f"action_{form}" for form in _FORMS]


def read_symmetry(path: str | Path, env: Any, params: Any) -> Symmetry:
    """Read a symmetry file, and check it against the sizes and action bounds of an environment.

    Args:
        path: A TOML file with one `[[generator]]` table for each generator. For a dict observation, each generator
            has a table for each key that it changes, as in `[generator.state]`. Or a file that lists named blocks.
        env: An environment of gymnax, Gymnasium, EnvPool or MuJoCo Playground, or an `Environment`.
        params: The parameters of a gymnax environment, and otherwise None.

    Returns:
        The `Symmetry`. Whether the environment really has it is for `check_symmetry` to say.

    Example:
        >>> import tempfile
        >>> import equijax as ej
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = Path(folder, "mirror.toml")
        ...     _ = path.write_text("[[generator]]\\nobs_signs = [1, -1, -1]\\naction_signs = [-1]")
        ...     read_symmetry(path, *ej.make_env("Pendulum-v1")) == ej.symmetry_of("Pendulum-v1")
        True
    """
    return symmetry_in(read_standalone(expand_home(path)), as_environment(env, params), path)


def symmetry_in(content: dict[str, Any], env: Environment, path: str | Path) -> Symmetry:
    """The symmetry in the content of a file, whose path serves only for messages."""
    if "blocks" in content:
        with _naming(str(path)):
            return symmetry_for_env(content, env)
    if "generator" not in content and (misplaced := [key for key in ("block", "model") if key in content]):
        raise InputError(f"{path} has {misplaced[0]}, but no blocks. Write blocks = […] above any [table].")
    content = dict(content)
    tables = content.pop("generator", None)
    if content or not (isinstance(tables, list) and tables and all(isinstance(table, dict) for table in tables)):
        found = f", but has {next(iter(content))!r}" if content else ""
        raise InputError(f"{path} must hold only tables that each start with the line [[generator]], or blocks{found}.")
    return symmetry_from_tables(tables, observation_spec(env), describe_space(env.action_space), path)


def symmetry_from_tables(
    tables: list[dict[str, Any]], spec: ObservationSpec, space: ActionSpace, path: str | Path
) -> Symmetry:
    """The symmetry that these [[generator]] tables give on such observations and actions."""
    sizes = {key: size for key, size in spec.features().items() if key != ACTION_MASK}
    on_actions, by_generator = [], []
    for number, table in enumerate(tables):
        with _naming(f"{path}, generator {number}"):
            by_generator.append(_tables_by_key(table, list(sizes)))
            on_actions.append(_map(table, "action", space.dim))
    on_obs, planes, shapes = {}, {}, {}
    for key, size in sizes.items():
        own_tables, whole, counted = [own[key] for own in by_generator], by_key(spec.shape)[key], ""
        if any("obs_plane" in table for table in own_tables):
            if len(whole) not in (2, 3):
                subject = f"{key!r} has shape {whole}, and so its arrays" if key else f"observations of shape {whole}"
                raise InputError(f"{path} has obs_plane, but {subject} are not images. Remove it.")
            shapes[key], size, counted = whole[:2], math.prod(whole[2:]), " (one per channel, since it has obs_plane)"
        maps = []
        for number, table in enumerate(own_tables):
            with _naming(f"{path}, generator {number}, {key}" if key else f"{path}, generator {number}"):
                maps.append((_map(table, "obs", size, counted), _plane(table)))
        on_obs[key] = _joined([features for features, _ in maps])
        if key in shapes:
            planes[key] = [plane for _, plane in maps]
    with _naming(str(path)):
        symmetry = Symmetry.from_generators(on_obs.get("", on_obs), _joined(on_actions), plane=planes, shape=shapes)
        require_preserved(space, symmetry.action)
    if symmetry.group.order == 1:
        raise InputError(f"{path} declares no symmetry: every generator is the identity. Add signs or a permutation.")
    return symmetry


@contextlib.contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _tables_by_key(table: dict[str, Any], keys: list[str]) -> dict[str, dict[str, Any]]:
    """A generator's entries for each key of the observation. One array has the key "", and no table of its own."""
    inner = {name: entry for name, entry in table.items() if isinstance(entry, dict)}
    if keys == [""]:
        if inner:
            raise InputError(f"it has a table for {min(inner)!r}, but the observation is one array. Remove that line.")
        for name in table:
            require_choice("key", name, _OBS_KEYS + _ACTION_KEYS)
        return {"": table}
    for name in table.keys() - inner.keys():
        if name in _OBS_KEYS:
            raise InputError(
                f"the observation is a dict, so {name} belongs in the table of one of its keys: "
                f"{', '.join(f'[generator.{key}]' for key in keys)}."
            )
        require_choice("key", name, _ACTION_KEYS)
    for key, own in inner.items():
        if key == ACTION_MASK:
            raise InputError(f"{ACTION_MASK} moves as the actions do, and needs no table. Remove it.")
        require_choice("observation key", key, keys)
        for name in own:
            if name in _ACTION_KEYS:
                raise InputError(f"{name} stands in the table of {key!r}. Move it up, to just below [[generator]].")
            require_choice(f"key for {key}:", name, _OBS_KEYS)
    return {key: inner.get(key, {}) for key in keys}


def _plane(table: dict[str, Any]) -> np.ndarray:
    expected = "obs_plane to be a flip or a quarter turn, such as [[1, 0], [0, -1]] or [[0, 1], [-1, 0]]"
    plane = as_numbers(table.get("obs_plane", np.eye(2)), 2, expected)
    if plane.shape != (2, 2) or not signed_permutations(plane):
        raise InputError(f"Expected {expected}, got {table['obs_plane']}.")
    return plane


def _joined(maps: list[Generators]) -> Generators:
    """Single maps as one stack. Permutations become matrices only beside a matrix that mixes features."""
    if all(isinstance(one, SignedPermutations) for one in maps):
        return SignedPermutations(*map(np.concatenate, zip(*maps, strict=True)))
    return np.concatenate([one.matrices() if isinstance(one, SignedPermutations) else one for one in maps])


def _map(table: dict[str, Any], side: str, size: int, counted: str = "") -> Generators:
    """What one generator does to the observation or to the action, as a stack of one map."""

    def entry(form: str, shape: tuple[int, ...], default: np.ndarray | None = None) -> np.ndarray:
        key = f"{side}_{form}"
        values = as_numbers(table.get(key, default), len(shape), f"{key} to be numbers in the shape {shape}")
        if values.shape != shape:
            have, need = (" × ".join(map(str, sizes)) for sizes in (values.shape, shape))
            raise InputError(f"{key} has {have} entries, but the environment needs {need}{counted}.")
        return values

    if f"{side}_matrix" in table:
        if both := table.keys() & {f"{side}_permutation", f"{side}_signs"}:
            raise InputError(f"{side}_matrix cannot be combined with {min(both)}. Put both in the matrix.")
        matrix = as_generators([entry("matrix", (size, size))])
        try:
            Group.from_matrices(matrix)
        except InputError as error:
            raise InputError(f"no power of {side}_matrix is the identity. {error}") from None
        return matrix
    permutation, signs = entry("permutation", (size,), np.arange(size)), entry("signs", (size,), np.ones(size))
    require_permutation(f"{side}_permutation", permutation)
    if (np.abs(signs) != 1).any():
        raise InputError(f"{side}_signs has {signs[np.abs(signs) != 1][0]:g}. Each sign is 1 or -1.")
    return SignedPermutations(permutation[None].astype(np.intp), signs[None])
