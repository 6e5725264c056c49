"""The checker's verdicts on the false and true symmetries of tests/support/symmetry_cases.py, on five keys each."""

import multiprocessing
import sys
from collections import Counter

from common import HERE, header, row

sys.path.append(str(HERE.parent / "tests/support"))

KEYS = 5
VERDICTS = ("pass", "fail", "cannot tell")


def verdicts(name: str) -> Counter:
    from equijax.symmetry.checker.check import Checker
    from equijax.symmetry.play.programs import EnvPrograms
    from symmetry_cases import FALSE, TRUE

    case = (FALSE | TRUE)[name]
    programs = EnvPrograms(case.env, case.params)
    return Counter(Checker(programs, seed).check(case.symmetry).verdict for seed in range(KEYS))


def main() -> None:
    from symmetry_cases import FALSE, TRUE

    with multiprocessing.get_context("spawn").Pool() as pool:
        found = dict(zip(FALSE | TRUE, pool.map(verdicts, FALSE | TRUE, chunksize=1), strict=True))
    header("symmetries", "cases", *VERDICTS)
    for title, cases, right in (("false", FALSE, "fail"), ("true", TRUE, "pass")):
        total = sum((found[name] for name in cases), Counter())
        row(title, len(cases), *(total[verdict] for verdict in VERDICTS))
        for name in cases:
            if found[name][right] < KEYS:
                row(f"of those, {name}", 1, *(found[name][verdict] for verdict in VERDICTS))
