"""The command line: flags in, exit status out. Nothing heavy is imported until the flags are valid."""

import argparse
import atexit
import dataclasses
import gc
import os
import re
import sys
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import platformdirs
import tyro

from equijax.errors import InputError, require_integer
from equijax.experiments.config import SETTINGS, EnvConfig, TrainConfig, read_settings, resolve, tuned_networks

DONE, FAILED, BAD_INPUT, CANNOT_TELL, INTERRUPTED = 0, 1, 2, 3, 130

_ALIASES = {"--env_id": "--env", "--fcs": "--hidden", "--gain_type": "--init"}


@dataclass(frozen=True, kw_only=True)
class TrainFlags(TrainConfig):
    """Train many seeds with PPO and write a run folder.

    Settings come from the preset for the environment and network, then --config, then flags. The defaults
    shown are CartPole's. The paper's --env_id, --fcs and --gain_type stand for --env, --hidden and --init.
    """

    config: Path | None = None
    """A TOML file of settings, such as an earlier run's config.toml."""
    out: Path | None = None
    """The run folder; a new one under runs/ if None. Another run is never overwritten."""

    def __post_init__(self) -> None:
        """Flags are checked only once they are merged with the preset and the file."""


def train(arguments: Sequence[str]) -> int:
    """Train many seeds and write a run folder."""
    following = zip(arguments, [*arguments[1:], "--"], strict=False)
    arguments = [f"{word}=all" if word == "--augment" and after[:2] == "--" else word for word, after in following]
    defaults = TrainFlags(**dataclasses.asdict(resolve()))
    flags = tyro.cli(TrainFlags, args=arguments, default=defaults, prog="equijax train")
    given = {word[2:].split("=")[0].replace("-", "_").removeprefix("no_") for word in arguments if word[:2] == "--"}
    settings = read_settings(flags.config.expanduser()) if flags.config else {}
    overrides = {name: getattr(flags, name) for name in SETTINGS if name in given}
    if flags.env_params and isinstance(settings.get("env_params"), list):  # they add to the file's, and come last
        overrides["env_params"] = (*settings["env_params"], *flags.env_params)
    config = resolve(**settings | overrides)
    name = re.sub(r"[^\w-]+", "-", f"{config.env}-{config.network}-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}")

    _start_jax()
    from equijax.experiments.checking import BrokenSymmetryError
    from equijax.experiments.training_run import train_into

    try:
        result = train_into((flags.out or Path("runs", name)).expanduser(), config)
    except BrokenSymmetryError as error:
        print(f"equijax train: {error}", file=sys.stderr)
        return FAILED
    return FAILED if len(result.failed_seeds) == config.seeds else DONE


@dataclass(frozen=True, kw_only=True)
class CheckFlags(EnvConfig):
    """Check a symmetry against paired steps of the real environment.

    The exit status is 0 if it passes, 1 if it fails, and 3 if the check cannot tell.
    """

    seed: int = 0
    """Chooses the states that are compared."""


def check(arguments: Sequence[str]) -> int:
    """Check a symmetry against the real environment."""
    flags = tyro.cli(CheckFlags, args=arguments, prog="equijax check")
    require_integer("seed", flags.seed, least=0)
    _start_jax()
    from equijax.envs.registry import make_env
    from equijax.experiments.checking import caveat_of, check_declared

    report = check_declared(flags, *make_env(flags.env, flags.env_params), flags.seed)
    print(report)
    if caveat := caveat_of(flags):
        print(caveat)
    return {"pass": DONE, "fail": FAILED, "cannot tell": CANNOT_TELL}[report.verdict]


def envs(arguments: Sequence[str]) -> int:
    """List the environments, their groups and their tuned presets."""
    argparse.ArgumentParser(prog="equijax envs", description=envs.__doc__).parse_args(arguments)
    import rich.table

    from equijax.envs.registry import environment_ids
    from equijax.envs.symmetries import KNOWN

    table = rich.table.Table("environment", "group", "tuned presets", box=None)
    for name in sorted(environment_ids(), key=lambda name: (name not in KNOWN, name)):
        known = KNOWN.get(name)
        group = known and (f"{known.used_name} of {known.name}" if known.used_name else known.name)
        group = f"{group}, approximate" if known and known.caveat else group
        table.add_row(name, group or "-", ", ".join(tuned_networks(name)) or "-")
    rich.print(table)
    print("Without a group, use --network mlp or cnn, or --symmetry FILE.toml. Without a preset, settings are untuned.")
    return DONE


@dataclass(frozen=True)
class ExportFlags:
    """Write one seed's policy as ordinary kernels and biases, which NumPy can run without equijax."""

    run: tyro.conf.Positional[Path]
    """The run folder."""
    out: Path
    """A new safetensors file."""
    seed: int | None = None
    """The run's first seed if None."""


def export(arguments: Sequence[str]) -> int:
    """Write a saved policy to a safetensors file."""
    flags = tyro.cli(ExportFlags, args=arguments, prog="equijax export")
    _start_jax()
    from equijax.experiments.run_folder import load_policy
    from equijax.export.files import export_weights

    export_weights(flags.out, load_policy(flags.run, flags.seed))
    print(f"Wrote {flags.out}")
    return DONE


COMMANDS = {"train": train, "check": check, "export": export, "envs": envs}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(prog="equijax", description="Symmetry in reinforcement learning.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        commands.add_parser(name, help=command.__doc__)
    name = parser.parse_args(arguments[:1]).command
    flags = [re.sub(r"^--\w+", lambda flag: _ALIASES.get(flag[0], flag[0]), word) for word in arguments[1:]]
    try:
        return COMMANDS[name](flags)
    except InputError as error:
        print(f"equijax {name}: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print(f"equijax {name}: interrupted.", file=sys.stderr)
        return INTERRUPTED


def _start_jax() -> None:
    """The process-wide settings that a command may make and a library may not."""
    # Imports and tracing make millions of objects that all stay alive, so frequent collections find nothing.
    gc.set_threshold(200_000, 50, 1_000)
    atexit.register(gc.freeze)  # likewise the last collections, which take most of a second
    warnings.filterwarnings("ignore", category=DeprecationWarning, module="tensorflow_probability")
    import jax

    from equijax.experiments.fleet import use_all_cores

    use_all_cores()
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("equijax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
