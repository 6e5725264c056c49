"""equijax envs."""

from collections.abc import Sequence

from equijax.cli import COMMANDS
from equijax.cli.common import DONE
from equijax.cli.parsing import CommonFlags, parse
from equijax.experiments.config import tuned_networks


def run(arguments: Sequence[str]) -> int:
    parse("envs", CommonFlags, arguments, description=COMMANDS["envs"])
    import rich.table

    from equijax.envs.registry import environment_ids
    from equijax.symmetry.known import KNOWN

    table = rich.table.Table("environment", "group", "tuned presets", box=None)
    for name in sorted(environment_ids(), key=lambda name: (name not in KNOWN, name)):
        known = KNOWN.get(name)
        group = known and (f"{known.used_name} of {known.name}" if known.used_name else known.name)
        group = f"{group}, approximate" if known and known.caveat else group
        table.add_row(name, group or "-", ", ".join(tuned_networks(name)) or "-")
    rich.print(table)
    print("Without a group, use --network mlp or cnn, or --symmetry FILE.toml. Without a preset, settings are untuned.")
    return DONE
