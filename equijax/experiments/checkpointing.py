"""A batch of seeds with a progress bar, checkpoints and signals, continued from its last checkpoint if it has one."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import jax
import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from equijax.analysis.statistics import percentile_text
from equijax.experiments.setup import Experiment
from equijax.policies.wide_boxes import wide_box_notice
from equijax.ppo.evaluation import CUT_NOTICE
from equijax.runner import hosts
from equijax.runner.loop import Observer, Run, metric_names
from equijax.runner.programs import Programs, stripped
from equijax.runner.result import Result
from equijax.runner.signals import Stopped, stop_requests
from equijax.runs import checkpoints
from equijax.runs.results import LiveTables


def train_with_checkpoints(
    experiment: Experiment,
    seeds: np.ndarray,
    rates: Mapping[str, np.ndarray],
    folder: Path,
    console: Console,
    tables: LiveTables | None = None,
) -> Result:
    """Train to the end, with checkpoints in `folder`. The last one stays there."""
    config, start = experiment.config, None
    with hosts.together():
        if saved := checkpoints.numbered(folder):
            like = jax.eval_shape(lambda: stripped(experiment.ppo.init(jax.random.key(0))))
            start = checkpoints.restore(saved[-1], seeds, like)
            start = start._replace(
                metrics={name: start.metrics[name] for name in metric_names(start.metrics) if start.metrics}
            )
    hosts.require_agreement(start and start.updates, f"checkpoint in {folder}")
    if start and len(start.steps) == len(config.eval_updates):
        return start

    fleet = experiment.fleet(len(seeds))
    resumed = f", from step {start.updates * config.batch_size:,}" if start else ""
    console.print(
        f"{experiment.title}: {len(seeds)} × {config.updates * config.batch_size:,} steps on {fleet}{resumed}"
    )
    if notice := wide_box_notice(experiment.network):
        console.print(notice)
    columns = (TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    with stop_requests() as stop_signal, Progress(*columns, console=console, refresh_per_second=4) as progress:
        bar = progress.add_task("compiling", total=None)
        with hosts.together():
            programs = Programs(experiment.ppo, fleet, rates)
            if tables:
                tables.rewrite(start)
        progress.reset(bar, total=1, description="training")
        supervisor = _Supervisor(folder, config.checkpoint_seconds, progress, stop_signal, tables)
        result = Run(programs, seeds, rates, start).finish(supervisor)
        supervisor.save(result, keep=1)
        if late := int(hosts.largest(stop_signal())[0]):  # a sweep must not go on to its next batch
            raise Stopped(late)
    return result


class _Supervisor(Observer):
    def __init__(
        self, folder: Path, seconds: float, progress: Progress, signal: Callable[[], int], tables: LiveTables | None
    ) -> None:
        self.folder, self.checkpoint_seconds, self.signal, self.tables = folder, seconds, signal, tables
        self.show = partial(progress.update, progress.task_ids[0])
        self.console = progress.console

    def advanced(self, fraction: float) -> None:
        self.show(completed=fraction)

    def evaluated(self, step: int, metrics: dict[str, np.ndarray], seconds: float) -> None:
        self.show(description=f"median return {percentile_text(metrics['eval_return'], 50)}")
        with hosts.together():
            if self.tables:
                self.tables.append(step, metrics, seconds)

    def episodes_cut(self) -> None:
        self.console.print(CUT_NOTICE, style="bold red")

    def save(self, result: Result, keep: int = 2) -> None:
        with hosts.together():
            if hosts.is_first():
                checkpoints.save(self.folder, result, keep)

    def stop_signal(self) -> int:
        return self.signal()
