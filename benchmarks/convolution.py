"""Conv against flax.linen.Conv at the same width, forward and backward, by each method."""

import numpy as np
from common import header, row

# Group, batch, image size, features in, features out, kernel, stride, padding, vmapped seeds.
CASES = [
    ("C4", 128, 21, 1, 32, 7, 2, "VALID", 0),
    ("C4", 128, 8, 32, 64, 5, 1, "VALID", 0),
    ("C4", 128, 8, 16, 32, 5, 1, "VALID", 8),
    ("C2", 128, 10, 4, 16, 3, 1, "VALID", 0),
    ("C2", 128, 10, 4, 16, 3, 1, "VALID", 8),
    ("D4", 32, 10, 32, 32, 3, 1, "SAME", 0),
    ("D4", 32, 10, 32, 32, 3, 1, "SAME", 8),
    ("D4", 8, 8, 128, 128, 3, 1, "SAME", 0),
    ("C4", 1, 9, 32, 32, 3, 1, "SAME", 0),
    ("C4", 32, 28, 3, 32, 3, 1, "SAME", 0),
    ("C4", 16, 32, 64, 64, 3, 1, "CIRCULAR", 0),
    ("D4", 8, 84, 4, 32, 8, 4, "VALID", 0),
    ("D4", 4, 128, 64, 64, 3, 1, "SAME", 0),
]
METHODS = ("auto", "native", "patches", "banded")


def main(cases: list[tuple] = CASES) -> None:
    import flax.linen as nn
    from timing import forward_and_backward, median_seconds

    import equijax as ej

    turn, flip = [[0, 1], [-1, 0]], [[1, 0], [0, -1]]
    planes = {"C2": [flip], "C4": [turn], "D4": [turn, flip]}
    header("group; batch × image × features → features; kernel, stride, padding", "seeds", "Flax, ms", *METHODS)
    for name, batch, size, features_in, features_out, kernel, stride, padding, seeds in cases:
        group = ej.Group.from_matrices(planes[name])
        plane, x = ej.Rep.from_generators(group, planes[name]), np.zeros((batch, size, size, features_in), np.float32)
        rep_in, rep_out = (
            n // group.order * ej.regular(group) if n > 4 else n * ej.trivial(group)
            for n in (features_in, features_out)
        )
        methods = METHODS if size <= 32 else METHODS[:2]
        layers = [ej.linen.Conv(rep_in, rep_out, plane, kernel, stride, padding, method=method) for method in methods]
        layers.insert(0, nn.Conv(features_out, (kernel, kernel), stride, padding))
        flax, *ours = median_seconds(*(forward_and_backward(layer, x, seeds) for layer in layers), turns=7)
        title = f"{name}; {batch} × {size}² × {features_in} → {features_out}; {kernel}, {stride}, {padding}"
        row(title, seeds or 1, f"{1000 * flax:.1f}", *(f"{seconds / flax:.2f}" for seconds in ours))


if __name__ == "__main__":
    main()
