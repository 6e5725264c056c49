"""The whole command, from process start to exit, beside rejax's tuned CartPole run."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from common import HERE, header, rejax_python, row, summary_of, train_command

ROUNDS = 1


def measure(command: list, cache: Path | None = None, expected_status: int = 0) -> tuple[float, float, str]:
    """Seconds, peak memory in GiB, and output."""
    environment = {**os.environ, "PYTHONWARNINGS": "ignore", "JAX_COMPILATION_CACHE_DIR": str(cache or "")}
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != expected_status:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - started, usage.ru_maxrss / 2**20, output


def ours(seeds: int, folder: Path, name: str) -> tuple[float, float, float]:
    seconds, memory, _ = measure(train_command(folder / name, "--seeds", seeds), folder / "cache")
    returns = summary_of(folder / name)["final_returns"]
    return seconds, memory, statistics.mean(value >= 475 for value in returns)


def main() -> None:
    header("seeds", "side", "seconds", "× rejax", "peak GiB", "seeds at 475")
    for seeds in (1, 64):
        runs: dict[str, list] = {"rejax": [], "equijax, cold cache": [], "equijax, warm cache": []}
        for _ in range(ROUNDS):
            *figures, solved = measure([rejax_python(), HERE / "rejax_side.py", "tuned", str(seeds)])
            runs["rejax"].append((*figures, float(solved)))
            with tempfile.TemporaryDirectory() as folder:
                for cache in ("cold", "warm"):
                    runs[f"equijax, {cache} cache"].append(ours(seeds, Path(folder), cache))
        medians = {
            side: [statistics.median(column) for column in zip(*rows, strict=True)] for side, rows in runs.items()
        }
        for side, (seconds, memory, solved) in medians.items():
            row(
                seeds,
                side,
                f"{seconds:.1f}",
                f"{medians['rejax'][0] / seconds:.2f}",
                f"{memory:.2f}",
                f"{solved:.0%}",
            )
    with tempfile.TemporaryDirectory() as folder:
        seconds, memory, solved = ours(1024, Path(folder), "cold")
    row(1024, "equijax, cold cache", f"{seconds:.1f}", "", f"{memory:.2f}", f"{solved:.0%}")
