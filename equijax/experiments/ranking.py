"""Ranking a sweep's candidates."""

from typing import Any, NamedTuple

import numpy as np
from rich.console import Console
from rich.table import Table

from equijax.analysis.statistics import (
    CONFIDENCE,
    Estimate,
    count_failed,
    interquartile_mean,
    lowest,
    worst_where_failed,
)
from equijax.errors import RunError
from equijax.experiments.grid import Candidate, Score
from equijax.support.console import print_whole

_SHOWN = 20


class Ranked(NamedTuple):
    """A candidate and its scores."""

    candidate: Candidate
    final: Estimate
    """The interquartile mean over seeds of the last evaluation."""
    mean: Estimate
    """The interquartile mean over seeds of the mean over all evaluations, which rewards learning early."""
    failed: int
    """How many seeds turned non-finite."""


def rank(everyone: list[Candidate], returns: dict[int, np.ndarray], score: Score) -> list[Ranked]:
    """The best first, given each candidate's (seeds, evaluations) returns. The other score breaks ties.

    Fewer failed seeds come before any score, since an interquartile mean ignores the worst quarter of the seeds.
    """
    worst, ranking = lowest(*returns.values()), []
    if np.isnan(worst):
        raise RunError("Every seed of every setting turned non-finite. Try a lower --lr, and check the environment.")
    for candidate in everyone:
        own = returns[candidate.number]
        filled, failed = worst_where_failed(own, worst), count_failed(own)
        ranking.append(Ranked(candidate, interquartile_mean(filled[:, -1]), interquartile_mean(filled.mean(1)), failed))
    return sorted(ranking, key=lambda row: (row.failed, -getattr(row, score).value, -row.mean.value, -row.final.value))


def report(ranking: list[Ranked], verdicts: dict[int, str], file_name: str, console: Console) -> list[list[Any]]:
    """Print the best, and return the rows of the whole ranking, for the file of that name."""
    names = list(ranking[0].candidate.choices)
    table = Table("rank", *names, "final return", "mean return", "failed", "symmetry", box=None)
    rows: list[list[Any]] = [["rank", "setting", *names, "final", "final_low", "final_high"]]
    rows[0] += ["mean", "mean_low", "mean_high", "failed_seeds", "symmetry_verdict"]
    for place, row in enumerate(ranking, start=1):
        choices = [" ".join(map(str, x)) if isinstance(x, list) else str(x) for x in row.candidate.choices.values()]
        verdict = verdicts[row.candidate.number]
        rows.append([place, row.candidate.number, *choices, *row.final, *row.mean, row.failed, verdict])
        if place <= _SHOWN:
            table.add_row(str(place), *choices, f"{row.final:.5g}", f"{row.mean:.5g}", str(row.failed), verdict)
    print_whole(console, table)
    console.print(f"Interquartile means over seeds, with {CONFIDENCE:.0%} bootstrap intervals. All are in {file_name}.")
    if ranking[-1].failed:
        console.print("Settings with seeds that turned non-finite rank last, whatever their other seeds scored.")
    return rows
