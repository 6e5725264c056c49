"""A run as the user sees it: from its settings, through a progress bar, to a table and a folder."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table

from equijax.analysis.statistics import percentile_text
from equijax.errors import InputError
from equijax.experiments.checking import require_symmetry, verdict_without_check
from equijax.experiments.checkpointing import train_with_checkpoints
from equijax.experiments.config import TrainConfig, resolve
from equijax.experiments.setup import Experiment, set_up
from equijax.runner import hosts
from equijax.runner.result import Result
from equijax.runs.checkpoints import numbered
from equijax.runs.env_record import has_default_params, record_of_env, require_same_env
from equijax.runs.folders import format_version, run_record, write_json
from equijax.runs.network_record import require_same_network
from equijax.runs.results import LiveTables, write_finished
from equijax.runs.settings import claimed, first_record, identity, saved_config
from equijax.support.console import plain_console
from equijax.support.files import expand_home


def train(out: str | Path, **settings: Any) -> Result:
    """`equijax train --out OUT` as a function. Settings are named like the flags, as in `num_envs=8`.

    Raises `RunError` if the symmetry fails its check or the check cannot tell, unless `approximate=True`.
    """
    folder, config = expand_home(out), resolve(**settings)
    with holding(folder, config):
        return train_in(folder, config)


def resume(folder: str | Path, **settings: Any) -> Result:
    """`equijax train --resume FOLDER` as a function. Any settings must be the run's own, or change no result."""
    folder = expand_home(folder)
    config = saved_config(folder, **settings)
    with holding(folder):
        return train_in(folder, config)


@contextlib.contextmanager
def holding(folder: Path, new: TrainConfig | None = None) -> Iterator[None]:
    """The first process takes the folder, and writes a new run's settings to it. The others wait for that."""
    with contextlib.ExitStack() as stack:
        with hosts.together():
            if hosts.is_first():
                stack.enter_context(claimed(folder, new))
        yield


def train_in(folder: Path, config: TrainConfig, verdict: str | None = None) -> Result:
    """Start or continue the run in a folder that is held for it. A sweep passes the verdict that it already has."""
    console = plain_console(quiet=not hosts.is_first())
    seeds = np.arange(config.seed, config.seed + config.seeds, dtype=np.uint32)
    with hosts.together():
        finished = (folder / "summary.json").exists()
        if format_version(folder) == 1 or (finished and not numbered(folder / "checkpoint")):
            raise InputError(f"The run in {folder} is finished, so there is nothing to resume.")
        experiment = set_up(config)
        if hosts.is_first():
            verdict = _admit(folder, experiment, verdict, console)
    hosts.require_agreement(identity(config), "settings")
    tables = LiveTables(folder, seeds) if hosts.is_first() else None
    result = train_with_checkpoints(experiment, seeds, {}, folder / "checkpoint", console, tables)
    with hosts.together():
        if hosts.is_first() and not finished:
            write_finished(folder, experiment, result)
    _summarize(result, verdict, console)
    console.print(f"Run folder: {folder}")
    return result


def hold_to_record(folder: Path, record: dict[str, Any], experiment: Experiment) -> str:
    """Refuse an environment that differs from a run's or a batch's record, and return the verdict in it."""
    env = experiment.ppo.env
    require_same_env(folder, record.get("environment"), env)
    # Format 2 has no verdicts.
    return record.get("symmetry_verdict") or verdict_without_check(experiment.config, env) or "not recorded"


def _admit(folder: Path, experiment: Experiment, verdict: str | None, console: Console) -> str:
    """Hold a run to its records, or check a new one's symmetry and write them. Returns the verdict."""
    config, env = experiment.config, experiment.ppo.env
    recorded_verdict = hold_to_record(folder, run_record(folder), experiment)
    if (folder / "network.json").exists():  # written last, so a run that was killed in its check has none
        require_same_network(folder / "network.json", experiment.record)
        return recorded_verdict
    verdict = verdict or require_symmetry(config, experiment.symmetry, env, console)
    found = {
        "symmetry_verdict": verdict,
        "environment": record_of_env(env),
        "default_params": not config.env_params or (":" not in config.env and has_default_params(env)),
    }
    write_json(folder / "run.json", first_record(config) | found)
    write_json(folder / "network.json", experiment.record)
    return verdict


def _summarize(result: Result, verdict: str | None, console: Console) -> None:
    returns, seconds = result.final_returns, result.train_seconds[-1]
    table = Table(show_header=False)
    table.add_row("Final return, median", percentile_text(returns, 50))
    table.add_row("  quartiles", f"{percentile_text(returns, 25)} to {percentile_text(returns, 75)}")
    table.add_row("  worst seed", percentile_text(returns, 0))
    table.add_row("Symmetry", verdict)
    table.add_row("Parameters", f"{result.parameter_count:,}")
    table.add_row("Compilation", f"{result.compile_seconds:.1f} s")
    table.add_row("Training", f"{seconds:.1f} s, {result.steps[-1] * len(returns) / seconds:,.0f} steps/s")
    console.print(table)
    if failed := result.failed_seeds:
        listed = ", ".join(map(str, failed[:10])) + (", …" if len(failed) > 10 else "")
        console.print(
            f"{len(failed)} of {len(returns)} seeds turned non-finite and are left out of the table and the curve: "
            f"{listed}. Try a lower --lr, and check the environment for NaN.",
            style="bold red",
        )
