"""Building bases, beside EMLP. Each side of each case has a fresh process, so that nothing is cached."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import HERE, header, measure, peer_python, row

from equijax import ImageRep, Rep, cyclic, dihedral, regular, symmetric, symmetry_of, trivial, weight_basis
from equijax.algebra.basis import layer_basis

PEER_SECONDS = 30


def cartpole() -> list[tuple]:
    """For each layer: channels in, the representation of one, and the same for the output."""
    symmetry = symmetry_of("CartPole-v1")
    hidden = (64, regular(symmetry.group))
    heads = [(*hidden, 1, rep) for rep in (symmetry.action, trivial(symmetry.group))]
    return [(1, symmetry.obs, *hidden), (*hidden, *hidden), *heads]


def grid() -> list[tuple]:
    symmetry = symmetry_of("PredatorPrey-v0")
    plane, scalar, one = symmetry.obs.plane, symmetry.obs.channels, regular(symmetry.group)
    filters = [(1, ImageRep(plane, scalar, 7).flat, 8, one), (8, ImageRep(plane, one, 5).flat, 16, one)]
    return [*filters, (16, one, 256, one), (256, one, 1, symmetry.action), (256, one, 1, scalar)]


def pairs_of_points() -> list[tuple]:
    points = Rep.from_permutations(symmetric(7), [[1, 2, 3, 4, 5, 6, 0], [1, 0, 2, 3, 4, 5, 6]])
    return [(1, points * points) * 2]


CASES = {
    "the paper's CartPole network": cartpole,
    "the paper's grid network": grid,
    "D4, 256 → 256 channels": lambda: [(256, regular(dihedral(4))) * 2],
    "C64, regular → regular": lambda: [(1, regular(cyclic(64))) * 2],
    "S7 on pairs of points, 49 → 49": pairs_of_points,
    "S5, regular → regular": lambda: [(1, regular(symmetric(5))) * 2],
    "S6, regular → regular": lambda: [(1, regular(symmetric(6))) * 2],
}


def our_side(case: str) -> None:
    """Prints the seconds for the group, the representations and every layer's basis."""
    started = time.perf_counter()
    for channels_in, one_in, channels_out, one_out in CASES[case]():
        layer_basis(channels_in * one_in, channels_out * one_out)
    print(time.perf_counter() - started)


def main() -> None:
    header("bases of", "ms", "peak MiB", "EMLP, ms", "EMLP, peak MiB", "× EMLP", "same space")
    emlp = peer_python("emlp", ["emlp", "six"])
    # Ours come first: a child's peak memory counts that of its parent, which grows below.
    ours = {case: measure([sys.executable, __file__, case]) for case in CASES}
    for case, (_, memory, output) in ours.items():
        pairs, seconds = [(one_in, one_out) for _, one_in, _, one_out in CASES[case]()], float(output)
        own = [case, f"{1000 * seconds:,.1f}", f"{1024 * memory:.0f}"]
        with tempfile.TemporaryDirectory() as folder:
            np.savez(Path(folder, "generators"), *(rep.generators for pair in pairs for rep in pair))
            _, memory, output = measure([emlp, HERE / "emlp_side.py", folder, str(PEER_SECONDS)])
            if not Path(folder, "bases.npz").exists():
                row(*own, output.strip(), "", "", "")
                continue
            with np.load(Path(folder, "bases.npz")) as bases:
                same = all(
                    _same_space(weight_basis(*pair), bases[name]) for pair, name in zip(pairs, bases, strict=True)
                )
        theirs = float(output)
        row(*own, f"{1000 * theirs:,.0f}", f"{1024 * memory:.0f}", f"{theirs / seconds:,.0f}", "yes" if same else "NO")


def _same_space(ours: np.ndarray, theirs: np.ndarray) -> bool:
    cosines = np.linalg.svd(ours.reshape(len(ours), -1) @ theirs, compute_uv=False)
    return len(ours) == theirs.shape[1] and bool(np.abs(cosines - 1).max() < 1e-3)


if __name__ == "__main__":
    our_side(sys.argv[1])
