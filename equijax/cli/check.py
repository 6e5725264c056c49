"""equijax check."""

from dataclasses import dataclass

from equijax.cli.common import CANNOT_TELL, DONE, FAILED
from equijax.cli.parsing import CommonFlags
from equijax.cli.startup import start_jax
from equijax.errors import InputError, require_integer
from equijax.experiments.config import AUTO, EnvConfig


@dataclass(frozen=True, kw_only=True)
class Flags(CommonFlags, EnvConfig):
    """Check a symmetry against paired steps of the real environment.

    The exit status is 0 if it passes or nearly does, 1 if it fails, and 3 if the check cannot tell.
    """

    seed: int = 0
    """Chooses the states that are compared."""


def run(flags: Flags) -> int:
    require_integer("seed", flags.seed, least=0)
    if flags.symmetry == AUTO:
        raise InputError("To find a symmetry and check it, use equijax discover.")
    start_jax()
    from equijax.experiments.checking import caveat_of, check_declared, declared_symmetry
    from equijax.experiments.setup import environment_of

    env = environment_of(flags)
    report = check_declared(flags, declared_symmetry(flags, env, full=True), env, flags.seed)
    print(report)
    if caveat := caveat_of(flags):
        print(caveat)
    return {"pass": DONE, "nearly": DONE, "fail": FAILED, "cannot tell": CANNOT_TELL}[report.verdict]
