"""Evaluating a run's saved policies, under its own parameters or under others."""

import dataclasses
import itertools
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import flax.linen as nn
import numpy as np
from flax.core import unfreeze

from equijax.analysis.statistics import Estimate, mean_of
from equijax.envs.observations import observation_spec
from equijax.errors import InputError, require_bool, require_integer
from equijax.experiments.identity import saved_config
from equijax.experiments.objects import as_settings, as_text
from equijax.experiments.playing import returns_of
from equijax.experiments.setup import environment_of
from equijax.runs import checkpoints
from equijax.runs.env_record import record_of_env, require_same_env
from equijax.runs.formats import read_newest
from equijax.runs.loading import Which, policies_of, without_policy
from equijax.runs.network_record import space_from_record
from equijax.runs.run_folder import RunFolder
from equijax.spaces import Box, describe_space
from equijax.support.files import expand_home

if TYPE_CHECKING:
    import pandas as pd

MAX_EPISODES = 10**6
MAX_CONDITIONS = 1000
_EPISODES, _FEWEST_SLOW_EPISODES = 128, 8


class Scores(NamedTuple):
    """The returns under one choice of parameters."""

    params: dict[str, str]
    returns: np.ndarray
    """(seeds, episodes)."""

    @property
    def mean(self) -> Estimate:
        """Its interval is over the seeds, or for a lone seed over its episodes."""
        return mean_of(self.returns.mean(axis=1) if len(self.returns) > 1 else self.returns[0])


def evaluate(
    folder: str | Path,
    seeds: Sequence[int] | None = None,
    *,
    env_params: Mapping[str, Any] | None = None,
    episodes: int | None = None,
    which: Which = "last",
    greedy: bool = False,
    env: Any = None,
    network: nn.Module | None = None,
) -> "pd.DataFrame":
    """Play fresh episodes with a run's policies, as `equijax eval` does.

    Args:
        folder: The run folder.
        seeds: The seeds' numbers. By default all that stayed finite.
        env_params: For each parameter to change, its value or a list of values. Every combination is played. For a
            parameter that is itself a list, give a list of lists.
        episodes: For each seed and combination. By default 128, which on a slow simulator the seeds share.
        which: Each seed's `last` policy or its `best`.
        greedy: Whether to take the most likely action in place of a sample.
        env, network: Your environment or module again, if the run was given it as an object.

    Returns:
        A pandas `DataFrame` with one row for each combination: the parameters, `mean_return`, the ends `low` and
        `high` of its 95% bootstrap interval, and each seed's mean return under `seed_0`, `seed_1` and so on.

    Example:
        >>> import tempfile
        >>> import equijax as ej
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = ej.train(folder, network="mlp", hidden=(), seeds=1, steps=128)  # doctest: +ELLIPSIS
        ...     table = evaluate(folder, env_params={"gravity": [5, 20]}, episodes=4)
        CartPole-v1, mlp: ...
        >>> table.gravity.tolist(), list(table.columns[1:])
        ([5, 20], ['mean_return', 'low', 'high', 'seed_0'])
    """
    import pandas as pd  # late, because the command needs none of it

    if not isinstance(env_params, Mapping | None):
        raise InputError(f'env_params must be a dict such as {{"gravity": [5, 10]}}, got {env_params!r}.')
    listed = {name: np.asarray(own, object).tolist() for name, own in (env_params or {}).items()}
    values = {name: own if isinstance(own, list) else [own] for name, own in listed.items()}
    texts = {name: [as_text(value) for value in own] for name, own in values.items()}
    evaluation = Evaluation(expand_home(folder), seeds, texts, episodes, which, greedy, env, network)
    header, *rows = evaluation.table(scores := list(evaluation.scores()))
    for notice in evaluation.notices(scores):
        print(notice, file=sys.stderr)
    combinations = itertools.product(*values.values())
    return pd.DataFrame([[*own, *row[len(own) :]] for own, row in zip(combinations, rows, strict=True)], columns=header)


