"""Import and basis times, each in a fresh process, so that nothing is cached."""

import statistics
import subprocess
import sys

from common import header, row

_ALGEBRA = "import equijax as ej, numpy as np; from equijax.algebra.basis import *; ej.Symmetry"
CASES = {
    "`import equijax`": ("", "import equijax"),
    "first use of `ej.linen.Dense`, which imports JAX and Flax": ("import equijax as ej", "ej.linen.Dense"),
    "group, representations and all bases of the paper's CartPole network": (
        _ALGEBRA,
        """
symmetry = ej.Symmetry.from_generators([-np.eye(4)], [[[0, 1], [1, 0]]])
hidden = 64 * ej.regular(symmetry.group)
for pair in [(symmetry.obs, hidden), (hidden, hidden), (hidden, symmetry.action), (hidden, ej.trivial(symmetry.group))]:
    layer_basis(*pair), layer_bias_basis(pair[1])
""",
    ),
    "the same for the paper's grid network": (
        _ALGEBRA,
        """
symmetry = ej.symmetry_of("PredatorPrey-v0")
plane, scalar = symmetry.obs.plane, symmetry.obs.channels
first, second, last = (channels * ej.regular(symmetry.group) for channels in (8, 16, 256))
filters = [(ej.ImageRep(plane, scalar, 7).flat, first), (ej.ImageRep(plane, first, 5).flat, second)]
for pair in [*filters, (second, last), (last, symmetry.action), (last, scalar)]:
    layer_basis(*pair), layer_bias_basis(pair[1])
""",
    ),
}


def main() -> None:
    header("what", "ms")
    for title, (setup, statement) in CASES.items():
        code = f"import time\n{setup}\nstarted = time.perf_counter()\n{statement}\nprint(time.perf_counter() - started)"
        times = [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5)]
        row(title, f"{1000 * statistics.median(times):.1f}")
