"""How time and memory grow with seeds and steps, and what sweeps, checkpoints and --help cost."""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from common import HERE, header, measure, rejax_python, row, summary_of, train_command

RATES = [0.0005, 0.001, 0.0015, 0.002, 0.003, 0.004, 0.006, 0.008]
SIZES = [(1000, 512), (10_000, 512), (8, 102_400), (8, 1_024_000)]
PRESET = {"env": "CartPole-v1", "num_envs": 4, "rollout_steps": 32, "epochs": 8, "minibatches": 1, "units": [32, 32]}


def main() -> None:
    equijax = [sys.executable, "-m", "equijax"]
    header("command", "seconds", "of them training", "peak GiB", "rejax, seconds", "rejax, peak GiB")
    with tempfile.TemporaryDirectory() as folder:

        def train(*flags: object, unlisted: tuple = ()) -> list[str]:
            out = Path(tempfile.mkdtemp(dir=folder))
            seconds, memory, _ = measure(train_command(out / "run", *flags, *unlisted), out / "cache")
            title, training = " ".join(map(str, flags)), summary_of(out / "run")["train_seconds"]
            return [f"`train {title}`", f"{seconds:.1f}", f"{training:.1f}", f"{memory:.2f}"]

        for seeds, steps in SIZES:
            ours = train("--seeds", seeds, "--steps", steps, unlisted=("--eval-every", 0, "--final-eval-episodes", 16))
            work = json.dumps(PRESET | {"seeds": seeds, "steps": steps, "episodes": 16})
            seconds, memory, _ = measure([rejax_python(), HERE / "rejax_side.py", "whole", work])
            row(*ours, f"{seconds:.1f} ({seconds / float(ours[1]):.2f}×)", f"{memory:.2f}")
        row(*train("--env", "PredatorPrey-v0", "--seeds", 8), "", "")
        row(*train("--seeds", 256), "", "")
        out = Path(folder, "sweep")
        seconds, memory, _ = measure(
            train_command(out, "--seeds", 32, "--lr", *RATES, command="sweep"), Path(folder, "cache")
        )
        ranked = (out / "ranking.csv").stat().st_mtime - (time.time() - seconds)
        row("`sweep` of 8 learning rates × 32 seeds, up to its ranking", f"{ranked:.1f}", *[""] * 4)
        row("the same, with the rerun of the best", f"{seconds:.1f}", "", f"{memory:.2f}", "", "")
        for words in (["--help"], ["train", "--help"]):
            seconds = statistics.median(measure([*equijax, *words])[0] for _ in range(5))
            row(f"`{' '.join(words)}`", f"{seconds:.2f}", *[""] * 4)
        print(f"\n{measure([sys.executable, __file__, folder])[2].splitlines()[-1]}")


def overhead(folder: Path) -> None:
    """The share of a one-minute run that is neither compilation, training nor evaluation."""
    from equijax.cli.startup import start_jax

    start_jax()

    from equijax.experiments import checkpointing, training
    from equijax.runner import loop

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
        timed(checkpointing.ProgressRecorder, name)
    timed(loop.Run, "result")
    timed(training, "_write_finished")
    started = time.perf_counter()
    training.train(folder / "minute", seeds=64, steps=262_144, checkpoint_seconds=10)
    seconds = time.perf_counter() - started
    print(f"Progress, metrics, the curve and a checkpoint every 10 s took {sum(spent):.2f} s of {seconds:.0f} s.")


if __name__ == "__main__":
    overhead(Path(sys.argv[1])) if sys.argv[1:] else main()
