"""What `equijax discover` finds in random play and how long it takes, and how often it recovers a hidden group."""

import sys
import tempfile
from pathlib import Path

from common import HERE, header, measure, row

KNOWN = "CartPole-v1 Acrobot-v1 Pendulum-v1 Reacher-misc Swimmer-misc Catch-bsuite PredatorPrey-v0".split()  # noqa: SIM905
WITHOUT = ["MountainCar-v0", "FourRooms-misc"]
SEEDS = range(100, 110)


def main() -> None:
    commands()
    print()
    hidden_groups()


def commands() -> None:
    header("environment", "found", "seconds, cold")
    for name in KNOWN + WITHOUT:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "equijax", "discover", "--env", name, "--out", Path(folder, "found.toml")]
            seconds, _, output = measure(command, Path(folder, "cache"), expected_status=int(name in WITHOUT))
        row(name, output.splitlines()[0].partition(", with")[0].removeprefix("Found "), f"{seconds:.1f}")


def hidden_groups() -> None:
    sys.path.append(str(HERE.parent / "tests" / "support"))
    import equijax as ej
    from hidden_groups import HiddenGroup, elements_of

    header("generated environments", "exactly the true group", "with a false map")
    for title, bump in (("symmetric", 0), ("with a one-sided reward added", 0.5)):
        pairs = [
            (env.elements(), elements_of(ej.discover_symmetry(env).symmetry))
            for env in (HiddenGroup(seed, bump) for seed in SEEDS)
        ]
        row(
            f"{len(pairs)} {title}",
            sum(true == found for true, found in pairs),
            sum(bool(found - true) for true, found in pairs),
        )
