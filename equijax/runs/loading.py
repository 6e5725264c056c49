"""A policy from a run folder of any format version."""

from pathlib import Path

import jax
import jax.numpy as jnp

from equijax.errors import InputError
from equijax.ppo.advantages import ReturnScale
from equijax.ppo.network import actions_of
from equijax.ppo.policy import Policy
from equijax.runs import checkpoints
from equijax.runs.formats import read_newest_states
from equijax.runs.network_record import network_from_record, obs_shape_from_record, space_from_record
from equijax.runs.run_folder import RunFolder
from equijax.support.files import expand_home


def load_policy(folder: str | Path, seed: int | None = None) -> Policy:
    """Load one seed's policy from a run folder. It imports no environment, and unpickles nothing.

    Args:
        folder: What `equijax train` or `train` wrote. An unfinished run gives the policy in its newest checkpoint.
        seed: The seed's number. By default it is the run's first.

    Returns:
        A `Policy`, with its normaliser. It takes observations of shape (..., *obs_shape), or a dict of such arrays if
        it was trained on one. A policy with memory also takes and returns that memory.

    Example:
        >>> import tempfile
        >>> import equijax as ej
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = ej.train(folder, network="mlp", hidden=(), seeds=1, steps=128)  # doctest: +ELLIPSIS
        ...     policy = load_policy(folder, seed=0)
        CartPole-v1, mlp: ...
        >>> action, log_prob = policy.act(jnp.zeros((5, 4)), jax.random.key(0))
        >>> action.shape
        (5,)
    """
    folder = expand_home(folder)
    seeds, failed, states = read_newest_states(folder, checkpoints.read)
    seed = seeds[0] if seed is None else seed
    if seed not in seeds:
        raise InputError(f"{folder} has no seed {seed!r}. Choose one from {seeds[0]} to {seeds[-1]}.")
    if seed in failed:
        raise InputError(f"Seed {seed} of {folder} turned non-finite in training. Choose another seed.")
    record = RunFolder(folder).network_record()
    network, space = network_from_record(record), space_from_record(record["action_space"])
    variables, return_scale = jax.tree.map(
        lambda rows: jnp.asarray(rows[seeds.index(seed)]), (states["variables"], states["return_scale"])
    )
    scale = ReturnScale(**return_scale).scale
    return Policy(network, actions_of(network, space), variables, scale, obs_shape_from_record(record))
