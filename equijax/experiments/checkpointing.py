"""Training a batch of seeds with a progress bar, checkpoints and signals, from its newest checkpoint if it has one."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeRemainingColumn

from equijax.analysis.statistics import percentile_text
from equijax.experiments.setup import Experiment
from equijax.policies.wide_boxes import wide_box_notice
from equijax.ppo.evaluation import CUT_NOTICE
from equijax.runner import hosts
from equijax.runner.loop import Callback, Observer, Run, compile_programs
from equijax.runner.result import Result
from equijax.runner.signals import stop_requests
from equijax.runner.trainer import HostTrainer
from equijax.runs import checkpoints
from equijax.support.cores import usable_cores

_NO_TIME_LIMIT = (
    " The environment declares no time limit, so evaluation takes longer if its episodes last over 1,000 steps. "
    "If they may never end, give it max_episode_steps or a TimeLimit wrapper."
)


class Log(Protocol):
    """A file of a run's evaluations, as `RunTables` and `EventFiles` write."""

    def rewrite(self, result: Result | None) -> None: ...

    def append(self, step: int, metrics: dict[str, np.ndarray], seconds: float) -> None: ...


class RunOptions(NamedTuple):
    """What a single run has, and a sweep's batch lacks."""

    logs: Sequence[Log] = ()
    callback: Callback | None = None
    inherit: Callable[[Any], Any] | None = None
    """Turns fresh states into those of a warm start."""
    keep_best: bool = False


def train_with_checkpoints(
    experiment: Experiment,
    seeds: np.ndarray,
    rates: Mapping[str, np.ndarray],
    folder: Path,
    console: Console,
    options: RunOptions = RunOptions(),  # noqa: B008  (it is immutable)
) -> Result:
    """Train to the end, with checkpoints in `folder`. The last one stays there."""
    config = experiment.config
    with hosts.together():
        start = checkpoints.restore_newest(folder, experiment.ppo, seeds)
    hosts.require_agreement(start and start.updates, f"checkpoint in {folder}")
    if start and config.updates * config.batch_size in start.steps:
        for log in options.logs:  # it may have been trained without one of them
            hosts.on_first(log.rewrite, start)
        return start

    sharding = experiment.sharding(len(seeds))
    where = str(sharding)
    if isinstance(experiment.ppo, HostTrainer):
        where += f", and the simulator on {usable_cores()} CPU core(s)"
    resumed = f", from step {start.updates * config.batch_size:,}" if start else ""
    console.print(
        f"{experiment.title}: {len(seeds)} × {config.updates * config.batch_size:,} steps on {where}{resumed}"
    )
    for notice in filter(None, (wide_box_notice(experiment.network), _thinning_notice(experiment))):
        console.print(notice)
    columns = (TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    with stop_requests() as latest_signal, Progress(*columns, console=console, refresh_per_second=4) as progress:
        bar = progress.add_task("compiling", total=None)
        with hosts.together():
            programs = compile_programs(experiment.ppo, sharding, rates)
        progress.reset(bar, total=1, description="training")
        recorder = ProgressRecorder(folder, options.logs, progress, bar, latest_signal, config.checkpoint_seconds)
        return Run(programs, seeds, rates, start, options.inherit, options.keep_best).finish(recorder, options.callback)


def _thinning_notice(experiment: Experiment) -> str | None:
    asked, planned = experiment.config, experiment.ppo.config
    if asked.periods == planned.periods:
        return None
    *earlier, (_, final) = planned.periods
    before = f"{len(earlier)} × {planned.eval_episodes} episodes during the run and " if earlier else ""
    return (
        f"To take at most {asked.eval_share:.0%} of the run, evaluation plays {before}{final} episode(s) at the end. "
        f"--eval-share changes that.{'' if experiment.ppo.env.max_steps else _NO_TIME_LIMIT}"
    )


@dataclass
class ProgressRecorder(Observer):
    """Shows a run's progress on a bar, writes its tables and checkpoints, and passes on the signals to stop it."""

    folder: Path
    logs: Sequence[Log]
    progress: Progress
    bar: TaskID
    latest_signal: Callable[[], int]
    checkpoint_seconds: float

    def started(self, start: Result | None) -> None:
        for log in self.logs:
            log.rewrite(start)

    def advanced(self, fraction: float) -> None:
        self.progress.update(self.bar, completed=fraction)

    def evaluated(self, step: int, metrics: dict[str, np.ndarray], seconds: float) -> None:
        self.progress.update(self.bar, description=f"median return {percentile_text(metrics['eval_return'], 50)}")
        for log in self.logs:
            log.append(step, metrics, seconds)

    def episodes_cut(self) -> None:
        self.progress.console.print(CUT_NOTICE, style="bold red")

    def notify(self, text: str) -> None:
        print(text, file=sys.stderr)  # not on the console, which is quiet in all processes but the first

    def save(self, result: Result, is_final: bool) -> None:
        checkpoints.save(self.folder, result, 1 if is_final else 2)

    def stop_signal(self) -> int:
        return self.latest_signal()
