"""Symmetry files that list blocks. Imports no JAX, and MuJoCo only to read a model."""

import tomllib
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from equijax.algebra.symmetry import Symmetry
from equijax.errors import InputError, require_choice
from equijax.spaces import ACTION_MASK, by_key
from equijax.support.extras import imported
from equijax.support.files import expand_home
from equijax.support.toml_files import read_toml
from equijax.symmetry.blocks.layout import Layout
from equijax.symmetry.blocks.mirrors import Mirror, in_a_row, robot_in

_NAMES = ("joints", "actions", "feet", "default_pose")
"""The keys that refer to parts of a MuJoCo model."""


def read_standalone(path: Path) -> dict[str, Any]:
    """The content of any symmetry file. A model's path gives way to its table, so that a copy needs no other file."""
    content = read_toml(path)
    if "blocks" not in content or not isinstance(model := content.get("model"), str):
        return content
    try:
        return with_model(content, path.parent / expand_home(model))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def shipped(robot: str) -> dict[str, Any]:
    """The content of one of our own files, with its model's table, which spares loading MuJoCo."""
    folder = resources.files(__package__) / "shipped"
    own, models = (tomllib.loads((folder / f"{name}.toml").read_text("utf-8")) for name in (robot, "models"))
    return {"blocks": own["blocks"], "model": own.get("model") or models[robot]}


def require_known_keys(content: Mapping[str, Any]) -> None:
    if "generator" in content:
        raise InputError("It has both blocks and [[generator]] tables. Keep one of the two.")
    for key in content:
        require_choice("key", key, ("blocks", "model", *_NAMES))
    for key, value in by_key(content["blocks"]).items():
        is_model = key == "model" and isinstance(value, str)
        if is_model or (key == "default_pose" and "default_pose" not in content):
            raise InputError(f"{key} stands in the table [blocks]. Move it up, to the top of the file.")


def with_model(content: Mapping[str, Any], model: Any) -> dict[str, Any]:
    """The content with the [model] table of an `MjModel`, or of the file at a `Path`."""
    require_known_keys(content)
    imported("mujoco")
    from equijax.symmetry.blocks.from_model import table_of_model

    return {"blocks": content["blocks"], "model": table_of_model(model, content)}


def symmetry_of_blocks(content: Mapping[str, Any], sizes: Mapping[str, int] | None = None) -> Symmetry:
    """The symmetry in content that has a [model] table. `sizes` are the observation's, by key, if they are known."""
    require_known_keys(content)
    if not isinstance(table := content["model"], Mapping):
        raise InputError(f'model must be a path in quotes, such as "robot.xml", or a table, got {table!r}.')
    if named := [key for key in _NAMES if key in content]:
        raise InputError(f"{named[0]} refers to a MuJoCo model, and model is a table here. Remove {named[0]}.")
    robot, lists = robot_in(table), by_key(content["blocks"])
    if ACTION_MASK in lists:
        raise InputError(f"{ACTION_MASK} moves as the actions do, and needs no blocks. Remove it.")
    if not lists:
        raise InputError('blocks is empty. List them, as in blocks = ["vector", "joints"].')
    if sizes is not None:
        _require_same_keys(list(lists), list(sizes))
    layout, obs = Layout(robot), {}
    for key, blocks in lists.items():
        parts = layout.read(key, blocks)
        if sizes is not None:
            _require_size(key, parts, sizes[key])
        obs[key] = in_a_row([mirror for _, mirror in parts]).as_generators()
    symmetry = Symmetry.from_generators(obs.get("", obs), robot.actions.as_generators())
    if symmetry.group.order == 1:
        raise InputError("The mirror changes none of these blocks and no action, so they declare no symmetry.")
    return symmetry


def _require_same_keys(listed: list[str], observed: list[str]) -> None:
    if observed == [""] and listed != [""]:
        raise InputError("The observation is one array, so write one list, blocks = […], in place of a table.")
    if listed == [""] and observed != [""]:
        raise InputError(
            f"The observation is a dict. Write a table [blocks], with a list for {' and '.join(observed)}."
        )
    for key in listed:
        if key in _NAMES and key not in observed:
            raise InputError(f"{key} stands in the table [blocks]. Move it up, to the top of the file.")
        require_choice("observation key", key, observed)
    if missing := [key for key in observed if key not in listed]:
        raise InputError(f"The observation's {missing[0]!r} has no blocks. List them, as scalars if nothing moves it.")


def _require_size(key: str, parts: list[tuple[str, Mirror]], size: int) -> None:
    if (total := sum(mirror.size for _, mirror in parts)) != size:
        raise InputError(
            f"{f'The observation {key!r}' if key else 'The observation'} has {size} features, but its blocks add up "
            f"to {total}: {', '.join(f'{name} {mirror.size}' for name, mirror in parts)}. List one block for each "
            "part of the observation, in order. If only some joints are observed, name them in joints = […]."
        )
