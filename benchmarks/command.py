"""The whole command, from process start to exit, beside rejax's tuned CartPole run, which evaluates once."""

import statistics
import tempfile
from pathlib import Path

from common import HERE, header, measure, rejax_python, row, summary_of, train_command

SEEDS = (1, 64)
ROUNDS = 3
"""The sides take turns, and each time is a median."""


def one_round(seeds: int) -> list[float]:
    """The seconds of rejax, of ours cold and of ours warm, then each side's share of seeds at 475."""
    theirs, _, solved = measure([rejax_python(), HERE / "rejax_side.py", "tuned", str(seeds)])
    with tempfile.TemporaryDirectory() as folder:
        cold, warm, cache = (Path(folder, name) for name in ("cold", "warm", "cache"))
        ours = [measure(train_command(out, "--seeds", seeds), cache)[0] for out in (cold, warm)]
        returns = summary_of(cold)["final_returns"]
    return [theirs, *ours, float(solved), statistics.mean((value or 0) >= 475 for value in returns)]


def main() -> None:
    header("seeds", "rejax", "equijax, cold cache", "equijax, warm cache", "seeds at 475: rejax, equijax")
    for seeds in SEEDS:
        theirs, cold, warm, *solved = map(statistics.median, zip(*map(one_round, [seeds] * ROUNDS), strict=True))
        ours = (f"{seconds:.1f} s ({theirs / seconds:.2f}×)" for seconds in (cold, warm))
        row(seeds, f"{theirs:.1f} s", *ours, ", ".join(f"{share:.0%}" for share in solved))
