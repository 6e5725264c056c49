"""`--symmetry auto`: discovering the symmetry that a new run trains with."""

from typing import Any

from equijax.errors import CannotTellError, RunError
from equijax.experiments.config import SymmetryFile, resolve
from equijax.experiments.setup import environment_of
from equijax.runner import hosts
from equijax.support.console import plain_console
from equijax.symmetry.discovery.discover import checker_for, discover_with

_WITHOUT = "Declare one with --symmetry FILE.toml, or train a plain network with --network mlp and no --symmetry."


def discovered_symmetry(settings: dict[str, Any]) -> tuple[SymmetryFile, str]:
    """The subgroup to train with and its verdict. Nothing unconfirmed is returned, whatever `approximate` says."""
    config, console = resolve(**settings | {"symmetry": ""}), plain_console(quiet=not hosts.is_first())
    env = environment_of(config)
    console.print(f"Looking for the symmetry of {config.env}.")
    found = discover_with(env, checker_for(env, 0), 0, only_confirmed=True)
    if found.verdict == "cannot tell":
        raise CannotTellError(
            f"No symmetry could be confirmed, so nothing was trained.\n{found}\nTo train unchecked, write a symmetry "
            "file, or start from the maps that equijax discover proposes, and give --symmetry FILE.toml --approximate."
        )
    if found.subgroup is None:
        raise RunError(f"There is no symmetry to train with, so nothing was trained.\n{found}\n{_WITHOUT}")
    console.print(str(found))
    return SymmetryFile.holding(found.text(subgroup=True)), found.verdict
