"""Training every combination of some settings, ranking them, and confirming the best on fresh seeds."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rich.console import Console

from equijax.analysis.statistics import interquartile_mean, lowest, worst_where_failed
from equijax.errors import InputError
from equijax.experiments.checking import require_symmetry, uses_symmetry, verdict_without_check
from equijax.experiments.checkpointing import train_with_checkpoints
from equijax.experiments.config import AUTO, OPERATIONAL, resolve
from equijax.experiments.grid import Candidate, Grid, Score, batches, candidates, with_discovered
from equijax.experiments.identity import identity, saved_config
from equijax.experiments.ranking import Ranked, rank, report
from equijax.experiments.setup import Experiment, set_up
from equijax.experiments.training import claim_and_train, recorded_verdict
from equijax.ppo.config import Hyperparameters
from equijax.runner import hosts
from equijax.runs.formats import TaskRecord
from equijax.runs.run_folder import RunFolder
from equijax.runs.sweep_folder import SweepFolder
from equijax.runs.tables import SweepTable
from equijax.runs.writing import write_if_absent
from equijax.support.console import plain_console
from equijax.symmetry.file_writing import file_text


class Batch(NamedTuple):
    """Candidates that train side by side, in one compilation."""

    candidates: list[Candidate]
    experiment: Experiment
    rates: dict[str, np.ndarray]
    """For each hyperparameter that differs between the candidates, one value per candidate and seed."""


def sweep(path: Path, grid: Grid, score: Score, resumed: bool = False) -> None:
    """Run or continue a sweep in a folder."""
    folder, console = SweepFolder(path), plain_console(quiet=not hosts.is_first())
    everyone = candidates(grid := _with_symmetry_discovered(grid, folder))
    if resumed and len(started := folder.settings()) == len(everyone):
        everyone = list(map(_as_started, everyone, started))
    identities = [identity(candidate.config) for candidate in everyone]
    hosts.require_agreement([score, identities], "settings")
    if resumed:
        folder.require_same_settings(identities)
    with hosts.entered_by_first(folder.claimed(is_new=not resumed)):
        with hosts.together():
            planned = [_set_up_batch(batch) for batch in batches(everyone)]
        if not resumed:
            hosts.on_first(lambda: folder.write_checked(grid, score, identities, _check_batches(planned, console)))
        # Only the first process prints or writes a verdict.
        verdicts = hosts.on_first(_recorded_verdicts, folder, planned) or dict.fromkeys(range(len(everyone)), "")
        console.print(f"{len(everyone)} settings × {everyone[0].config.seeds} seeds, in {len(planned)} compilation(s)")
        ranking = rank(everyone, _train(folder, planned, console), score)
        hosts.on_first(folder.write_ranking, report(ranking, verdicts, folder.ranking_file.name, console))
        _confirm(folder, ranking, verdicts, console)
    console.print(f"Sweep folder: {path}")


def _as_started(candidate: Candidate, started: dict[str, Any]) -> Candidate:
    own = {name: getattr(candidate.config, name) for name in ("symmetry", *OPERATIONAL)}
    return candidate._replace(config=resolve(**started | own))


def _with_symmetry_discovered(grid: Grid, folder: SweepFolder) -> Grid:
    if AUTO not in grid.get("symmetry", ()):
        return grid
    from equijax.experiments.auto_symmetry import discovered_symmetry  # late, because most sweeps discover nothing

    if any(len(grid.get(name, ())) > 1 for name in ("env", "env_params")):
        raise InputError("--symmetry auto serves one environment. Sweep each separately, or give a symmetry file.")

    def discover() -> None:
        with folder.claimed(is_new=True):
            symmetry, _ = discovered_symmetry({name: grid[name][0] for name in ("env", "env_params") if name in grid})
            write_if_absent(folder.symmetry_file, file_text(symmetry.tables["generator"]))

    hosts.on_first(discover)
    return grid | {"symmetry": with_discovered(grid["symmetry"], folder)}


def _set_up_batch(batch: list[Candidate]) -> Batch:
    values = {name: np.array([getattr(own.config, name) for own in batch]) for name in Hyperparameters._fields}
    # If any candidate has a mirror loss, the shared trainer must compute it.
    config = dataclasses.replace(batch[0].config, mirror_loss=float(values["mirror_loss"].max()))
    return Batch(batch, set_up(config), {name: np.repeat(x, config.seeds) for name, x in values.items() if np.ptp(x)})


def _check_batches(planned: list[Batch], console: Console) -> list[TaskRecord]:
    """Check each batch's symmetry. Batches that pose the same question share one check."""
    checked: dict[tuple[Any, ...], str] = {}
    tasks = []
    for _, experiment, _ in planned:
        config = experiment.config
        is_checked = bool(config.symmetry) or uses_symmetry(config)
        question = (config.env, config.env_params, config.symmetry, config.state_map, config.approximate, is_checked)
        if question not in checked:
            checked[question] = require_symmetry(config, experiment.symmetry, experiment.ppo.env, console)
        tasks.append(TaskRecord(checked[question], experiment.env_record))
    return tasks


def _recorded_verdicts(folder: SweepFolder, planned: list[Batch]) -> dict[int, str]:
    """Each candidate's verdict. A batch whose environment differs from its record is refused."""
    verdicts = {}
    for (batch, experiment, _), task in zip(planned, folder.tasks(len(planned)), strict=True):
        verdict = recorded_verdict(folder.path, task, experiment)
        for number, _, config in batch:  # one without a mirror loss may share a batch with one that has it
            verdicts[number] = verdict_without_check(config, experiment.ppo.env) or verdict
    return verdicts


def _train(folder: SweepFolder, planned: list[Batch], console: Console) -> dict[int, np.ndarray]:
    """Train batch after batch, and return each candidate's (seeds, evaluations) returns."""
    returns: dict[int, np.ndarray] = {}
    table = SweepTable(folder)
    for number, (batch, experiment, rates) in enumerate(planned):
        config = experiment.config
        seeds = np.tile(np.arange(config.seed, config.seed + config.seeds, dtype=np.uint32), len(batch))
        result = train_with_checkpoints(experiment, seeds, rates, folder.checkpoints(number), console)
        numbers = [candidate.number for candidate in batch]
        returns |= dict(
            zip(numbers, np.split(result.metrics["eval_return"][:, result.steps > 0], len(batch)), strict=True)
        )
        hosts.on_first(table.add, numbers, result)
    return returns


def _confirm(folder: SweepFolder, ranking: list[Ranked], verdicts: dict[int, str], console: Console) -> None:
    """The winner of a search looks better than it is, so each method's best runs again on fresh seeds."""
    winners: dict[RunFolder, Candidate] = {}
    for candidate, *_ in ranking:
        method = [str(candidate.choices[name]) for name in ("env", "network") if name in candidate.choices]
        winners.setdefault(folder.winner(method), candidate)
    for run, candidate in winners.items():
        config = dataclasses.replace(candidate.config, seed=candidate.config.seed + candidate.config.seeds)
        settings = dataclasses.asdict(config)
        console.print(f"\n{folder.config_of(run).name}, on fresh seeds:")
        with hosts.together():
            is_new = not run.is_started
            if not is_new:
                saved_config(run, **settings)  # refuses the run of another setting
        hosts.on_first(folder.write_configs, run, settings, candidate is ranking[0].candidate)
        result = claim_and_train(run, config, is_new, verdicts[candidate.number])
        final = interquartile_mean(worst_where_failed(result.final_returns, lowest(result.metrics["eval_return"])))
        console.print(f"Final return on fresh seeds: {final:.5g}")
