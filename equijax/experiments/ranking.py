"""Ranking a sweep's candidates."""

from typing import Any, NamedTuple

import numpy as np
from rich.console import Console
from rich.table import Table

from equijax.errors import RunError
from equijax.experiments.console import print_whole
from equijax.experiments.folders import csv_text
from equijax.experiments.grid import Candidate, Score
from equijax.experiments.statistics import CONFIDENCE, Estimate, interquartile_mean, lowest, worst_where_failed

_SHOWN = 20


class Ranked(NamedTuple):
    candidate: Candidate
    final: Estimate
    """The interquartile mean over seeds of the last evaluation."""
    mean: Estimate
    """The same of the mean over all evaluations, which rewards learning early."""
    failed: int


def rank(everyone: list[Candidate], returns: dict[int, np.ndarray], score: Score) -> list[Ranked]:
    """The best first, given each candidate's (seeds, evaluations) returns. The other score breaks ties."""
    worst, ranking = lowest(*returns.values()), []
    if np.isnan(worst):
        raise RunError("Every seed of every setting turned non-finite. Try a lower --lr, and check the environment.")
    for candidate in everyone:
        own = returns[candidate.number]
        filled, failed = worst_where_failed(own, worst), int((~np.isfinite(own[:, -1])).sum())
        ranking.append(Ranked(candidate, interquartile_mean(filled[:, -1]), interquartile_mean(filled.mean(1)), failed))
    return sorted(ranking, key=lambda row: (-getattr(row, score).value, row.failed, -row.mean.value, -row.final.value))


def report(ranking: list[Ranked], console: Console) -> str:
    """Print the best, and return the text of ranking.csv."""
    names = list(ranking[0].candidate.choices)
    table = Table("rank", *names, "final return", "mean return", "failed", box=None)
    rows: list[list[Any]] = [["rank", "setting", *names, "final", "final_low", "final_high"]]
    rows[0] += ["mean", "mean_low", "mean_high", "failed_seeds"]
    for place, row in enumerate(ranking, start=1):
        choices = [" ".join(map(str, x)) if isinstance(x, list) else str(x) for x in row.candidate.choices.values()]
        rows.append([place, row.candidate.number, *choices, *row.final, *row.mean, row.failed])
        if place <= _SHOWN:
            table.add_row(str(place), *choices, f"{row.final:.5g}", f"{row.mean:.5g}", str(row.failed))
    print_whole(console, table)
    console.print(f"Interquartile means over seeds, with {CONFIDENCE:.0%} bootstrap intervals. All are in ranking.csv.")
    return csv_text(rows)
