"""equijax envs."""

from dataclasses import dataclass

from equijax.cli.common import DONE
from equijax.cli.parsing import CommonFlags
from equijax.experiments.config import tuned_networks


@dataclass(frozen=True)
class Flags(CommonFlags):
    """List the environments, with their built-in groups and the networks that have a preset."""


def run(flags: Flags) -> int:
    import rich.table

    from equijax.envs.registry import environment_ids
    from equijax.support.console import plain_console, print_whole
    from equijax.symmetry.known import ON_OTHER_SIMULATORS, known_for

    table = rich.table.Table("environment", "group", "presets", box=None)
    for name in sorted(
        [*environment_ids(), *ON_OTHER_SIMULATORS], key=lambda name: (not known_for(name), "/" in name, name)
    ):
        group = "-"
        if known := known_for(name):
            group = f"{known.used_name} of {known.name}" if known.used_name else known.name
            group += ", approximate" if known.caveat else ""
        table.add_row(name, group, ", ".join(tuned_networks(name)) or "-")
    print_whole(plain_console(), table)
    print("Without a group, try --symmetry auto, or use --network mlp or cnn. Without a preset, settings are untuned.")
    print("Other simulators' tasks are named gymnasium/ID, envpool/ID and playground/NAME. Each needs its extra.")
    return DONE
