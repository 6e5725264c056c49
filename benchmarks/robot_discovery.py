"""What `equijax discover` finds on MuJoCo robots, and how long the whole command takes. Needs gymnasium and envpool."""

import sys
import tempfile
from pathlib import Path

from common import HERE, header, measure, row

SYMMETRIC = ["Ant", "Walker2d", "Swimmer", "Reacher", "InvertedPendulum", "InvertedDoublePendulum", "Humanoid"]
WITHOUT = ["Hopper", "HalfCheetah"]
LEGS = "[[generator]]\naction_permutation = [3, 4, 5, 0, 1, 2]\n"
LEGS += "obs_permutation = [0, 1, 5, 6, 7, 2, 3, 4, 8, 9, 10, 14, 15, 16, 11, 12, 13]\n"


def main() -> None:
    for table in (environments, models, checks):
        table()
        print()


def environments() -> None:
    header("environment", "found", "verdict", "seconds")
    for name in SYMMETRIC + WITHOUT:
        seconds, lines = discover("--env", f"gymnasium/{name}-v5", status=int(name in WITHOUT))
        found = lines[0].partition(",")[0].removeprefix("Found ") if name in SYMMETRIC else "nothing"
        row(f"{name}-v5", found, next(line[9:] for line in lines if line.startswith("Verdict: ")), f"{seconds:.1f}")


def models() -> None:
    sys.path.append(str(HERE.parent / "tests" / "support"))
    from menagerie import LEGGED

    header("model", "seconds")
    for name, path in LEGGED.items():
        row(name, f"{discover('--model', path, status=3)[0]:.1f}")


def checks() -> None:
    header("`equijax check` on", "the legs swapped, s", "with a wrong sign, s")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "0.toml").write_text(LEGS)
        Path(folder, "1.toml").write_text(f"{LEGS}obs_signs = {[1] * 9 + [-1] + [1] * 7}")
        for name in ("Walker2d-v5", "Walker2d-v4"):
            command = [sys.executable, "-m", "equijax", "check", "--env", f"gymnasium/{name}", "--symmetry"]
            seconds = (measure([*command, Path(folder, f"{n}.toml")], expected_status=n)[0] for n in (0, 1))
            row(name, *(f"{own:.1f}" for own in seconds))


def discover(*flags: object, status: int) -> tuple[float, list[str]]:
    """The seconds of the whole command with a cold cache, and the lines that it prints."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "equijax", "discover", *flags, "--out", Path(folder, "found.toml")]
        seconds, _, output = measure(command, Path(folder, "cache"), status)
    return seconds, output.splitlines()
