"""Dense, regular → regular, against flax.linen.Dense at the same width, forward and backward."""

import numpy as np
from common import header, row

WIDTHS, BATCHES = (32, 128, 512, 1024, 2048), (1, 64, 1024, 4096)


def main() -> None:
    import flax.linen as nn
    from timing import forward_and_backward, median_seconds

    import equijax as ej

    groups = [ej.cyclic(2), ej.cyclic(4), ej.dihedral(4), ej.cyclic(16), ej.dihedral(16)]
    print("Flax's time over ours. F marks the Fourier path.\n")
    header("width", "batch", "Flax, ms", *map(str, groups))
    for width in WIDTHS:
        for batch in BATCHES:
            x, reps = np.zeros((batch, width), np.float32), [width // g.order * ej.regular(g) for g in groups]
            layers = [ej.linen.Dense(rep, rep) for rep in reps]
            calls = [forward_and_backward(layer, x) for layer in (nn.Dense(width), *layers)]
            flax, *ours = median_seconds(*calls, turns=5 if width * batch > 2**21 else 15)
            marks = [" F" if layer.layer.method_for(x) == "fourier" else "" for layer in layers]
            row(width, batch, f"{1000 * flax:.3g}", *(f"{flax / t:.2f}{m}" for t, m in zip(ours, marks, strict=True)))


if __name__ == "__main__":
    main()
