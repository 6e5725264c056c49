"""The checker's verdicts on true and corrupted symmetries, and its time through the command line."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import header, measure, row

KEYS = 5


def verdicts(name: str) -> str:
    import gymnax
    import numpy as np

    from equijax import Symmetry, symmetry_of
    from equijax.symmetry.checker.check import Checker
    from equijax.symmetry.known import KNOWN
    from equijax.symmetry.play.programs import EnvPrograms

    programs = EnvPrograms(*gymnax.make(name))
    checkers = [Checker(programs, seed) for seed in range(KEYS)]
    passed = sum(bool(checker.check(symmetry_of(name, full=True))) for checker in checkers)
    wrong = []
    for obs, action in KNOWN[name].generators:
        wrong += [(signs[:, None] * obs, action) for signs in 1 - 2 * np.eye(len(obs))]
        wrong.append((obs, np.eye(len(action)) if (action != np.eye(len(action))).any() else -action))
    # The corruptions take turns over the keys.
    reports = [
        checkers[number % KEYS].check(Symmetry.from_generators([obs], [action]))
        for number, (obs, action) in enumerate(wrong)
    ]
    return f"{passed} of {KEYS} | {sum(report.verdict == 'fail' for report in reports)} of {len(wrong)}"


def main() -> None:
    from equijax.symmetry.known import KNOWN

    header("environment", "true symmetry passes", "corruptions fail", "seconds, pass", "seconds, fail")
    for name, known in KNOWN.items():
        if known.shape:
            continue
        with tempfile.TemporaryDirectory() as folder:
            # The last feature alone negated, which makes the checker search for a suggestion too.
            wrong = Path(folder, "wrong.toml")
            wrong.write_text(f"[[generator]]\nobs_signs = {[1] * (len(known.generators[0][0]) - 1) + [-1]}")
            check = [sys.executable, "-m", "equijax", "check", "--env", name]
            passing = measure(check, Path(folder, "first"))[0]
            failing = measure([*check, "--symmetry", wrong], Path(folder, "second"), expected_status=1)[0]
            cached = {"JAX_COMPILATION_CACHE_DIR": folder, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
            counts = subprocess.check_output(
                [sys.executable, __file__, name], text=True, env=os.environ | cached
            ).strip()
        row(name, counts, f"{passing:.1f}", f"{failing:.1f}")


if __name__ == "__main__":
    print(verdicts(sys.argv[1]))
