"""Training every combination of some settings, ranking them, and confirming the best on fresh seeds."""

import contextlib
import dataclasses
import re
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console

from equijax.analysis.ranking import Ranked, rank, report
from equijax.analysis.statistics import interquartile_mean, lowest, worst_where_failed
from equijax.errors import InputError
from equijax.experiments.checking import require_symmetry, uses_symmetry, verdict_without_check
from equijax.experiments.checkpointing import train_with_checkpoints
from equijax.experiments.grid import Candidate, Grid, Score, batches, candidates
from equijax.experiments.setup import Experiment, set_up
from equijax.experiments.training import hold_to_record, holding, train_in
from equijax.ppo.config import Hyperparameters
from equijax.runner import hosts
from equijax.runs.env_record import record_of_env
from equijax.runs.folders import (
    FORMAT_VERSION,
    csv_text,
    owned,
    read_json,
    require_none_of,
    write_if_absent,
    write_json,
    write_whole,
)
from equijax.runs.results import metric_rows
from equijax.runs.settings import config_text, holds_run, identity, matches, saved_config
from equijax.support.console import plain_console

_CONTENTS = ("sweep.json", "metrics.csv", "ranking.csv", "batches", "config.toml")


def sweep(folder: Path, grid: Grid, score: Score, resumed: bool = False) -> None:
    """Run or continue a sweep in a folder."""
    console, everyone = plain_console(quiet=not hosts.is_first()), candidates(grid)
    settings = [identity(candidate.config) for candidate in everyone]
    record = {"format_version": FORMAT_VERSION, "grid": grid, "score": score, "settings": settings}
    hosts.require_agreement([score, settings], "settings")
    saved = read_json(folder / "sweep.json") if resumed else {}
    if resumed and not matches(settings, saved.get("settings")):
        raise InputError(f"A preset or a symmetry file has changed since the sweep in {folder} began. Start a new one.")
    with contextlib.ExitStack() as stack:
        with hosts.together():
            if hosts.is_first():
                stack.enter_context(owned(folder))
                taken = () if resumed else (*_CONTENTS, *(path.name for path in folder.glob("best*")))
                require_none_of(folder, taken)
            plans = [(batch, *_set_up(batch)) for batch in batches(everyone)]
            if hosts.is_first() and not resumed:
                saved = record | {"batches": _check_batches(plans, console)}
                write_json(folder / "sweep.json", saved)
            verdicts = _hold_batches(folder, saved, plans)
        console.print(f"{len(everyone)} settings × {everyone[0].config.seeds} seeds, in {len(plans)} compilation(s)")
        returns = _train(folder, plans, console)
        ranking = rank(everyone, returns, score)
        _write(folder / "ranking.csv", report(ranking, verdicts, console))
        _confirm(folder, ranking, verdicts, console)
    console.print(f"Sweep folder: {folder}")


def _check_batches(plans: list[Any], console: Console) -> list[dict[str, Any]]:
    """Each batch's verdict and environment, for sweep.json. Batches that pose the same question share one check."""
    checked: dict[tuple[Any, ...], dict[str, Any]] = {}
    entries = []
    for _, experiment, _ in plans:
        config, env = experiment.config, experiment.ppo.env
        is_checked = bool(config.symmetry) or uses_symmetry(config)
        question = (config.env, config.env_params, config.symmetry, config.state_map, config.approximate, is_checked)
        if question not in checked:
            verdict = require_symmetry(config, experiment.symmetry, env, console)
            checked[question] = {"symmetry_verdict": verdict, "environment": record_of_env(env)}
        entries.append(checked[question])
    return entries


def _hold_batches(folder: Path, saved: dict[str, Any], plans: list[Any]) -> dict[int, str]:
    """Hold each batch to its entry in sweep.json, and return each candidate's verdict."""
    verdicts = {}
    for (batch, experiment, _), entry in zip(plans, saved.get("batches", [{}] * len(plans)), strict=True):
        verdict = hold_to_record(folder, entry, experiment)
        for number, _, config in batch:  # one without a mirror loss may share a batch with one that has it
            verdicts[number] = verdict_without_check(config, experiment.ppo.env) or verdict
    return verdicts


def _set_up(batch: list[Candidate]) -> tuple[Experiment, dict[str, np.ndarray]]:
    """The batch's trainer, and for each rate that varies within it, one value per candidate and seed."""
    rates = {
        name: np.array([getattr(candidate.config, name) for candidate in batch]) for name in Hyperparameters._fields
    }
    config = dataclasses.replace(batch[0].config, mirror_loss=float(rates["mirror_loss"].max()))
    return set_up(config), {name: np.repeat(x, config.seeds) for name, x in rates.items() if np.ptp(x)}


def _train(folder: Path, plans: list[Any], console: Console) -> dict[int, np.ndarray]:
    """Each candidate's returns. metrics.csv is written anew after each batch."""
    returns: dict[int, np.ndarray] = {}
    rows, columns = [], dict.fromkeys(["setting", "seed", "step"])
    for number, (batch, experiment, rates) in enumerate(plans):
        config = experiment.config
        seeds = np.tile(np.arange(config.seed, config.seed + config.seeds, dtype=np.uint32), len(batch))
        result = train_with_checkpoints(experiment, seeds, rates, folder / "batches" / str(number), console)
        numbers = [candidate.number for candidate in batch]
        returns |= dict(zip(numbers, np.split(result.metrics["eval_return"], len(batch)), strict=True))
        columns |= dict.fromkeys(result.metrics)
        settings = np.repeat(numbers, config.seeds * len(result.steps))
        rows.append(csv_text([setting, *row] for setting, row in zip(settings, metric_rows(result), strict=True)))
        _write(folder / "metrics.csv", csv_text([columns]) + "".join(rows))
    return returns


def _write(path: Path, text: str) -> None:
    with hosts.together():
        if hosts.is_first():
            write_whole(path, text)


def _confirm(folder: Path, ranking: list[Ranked], verdicts: dict[int, str], console: Console) -> None:
    """The winner of a search looks better than it is, so each method's best runs again on fresh seeds."""
    winners: dict[str, Candidate] = {}
    for candidate, *_ in ranking:
        method = [str(candidate.choices[name]) for name in ("env", "network") if name in candidate.choices]
        winners.setdefault(re.sub(r"[^\w-]+", "-", "-".join(["best", *method])), candidate)
    for name, candidate in winners.items():
        config = dataclasses.replace(candidate.config, seed=candidate.config.seed + candidate.config.seeds)
        console.print(f"\n{name}.toml, on fresh seeds:")
        with hosts.together():
            is_new = not holds_run(folder / name)
            if not is_new:
                saved_config(folder / name, **dataclasses.asdict(config))  # refuses the run of another setting
            for file in {name, "best" if candidate is ranking[0].candidate else name} if hosts.is_first() else ():
                if is_new or not (folder / f"{file}.toml").exists():  # the user may have edited it since
                    write_if_absent(folder / f"{file}.toml", config_text(config))
        with holding(folder / name, config if is_new else None):
            result = train_in(folder / name, config, verdicts[candidate.number])
        final = interquartile_mean(worst_where_failed(result.final_returns, lowest(result.metrics["eval_return"])))
        console.print(f"Final return on fresh seeds: {final:.5g}")
