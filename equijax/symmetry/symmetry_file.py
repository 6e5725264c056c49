"""Symmetry files: one [[generator]] table for each generator. An omitted key means identity."""

import math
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
from equijax.envs.observations import observation_features, observation_shape
from equijax.errors import InputError, require_choice
from equijax.spaces import describe_space
from equijax.support.files import expand_home
from equijax.support.toml_files import read_toml

_KEYS = ["obs_plane"] + [f"{side}_{form}" for side in ("obs", "action") for form in ("permutation", "signs", "matrix")]


def read_symmetry(path: str | Path, env: Any, params: Any) -> Symmetry:
    """The symmetry in a file, checked against the sizes and action bounds of this environment."""
    path = expand_home(path)
    content, space = read_toml(path), describe_space(env.action_space(params))
    tables = content.pop("generator", None)
    if content or not (isinstance(tables, list) and tables and all(isinstance(table, dict) for table in tables)):
        found = f", but has {next(iter(content))!r}" if content else ""
        raise InputError(f"{path} must hold only tables that each start with the line [[generator]]{found}.")
    shape, features = None, observation_features(env, params)
    if any("obs_plane" in table for table in tables):
        whole = observation_shape(env, params)
        if len(whole) not in (2, 3):
            raise InputError(f"{path} has obs_plane, but observations of shape {whole} are not images. Remove it.")
        shape, features = whole[:2], math.prod(whole[2:])
    generators = []
    for number, table in enumerate(tables):
        try:
            for key in table:
                require_choice("key", key, _KEYS)
            obs = _map(table, "obs", features, " (one per channel, since the file has obs_plane)" * bool(shape))
            generators.append((obs, _map(table, "action", space.dim), _plane(table)))
        except InputError as error:
            raise InputError(f"{path}, generator {number}: {error}") from None
    try:
        on_obs, on_actions, planes = zip(*generators, strict=True)
        symmetry = Symmetry.from_generators(_joined(on_obs), _joined(on_actions), plane=shape and planes, shape=shape)
        require_preserved(space, symmetry.action)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if symmetry.group.order == 1:
        raise InputError(f"{path} declares no symmetry: every generator is the identity. Add signs or a permutation.")
    return symmetry


def _plane(table: dict[str, Any]) -> np.ndarray:
    expected = "obs_plane to be a flip or a quarter turn, such as [[1, 0], [0, -1]] or [[0, 1], [-1, 0]]"
    plane = as_numbers(table.get("obs_plane", np.eye(2)), 2, expected)
    if plane.shape != (2, 2) or not signed_permutations(plane):
        raise InputError(f"Expected {expected}, got {table['obs_plane']}.")
    return plane


def _joined(maps: tuple[Generators, ...]) -> Generators:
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
