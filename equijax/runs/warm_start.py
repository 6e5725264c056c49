"""Starting a run from what another run's seeds have learned."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from equijax.errors import InputError
from equijax.runs import checkpoints
from equijax.runs.env_record import differences
from equijax.runs.formats import matches, read_newest
from equijax.runs.network_record import completed_settings, space_from_record
from equijax.runs.run_folder import RunFolder
from equijax.spaces import Box

_INHERITED = (("variables",), ("optimizer_state", "1"), ("return_scale", "mean_square"), ("return_scale", "rollouts"))
"""Of the optimiser's chain that is Adam. The schedule's count stays new, so that the learning rate starts afresh."""
_REMEDY = "Leave out the settings that change it, or start a run without --init-from."


def inheritance(parent: Path, seeds: np.ndarray, network_record: dict[str, Any], like: Any) -> Callable[[Any], Any]:
    """A function that gives fresh states the parent's network, normaliser, optimiser and reward scale.

    `like` has the shapes of one seed's state. A parent that does not fit it is refused.
    """
    saved = read_newest(parent, checkpoints.read)
    _require_same_network(parent, RunFolder(parent).network_record(), network_record)
    rows = saved.rows_of(seeds.tolist())
    if failed := sorted(set(saved.failed) & set(seeds.tolist())):
        raise InputError(
            f"Seed {failed[0]} of {parent} turned non-finite, so nothing can start from it. "
            "Choose other seeds with --seed and --seeds."
        )
    arrays = {path: array[rows] for path, array in checkpoints.by_path(saved.states).items()}
    theirs = {path: array for path, array in arrays.items() if _is_inherited(path)}
    ours = {path: leaf.shape for path, leaf in checkpoints.by_path(like).items() if _is_inherited(path)}
    for path in sorted(ours.keys() | theirs.keys()):
        if path not in theirs or theirs[path].shape[1:] != ours.get(path):
            raise InputError(f"The network in {parent} does not fit this run's: {'/'.join(path)} differs. {_REMEDY}")
    # Keys that neither the parent nor a run from scratch has used.
    origins = zip(arrays["key",].tolist(), arrays["updates",].tolist(), strict=True)
    theirs["key",] = np.array(
        [np.random.SeedSequence([*key, updates]).generate_state(len(key)) for key, updates in origins]
    )

    def inherit(states: Any) -> Any:
        return jax.tree.unflatten(jax.tree.structure(states), (checkpoints.by_path(states) | theirs).values())

    return inherit


def _is_inherited(path: tuple[str, ...]) -> bool:
    return any(path[: len(start)] == start for start in _INHERITED)


def _require_same_network(parent: Path, theirs: dict[str, Any], ours: dict[str, Any]) -> None:
    if changes := differences(_meaning_of_weights(theirs), _meaning_of_weights(ours)):
        raise InputError(f"The run in {parent} has another network (there and here): {changes}. {_REMEDY}")
    if ours["settings"]["network"] not in ("mlp", "cnn") and not matches(ours["symmetry"], theirs["symmetry"]):
        raise InputError(f"The network in {parent} was built on another symmetry. {_REMEDY}")


def _meaning_of_weights(record: dict[str, Any]) -> dict[str, Any]:
    """Without what decides only first weights or rounding, and without a Box's bounds, which a parameter may move."""
    settings = completed_settings(record)
    may_differ = {"dtype", "init", "policy_gain", *(["initial_std"] if settings["std"] == "parameter" else [])}
    space = space_from_record(record["action_space"])
    actions = f"real numbers of shape {space.shape}" if isinstance(space, Box) else repr(space)
    spaces = {"obs_shape": record["obs_shape"], "obs_classes": record["obs_classes"], "actions": actions}
    return {name: value for name, value in settings.items() if name not in may_differ} | spaces
