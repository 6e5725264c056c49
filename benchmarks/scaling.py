"""How time and memory grow with seeds and steps, and what sweeps, checkpoints and --help cost."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from command import measure
from common import header, row, summary_of, train_command

RATES = [0.0005, 0.001, 0.0015, 0.002, 0.003, 0.004, 0.006, 0.008]


def main() -> None:
    equijax = [sys.executable, "-m", "equijax"]
    header("command", "seconds", "of them training", "peak GiB")
    row("`--help`", f"{statistics.median(measure([*equijax, '--help'])[0] for _ in range(9)):.2f}", "", "")
    row(
        "`train --help`",
        f"{statistics.median(measure([*equijax, 'train', '--help'])[0] for _ in range(9)):.2f}",
        "",
        "",
    )
    with tempfile.TemporaryDirectory() as folder:
        sizes = [(1000, 2048), (10_000, 2048), (8, 100_000), (8, 1_000_000), (256, 16_384)]
        for seeds, steps in sizes:
            out = Path(folder, f"{seeds}-{steps}")
            seconds, memory, _ = measure(
                train_command(out, "--seeds", seeds, "--steps", steps), out.with_suffix(".cache")
            )
            training = summary_of(out)["train_seconds"]
            row(f"`train --seeds {seeds} --steps {steps}`", f"{seconds:.1f}", f"{training:.1f}", f"{memory:.2f}")
        out = Path(folder, "sweep")
        seconds, memory, _ = measure(
            [*equijax, "sweep", "--seeds", "32", "--out", out, "--lr", *map(str, RATES)], Path(folder, "cache")
        )
        row("`sweep` of 8 rates × 32 seeds, with the rerun of the best", f"{seconds:.1f}", "", f"{memory:.2f}")
        ranked = (out / "ranking.csv").stat().st_mtime - (time.time() - seconds)
        row("the same, up to its ranking", f"{ranked:.1f}", "", "")
        print(f"\n{measure([sys.executable, __file__, folder])[2]}")


def overhead(folder: Path) -> None:
    """The share of a one-minute run that is neither compilation, training nor evaluation."""
    from equijax.cli.common import start_jax

    start_jax()
    from equijax.experiments import runner, supervision, training_run

    spent = []

    def timed(owner: object, name: str) -> None:
        original = getattr(owner, name)

        def wrapper(*args: object, **kwargs: object) -> object:
            started = time.perf_counter()
            value = original(*args, **kwargs)
            spent.append(time.perf_counter() - started)
            return value

        setattr(owner, name, wrapper)

    for name in ("advanced", "evaluated", "save"):
        timed(supervision._Supervisor, name)
    timed(runner.Run, "result")
    timed(training_run, "write_finished")
    started = time.perf_counter()
    training_run.train(folder / "minute", seeds=64, steps=262_144, checkpoint_seconds=10)
    seconds = time.perf_counter() - started
    print(f"Progress, metrics, the curve and a checkpoint every 10 s took {sum(spent):.2f} s of {seconds:.0f} s.")


if __name__ == "__main__":
    overhead(Path(sys.argv[1])) if sys.argv[1:] else main()
