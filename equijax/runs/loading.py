"""A policy from a run folder of any format version."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from equijax.errors import InputError
from equijax.ppo.advantages import ReturnScale
from equijax.ppo.network import actions_of
from equijax.ppo.policy import Policy
from equijax.runs import checkpoints
from equijax.runs.folders import format_version, read_json
from equijax.runs.network_record import network_from_record, obs_shape_from_record, space_from_record
from equijax.support.files import expand_home


def load_policy(folder: str | Path, seed: int | None = None) -> Policy:
    """One seed's policy from a run folder; by default the first seed's. Imports no environment.

    An unfinished run gives the policy in its latest checkpoint.
    """
    folder = expand_home(folder)
    if format_version(folder) == 1:
        summary, states = read_json(folder / "summary.json"), checkpoints.read(folder / "checkpoint", checked=False)
        seeds, failed = summary["seeds"], summary["failed_seeds"]
    elif numbered := checkpoints.numbered(folder / "checkpoint"):
        saved = checkpoints.read(numbered[-1])
        seeds, states, returns = saved["seeds"].tolist(), saved["states"], saved.get("metrics", {}).get("eval_return")
        failed = [] if returns is None else saved["seeds"][~np.isfinite(returns[:, -1])].tolist()
    else:
        raise InputError(f"The checkpoint in {folder} is missing or damaged. Give the whole folder of a finished run.")
    seed = seeds[0] if seed is None else seed
    if seed not in seeds:
        raise InputError(f"{folder} has no seed {seed!r}. Choose one from {seeds[0]} to {seeds[-1]}.")
    if seed in failed:
        raise InputError(f"Seed {seed} of {folder} turned non-finite in training. Choose another seed.")
    record = read_json(folder / "network.json")
    network, space = network_from_record(record), space_from_record(record["action_space"])
    variables, return_scale = jax.tree.map(
        lambda rows: jnp.asarray(rows[seeds.index(seed)]), (states["variables"], states["return_scale"])
    )
    scale = ReturnScale(**return_scale).scale
    return Policy(network, actions_of(network, space), variables, scale, obs_shape_from_record(record))
