"""Import times, each in a fresh process."""

import statistics
import subprocess
import sys

from common import header, rejax_python, row

CASES = {
    "the package": ("import equijax", "import rejax"),
    "a dense layer": ("import equijax as ej; ej.linen.Dense", "import flax.linen"),
    "all that training needs": (
        "import equijax as ej; ej.make_ppo, ej.ActorCritic, ej.make_env('CartPole-v1')",
        "import rejax, gymnax; gymnax.make('CartPole-v1')",
    ),
}


def seconds(python: str, statement: str) -> float:
    code = f"import time; started = time.perf_counter(); {statement}; print(time.perf_counter() - started)"
    return float(subprocess.check_output([python, "-W", "ignore", "-c", code]))


def main() -> None:
    header("importing", "ms", "peer", "peer, ms")
    for title, (own, peer) in CASES.items():
        rounds = [(seconds(sys.executable, own), seconds(rejax_python(), peer)) for _ in range(3)]
        ours, theirs = (f"{1000 * statistics.median(column):,.0f}" for column in zip(*rounds, strict=True))
        row(title, ours, f"`{peer.split(';')[0]}`", theirs)
