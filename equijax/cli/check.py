"""equijax check."""

from collections.abc import Sequence
from dataclasses import dataclass

from equijax.cli.common import CANNOT_TELL, DONE, FAILED
from equijax.cli.parsing import CommonFlags, parse
from equijax.cli.startup import start_jax
from equijax.errors import require_integer
from equijax.experiments.config import EnvConfig


@dataclass(frozen=True, kw_only=True)
class Flags(CommonFlags, EnvConfig):
    """Check a symmetry against paired steps of the real environment.

    The exit status is 0 if it passes, 1 if it fails, and 3 if the check cannot tell.
    """

    seed: int = 0
    """Chooses the states that are compared."""


def run(arguments: Sequence[str]) -> int:
    flags = parse("check", Flags, arguments)
    require_integer("seed", flags.seed, least=0)
    start_jax()
    from equijax.envs.gymnax_adapter import as_environment
    from equijax.envs.registry import make_env
    from equijax.experiments.checking import caveat_of, check_declared

    report = check_declared(flags, as_environment(*make_env(flags.env, flags.env_params)), flags.seed)
    print(report)
    if caveat := caveat_of(flags):
        print(caveat)
    return {"pass": DONE, "fail": FAILED, "cannot tell": CANNOT_TELL}[report.verdict]
