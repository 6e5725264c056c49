"""equijax discover."""

from dataclasses import dataclass
from pathlib import Path

from equijax.cli.common import CANNOT_TELL, DONE, FAILED
from equijax.cli.parsing import CommonFlags
from equijax.cli.startup import start_jax
from equijax.errors import InputError, require_integer
from equijax.experiments.config import EnvConfig
from equijax.support.files import expand_home, require_free, write_output
from equijax.symmetry.model_files import load_model


@dataclass(frozen=True, kw_only=True)
class Flags(CommonFlags):
    """Find the symmetry of an environment or of a MuJoCo model, and write it as a symmetry file.

    The exit status is 0 if the checker confirms it, exactly or nearly, and 1 if none is found. It is 3 if the checker
    cannot tell, as with --model, and the file is then written all the same.
    """

    env: str | None = None
    """A gymnax id, gymnasium/ID, envpool/ID, playground/NAME, or module:factory for a function that makes one."""
    env_params: tuple[str, ...] = ()
    """Overrides of the environment's parameters, each as name=value."""
    model: Path | None = None
    """An MJCF file, in place of an environment. It gives the map on the actuators alone."""
    out: Path | None = None
    """The symmetry file to write, whose name ends in .toml. Without it, the file is printed."""
    subgroup: bool = False
    """Write only the part of the group that is small enough to train with."""
    seed: int = 0
    """Chooses the random play."""


def run(flags: Flags) -> int:
    require_integer("seed", flags.seed, least=0)
    if (flags.env is None) == (flags.model is None):
        raise InputError("Give either --env ENV or --model ROBOT.xml.")
    if flags.model and (flags.env_params or flags.subgroup):
        raise InputError("--env-params and --subgroup need an environment. Leave them out, or give --env.")
    if out := flags.out and expand_home(flags.out):
        if out.suffix.lower() != ".toml":
            raise InputError(f"--out must end in .toml, got {flags.out}.")
        require_free(out)
    text, summary, status = _from_model(flags.model) if flags.model else _from_environment(flags)
    if text and not out:
        print(text, end="")  # its comments hold the summary, so the output is itself a symmetry file
        return status
    print(summary)
    if text and out:
        write_output(out, text.encode())
        print(f"Wrote {out}")
    return status


def _from_model(path: Path) -> tuple[str | None, str, int]:
    model = load_model(expand_home(path))
    from equijax.symmetry.discovery.in_model.model_file import file_and_summary  # it imports MuJoCo

    text, summary = file_and_summary(model, path)
    return text, summary, CANNOT_TELL if text else FAILED


def _from_environment(flags: Flags) -> tuple[str | None, str, int]:
    start_jax()
    from equijax.experiments.setup import environment_of
    from equijax.symmetry.discovery.discover import discover_symmetry

    env = environment_of(EnvConfig(env=flags.env or "", env_params=flags.env_params))
    found = discover_symmetry(env, seed=flags.seed)
    if found.verdict == "none":
        return None, str(found), FAILED
    return found.text(flags.subgroup), str(found), DONE if found else CANNOT_TELL
