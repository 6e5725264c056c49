"""A policy from a run folder of any format version."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, get_args

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from equijax.errors import InputError, require_choice
from equijax.ppo.advantages import ReturnScale
from equijax.ppo.network import actions_of
from equijax.ppo.policy import Policy
from equijax.runs import checkpoints
from equijax.runs.formats import Newest, read_newest
from equijax.runs.network_record import network_from_record, obs_shape_from_record, space_from_record
from equijax.runs.run_folder import RunFolder
from equijax.support.files import expand_home

Which = Literal["last", "best"]


def load_policy(
    folder: str | Path, seed: int | None = None, which: Which = "last", *, network: nn.Module | None = None
) -> Policy:
    """Load one seed's policy from a run folder. It imports no environment, and unpickles nothing.

    Args:
        folder: What `equijax train` or `train` wrote. An unfinished run gives the policy in its newest checkpoint.
        seed: The seed's number. By default it is the run's first.
        which: The `last` policy, or the `best`, which had the highest return in any evaluation.
        network: Your own module again, if the run was given it as an object.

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
    saved = read_newest(expand_home(folder), checkpoints.read)
    policies = policies_of(saved, [saved.seeds[0] if seed is None else seed], which, network)
    return jax.tree.map(lambda rows: jnp.asarray(np.asarray(rows)[0]), policies)


def policies_of(saved: Newest, seeds: Sequence[int], which: Which, network: nn.Module | None) -> Policy:
    """The policies of these seeds, as one whose arrays have a row for each."""
    rows, learned = np.array(saved.rows_of(seeds)), saved.states
    if failed := sorted(set(seeds) & set(without_policy(saved, which))):
        raise InputError(f"Seed {failed[0]} of {saved.folder} turned non-finite in training. Choose another seed.")
    if which == "best" and saved.best:
        learned = saved.best["learned"]
    record = RunFolder(saved.folder).network_record()
    network, space = network_from_record(record, network), space_from_record(record["action_space"])
    variables, return_scale = jax.tree.map(lambda x: x[rows], (learned["variables"], learned["return_scale"]))
    scale = ReturnScale(**return_scale).scale
    return Policy(network, actions_of(network, space), variables, scale, obs_shape_from_record(record))


def without_policy(saved: Newest, which: Which) -> list[int]:
    """The seeds that turned non-finite. One that did so after an evaluation still has a best policy."""
    require_choice("policy", which, get_args(Which))
    if which == "last":
        return saved.failed
    if saved.best is None:
        raise InputError(
            f"{saved.folder} holds no best policy: it was saved before its first evaluation, or by a version of "
            "equijax before 0.3, which kept only the last. Use the last policy, or train again."
        )
    return np.array(saved.seeds)[np.isinf(saved.best["selected_returns"])].tolist()
