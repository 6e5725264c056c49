"""A run as the user sees it: from its settings, through a progress bar, to a table and a folder."""

from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table

from equijax.experiments.checking import BrokenSymmetryError, caveat_of, check_declared
from equijax.experiments.config import TrainConfig
from equijax.experiments.plots import plot_curve
from equijax.experiments.run_folder import claim, write_result
from equijax.experiments.runner import Result, Runner
from equijax.experiments.setup import Experiment, set_up


def train_into(folder: Path, config: TrainConfig) -> Result:
    """Train every seed, show the progress, and write the run folder."""
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    with claim(folder, config):
        experiment = set_up(config)
        if (config.symmetry or config.state_map) and not config.approximate:
            _check_first(experiment, console)
        if experiment.symmetry and (caveat := caveat_of(config)):
            console.print(caveat)
        fleet, title = experiment.fleet(config.seeds), f"{config.env}, {config.network}"
        console.print(f"{title}: {config.seeds} × {config.updates * config.batch_size:,} steps on {fleet}")
        columns = (TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
        with Progress(*columns, console=console, refresh_per_second=4) as progress:
            bar = progress.add_task("compiling", total=None)
            runner = Runner(experiment.ppo, fleet)
            progress.reset(bar, total=1, description="training")

            def report(fraction: float, returns: np.ndarray | None) -> None:
                progress.update(bar, completed=fraction)
                if returns is not None:
                    progress.update(bar, description=f"median return {_percentile(returns, 50)}")

            result = runner.run(config.seed, report)
        write_result(folder, experiment, result)
        plot_curve(folder / "curve.png", result.steps, result.metrics["eval_return"], title)
    console.print(_summary(result))
    if failed := result.failed_seeds:
        listed = ", ".join(map(str, failed[:10])) + ", …" * (len(failed) > 10)
        console.print(
            f"{len(failed)} of {config.seeds} seeds turned non-finite and are left out of the table and the curve: "
            f"{listed}. Try a lower --lr, and check the environment for NaN.",
            style="bold red",
        )
    console.print(f"Run folder: {folder}")
    return result


def _check_first(experiment: Experiment, console: Console) -> None:
    simulator = experiment.ppo.simulator
    report = check_declared(experiment.config, simulator.env, simulator.env_params)
    if report.verdict == "fail":
        raise BrokenSymmetryError(
            f"the environment does not have this symmetry.\n{report}\n"
            "Correct the file, or add --approximate if the symmetry is meant to hold only roughly."
        )
    console.print("The symmetry passes its check." if report else f"{report}\nTraining on it unconfirmed.")


def _summary(result: Result) -> Table:
    returns, seconds = result.final_returns, result.train_seconds[-1]
    table = Table(show_header=False)
    table.add_row("Final return, median", _percentile(returns, 50))
    table.add_row("  quartiles", f"{_percentile(returns, 25)} to {_percentile(returns, 75)}")
    table.add_row("  worst seed", _percentile(returns, 0))
    table.add_row("Parameters", f"{result.parameter_count:,}")
    table.add_row("Compilation", f"{result.compile_seconds:.1f} s")
    table.add_row("Training", f"{seconds:.1f} s, {result.steps[-1] * len(returns) / seconds:,.0f} steps/s")
    return table


def _percentile(returns: np.ndarray, percent: float) -> str:
    finite = returns[np.isfinite(returns)]
    return f"{np.percentile(finite, percent):.5g}" if len(finite) else "none"