class Evaluation:
    """A run's policies, and an environment for each combination of `params`. Whatever does not fit is refused here."""

    def __init__(
        self,
        folder: Path,
        seeds: Sequence[int] | None,
        params: Mapping[str, Sequence[str]],
        episodes: int | None,
        which: Which,
        greedy: bool,
        env: Any = None,
        network: nn.Module | None = None,
    ) -> None:
        require_bool("greedy", greedy)
        for name, values in params.items():
            require_integer(f"The number of values of {name}", len(values))
        if episodes is not None:
            require_integer("episodes", episodes, most=MAX_EPISODES)
        require_integer(
            "The number of combinations of parameters", math.prod(map(len, params.values())), most=MAX_CONDITIONS
        )
        self.run, self.greedy = RunFolder(folder), greedy
        self.config, saved = saved_config(self.run, **as_settings({}, env)), read_newest(folder, checkpoints.read)
        self.left_out = without_policy(saved, which) if seeds is None else []
        self.seeds = sorted(set(saved.seeds) - set(self.left_out)) if seeds is None else np.ravel(seeds).tolist()
        if not self.seeds:
            raise InputError(f"There is no seed to play: {'all turned non-finite' if seeds is None else 'give some'}.")
        self.policies = policies_of(saved, self.seeds, which, network)
        own = environment_of(self.config)
        require_same_env(folder, self.run.task().environment, record_of_env(own, observation_spec(own)))
        self.conditions = [dict(zip(params, values, strict=True)) for values in itertools.product(*params.values())]
        self.envs = [self._fitting(self._changed(changes) if changes else own, changes) for changes in self.conditions]
        shared = max(_FEWEST_SLOW_EPISODES, _EPISODES // len(self.seeds))
        self.episodes = episodes or (shared if own.is_slow else _EPISODES)

    def scores(self) -> Iterator[Scores]:
        for params, env in zip(self.conditions, self.envs, strict=True):
            yield Scores(params, returns_of(env, self.policies, self.seeds, self.episodes, self.greedy))

    def notices(self, scores: Sequence[Scores]) -> Iterator[str]:
        """A sentence for each parameter whose values all gave the same episodes' returns."""
        for name in self.conditions[0]:
            alike: dict[tuple[str, ...], list[np.ndarray]] = {}
            for params, returns in scores:
                alike.setdefault(tuple(own for key, own in params.items() if key != name), []).append(returns)
            if all(len(own) > 1 and not np.ptp(own, axis=0).any() for own in alike.values()):
                yield (
                    f"No episode's return changed with {name}. Either the policy is that robust, or the environment "
                    "does not read it: gymnax's CartPole, for one, reads total_mass and never masscart."
                )

    def table(self, scores: Sequence[Scores]) -> list[list[Any]]:
        """A header, and a row for each combination."""
        header = [*self.conditions[0], "mean_return", "low", "high", *(f"seed_{seed}" for seed in self.seeds)]
        return [header, *([*own.params.values(), *own.mean, *own.returns.mean(axis=1).tolist()] for own in scores)]

    def _changed(self, changes: dict[str, str]) -> Any:
        overrides = (*self.config.env_params, *map("=".join, changes.items()))
        return environment_of(dataclasses.replace(self.config, env_params=overrides))

    def _fitting(self, env: Any, changes: dict[str, str]) -> Any:
        """A folder may have no record of its environment, but the network's spaces must still fit."""
        name = " ".join([self.config.env, *(["with"] if changes else []), *map("=".join, changes.items())])
        space, trained = describe_space(env.action_space), space_from_record(self.run.network_record()["action_space"])
        only_bounds = changes and isinstance(space, Box) and isinstance(trained, Box) and space.shape == trained.shape
        if space != trained and not only_bounds:
            raise InputError(f"{name} now has the actions {space}, and the policy {trained}. Undo the change.")
        if (shape := observation_spec(env).shape) != (own := unfreeze(self.policies.obs_shape)):
            raise InputError(f"{name} now observes shape {shape}, and the policy {own}. Undo the change.")
        return env
