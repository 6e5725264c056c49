"""`equijax eval`: printing an evaluation, saving its table, and showing one episode."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rich.table import Table

from equijax.analysis.statistics import CONFIDENCE
from equijax.envs.animation import CannotDraw
from equijax.experiments.evaluation import Evaluation, Scores
from equijax.experiments.playing import agent_in
from equijax.experiments.recording import record_gif
from equijax.runs.writing import csv_text
from equijax.support.console import plain_console, print_whole
from equijax.support.files import write_output, write_picture
from equijax.support.pytrees import first_row


def report(evaluation: Evaluation, which: str, table: Path | None) -> None:
    """Play, and print the returns. Several combinations of parameters are always saved as a table too."""
    seeds, is_single = evaluation.seeds, len(evaluation.conditions) == 1
    who = f"seed {seeds[0]}" if len(seeds) == 1 else f"{len(seeds)} seeds"
    changes = map("=".join, evaluation.conditions[0].items()) if is_single else ()
    how = [*(["best policy"] if which == "best" else []), f"{'greedy' if evaluation.greedy else 'sampled'} actions"]
    count = f"{evaluation.episodes} episodes{' each' if len(seeds) > 1 else ''}"
    print(", ".join([evaluation.config.env, *changes, who, *how, count]))
    if evaluation.left_out:
        print(f"{len(evaluation.left_out)} seed(s) turned non-finite in training, and are left out.")
    scores = list(evaluation.scores())
    if is_single and len(seeds) == 1:
        _print_episodes(scores[0].returns[0])
    else:
        _print_table(scores, "seed" if len(seeds) > 1 else "episode")
    for notice in evaluation.notices(scores):
        print(notice)
    if table or not is_single:
        write_output(table := table or evaluation.run.robustness_file(), csv_text(evaluation.table(scores)).encode())
        print(f"Table: {table}")


def draw(evaluation: Evaluation, which: str, gif: Path | None) -> None:
    """Write one episode of the first seed, if the environment can be drawn."""
    env, policies = evaluation.envs[0], evaluation.policies
    variables = first_row(policies.variables)
    try:
        content = record_gif(env, agent_in(env, policies), variables, evaluation.greedy)
    except CannotDraw as reason:
        print(f"No GIF: {reason}")
        return
    if content is None:
        drawer = "its simulator" if env.is_slow else "gymnax"
        print(
            f"No GIF: {drawer} cannot draw {evaluation.config.env}, and its observations make no picture. "
            "An environment of your own can have a render method."
        )
        return
    variants = {"best": which == "best", "greedy": evaluation.greedy, "changed": evaluation.conditions[0]}
    gif = gif or evaluation.run.episode_file(evaluation.seeds[0], *filter(variants.get, variants))
    write_picture(gif, content)
    print(f"Episode: {gif}")


def _print_episodes(returns: np.ndarray) -> None:
    spread = f" ± {returns.std(ddof=1) / np.sqrt(len(returns)):.2g} (standard error)" if len(returns) > 1 else ""
    print(f"Mean return {returns.mean():.5g}{spread}, from {returns.min():.5g} to {returns.max():.5g}")


def _print_table(scores: Sequence[Scores], sample: str) -> None:
    console, table = (
        plain_console(),
        Table(*scores[0].params, "Mean return", f"worst {sample}", f"best {sample}", box=None),
    )
    for own in scores:
        samples = own.returns.mean(axis=1) if sample == "seed" else own.returns
        table.add_row(*own.params.values(), f"{own.mean:.5g}", f"{samples.min():.5g}", f"{samples.max():.5g}")
    print_whole(console, table)
    console.print(f"In brackets are {CONFIDENCE:.0%} bootstrap intervals over {sample}s.")
