"""equijax sweep."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass

from equijax.cli.common import DONE, JobFlags, resumable
from equijax.cli.parsing import parse
from equijax.cli.startup import start_jax
from equijax.experiments.config import SETTINGS, TrainConfig
from equijax.experiments.grid import Grid, Score, candidates, read_grid, resumed_grid, values_of_flag
from equijax.support.files import expand_home


@dataclass(frozen=True, kw_only=True)
class Flags(JobFlags):
    """Train every combination of some settings, rank them, and run the best again on fresh seeds.

    Every setting of `equijax train` is a flag here too, and takes several values: --lr 0.001 0.003
    --network equivariant mlp --hidden 16,16 32,32 --normalize-obs true false. In --config, write lists.
    """

    score: Score | None = None
    """Rank by the last evaluation (if None), or by the mean of all, which rewards learning early."""


def run(arguments: Sequence[str]) -> int:
    flags, grid = _parse(arguments)
    earlier = flags.folder_to_resume("sweep.json")
    grid, score = resumed_grid(earlier, grid, flags.score) if earlier else (grid, flags.score or "final")
    env = candidates(grid)[0].config.env
    folder = earlier or flags.new_folder(f"{env}-sweep")
    with resumable("sweep", folder, "sweep.json"):
        start_jax(flags)
        from equijax.experiments.sweep import sweep

        sweep(folder, grid, score, resumed=bool(earlier))
    return DONE


def _parse(arguments: Sequence[str]) -> tuple[Flags, Grid]:
    parser = argparse.ArgumentParser(prog="equijax sweep", add_help=False, allow_abbrev=False)
    for name in SETTINGS:
        spellings = dict.fromkeys((f"--{name.replace('_', '-')}", f"--{name}"))
        parser.add_argument(*spellings, dest=name, nargs="*", action="append")
        if isinstance(getattr(TrainConfig, name), bool):
            parser.add_argument(f"--no-{name.replace('_', '-')}", dest=name, action="append_const", const=["false"])
    given, others = parser.parse_known_args(arguments)
    flags = parse("sweep", Flags, others)
    from_file = read_grid(expand_home(flags.config)) if flags.config else {}
    grid = from_file | {name: values_of_flag(name, uses) for name, uses in vars(given).items() if uses}
    if given.env_params and "env_params" in from_file:  # they add to the file's, as in train
        grid["env_params"] = [[*first, *last] for first in from_file["env_params"] for last in grid["env_params"]]
    if "symmetry" in grid:  # best.toml names the file too, from another folder
        grid["symmetry"] = [str(expand_home(x).resolve()) if x and isinstance(x, str) else x for x in grid["symmetry"]]
    return flags, grid
