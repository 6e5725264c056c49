"""Building the bases of large groups, each in a fresh process, and EMLP's beside ours."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from command import measure
from common import header, peer_python, row

_OURS = "import equijax as ej; from equijax.algebra.basis import layer_basis; ej.Rep"
_LAYER = "layer_basis(rep, rep)"
CASES = {
    "D4, 256 → 256 channels": f"rep = 256 * ej.regular(ej.dihedral(4)); {_LAYER}",
    "S5, regular → regular": f"rep = ej.regular(ej.symmetric(5)); {_LAYER}",
    "S5, the same, written out by `weight_basis`": "rep = ej.regular(ej.symmetric(5)); ej.weight_basis(rep, rep)",
    "S6, regular → regular": f"rep = ej.regular(ej.symmetric(6)); {_LAYER}",
    "S7 on pairs of points, 49 → 49, written out": (
        "one = ej.Rep.from_permutations(ej.symmetric(7), [[1, 2, 3, 4, 5, 6, 0], [1, 0, 2, 3, 4, 5, 6]])\n"
        "ej.weight_basis(one * one, one * one)"
    ),
}


def timed(python: str, setup: str, statement: str, afterwards: str = "") -> tuple[float, float]:
    """The statement's seconds, and the process's peak MiB."""
    code = f"import time\n{setup}\nt = time.perf_counter()\n{statement}\nprint(time.perf_counter() - t)\n{afterwards}"
    _, memory, output = measure([python, "-c", code])
    return float(output.split()[-1]), 1024 * memory


def main() -> None:
    header("group, representation and basis", "ms", "peak MiB")
    for title, statement in CASES.items():
        seconds, memory = timed(sys.executable, _OURS, statement)
        row(title, f"{1000 * seconds:,.1f}", f"{memory:.0f}")

    with tempfile.TemporaryDirectory() as folder:
        paths = [str(Path(folder, name)) for name in ("ours.npy", "emlp.npy")]
        sides = {
            "equijax": (sys.executable, _OURS, "rep = ej.regular(ej.cyclic(64)); basis = ej.weight_basis(rep, rep)"),
            "EMLP": (
                peer_python("emlp", ["emlp", "six"]),
                "import numpy; from emlp.groups import Z; from emlp.reps import V",
                "group = Z(64); basis = numpy.array((V(group) >> V(group)).equivariant_basis() @ numpy.eye(64)).T",
            ),
        }
        times = []
        for (name, side), path in zip(sides.items(), paths, strict=True):
            seconds, memory = timed(*side, f"import numpy; numpy.save({path!r}, basis.reshape(len(basis), -1))")
            times.append(seconds)
            row(f"C64, regular → regular, written out: {name}", f"{1000 * seconds:,.1f}", f"{memory:.0f}")
        ours, theirs = (np.load(path) for path in paths)
    cosines = np.linalg.svd(ours @ theirs.T, compute_uv=False)
    print(
        f"\nEMLP takes {times[1] / times[0]:,.0f} times as long. The ranks are {len(ours)} and {len(theirs)}, ", end=""
    )
    print(f"and the cosines between the two spaces are 1 to within {np.abs(cosines - 1).max():.0e}.")


if __name__ == "__main__":
    main()
