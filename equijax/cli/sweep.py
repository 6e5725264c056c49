"""equijax sweep."""

from dataclasses import dataclass

from equijax.cli.common import DONE, JobFlags, resumable
from equijax.cli.startup import start_jax
from equijax.experiments.config import names_a_file
from equijax.experiments.grid import Grid, Score, candidates, read_grid, resumed_grid
from equijax.runs.sweep_folder import SweepFolder
from equijax.support.files import expand_home


@dataclass(frozen=True, kw_only=True)
class Flags(JobFlags):
    """Train every combination of some settings, rank them, and run the best again on fresh seeds.

    Every setting of `equijax train` is a flag here too, and takes several values: --lr 0.001 0.003
    --network equivariant mlp --hidden 16,16 32,32 --normalize-obs true false. In --config, write lists.
    """

    settings_take_alternatives = True

    score: Score | None = None
    """Rank by the last evaluation (the default), or by the mean of all, which rewards learning early."""


def run(flags: Flags) -> int:
    grid, earlier = grid_of(flags), flags.folder_to_resume(SweepFolder)
    grid, score = resumed_grid(earlier, grid, flags.score) if earlier else (grid, flags.score or "final")
    env = candidates(grid)[0].config.env
    folder = earlier or SweepFolder(flags.new_folder(f"{env}-sweep"))
    with resumable("sweep", folder):
        start_jax(flags)
        from equijax.experiments.sweep import sweep

        sweep(folder.path, grid, score, resumed=earlier is not None)
    return DONE


def grid_of(flags: Flags) -> Grid:
    """The alternatives in the config file, under those that were given as flags."""
    from_file = read_grid(expand_home(flags.config)) if flags.config else {}
    grid = from_file | flags.settings
    if "env_params" in flags.settings and "env_params" in from_file:  # they add to the file's, as in train
        grid["env_params"] = [[*first, *last] for first in from_file["env_params"] for last in grid["env_params"]]
    if "symmetry" in grid:  # the winner's config file names it too, from another folder
        grid["symmetry"] = [str(expand_home(x).resolve()) if names_a_file(x) else x for x in grid["symmetry"]]
    return grid
