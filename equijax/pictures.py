"""Pictures of a basis and of a layer's weight sharing. Each function returns a Matplotlib figure."""

import math
from typing import Any

import jax
import numpy as np
from matplotlib.figure import Figure

from equijax.errors import InputError, require_integer
from equijax.functional import Conv, Dense

MAX_WEIGHTS = 2**22
_MOST_LABELLED = 24


def plot_basis(basis: Any, most: int = 64) -> Figure:
    """Draw the vectors of a basis, one panel each. Red is positive and blue is negative.

    Args:
        basis: A `weight_basis` (rank, out, in) or a `bias_basis` (rank, out).
        most: The largest number of vectors to draw.

    Returns:
        A Matplotlib figure.

    Example:
        >>> import equijax as ej
        >>> rep = ej.regular(ej.cyclic(2))
        >>> ej.plot_basis(ej.weight_basis(rep, rep)).get_suptitle()
        '2 basis vectors'
    """
    basis = np.asarray(basis)
    if basis.ndim not in (2, 3) or not basis.size or basis.dtype.kind != "f":
        raise InputError(f"Expected a basis with at least one vector, as from weight_basis, got shape {basis.shape}.")
    shown = np.atleast_3d(basis)[: require_integer("most", most)]
    columns = min(len(shown), 8)
    rows = math.ceil(len(shown) / columns)
    figure = Figure(figsize=(1.2 * max(columns, 3), 1.2 * rows + 0.5), layout="constrained")
    title = "1 basis vector" if len(basis) == 1 else f"{len(basis)} basis vectors"
    figure.suptitle(f"{len(shown)} of {title}" if len(shown) < len(basis) else title)
    for number, vector in enumerate(shown):
        axes, limit = figure.add_subplot(rows, columns, number + 1), np.abs(vector).max()
        axes.imshow(vector, cmap="RdBu_r", vmin=-limit, vmax=limit, interpolation="nearest")
        axes.set(xticks=[], yticks=[])
    return figure


def plot_sharing(layer: Any) -> Figure:
    """Draw a layer's weight matrix, with one colour for the weights that are always equal up to sign.

    Weights that are always zero are white. On a small layer, equal weights also get equal numbers, with their signs.

    Args:
        layer: A `Dense` or a `Conv` from `linen`, `nnx` or `functional`. Its parameters are not needed.

    Returns:
        A Matplotlib figure.

    Example:
        >>> import equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> ej.plot_sharing(ej.functional.Dense(rep, rep)).axes[0].get_title()
        '16 weights from 8 coefficients'
    """
    layer = getattr(layer, "layer", layer)
    if not isinstance(layer, Dense | Conv):
        raise InputError(f"Expected a Dense or Conv layer of equijax, got a {type(layer).__name__}.")
    size = layer.window().size if isinstance(layer, Conv) else (1, 1)
    if (count := math.prod(size) * layer.rep_in.dim * layer.rep_out.dim) > MAX_WEIGHTS:
        raise InputError(f"{count:,} weights are too many to draw. Use fewer channels: all share weights alike.")
    # With generic coefficients, weights are equal only where they are tied. Two draws rule out chance.
    draws = [_generic_kernel(layer, seed).reshape(*size, layer.rep_in.dim, -1).transpose(3, 0, 2, 1) for seed in (0, 1)]
    weights = np.array(draws).reshape(2, layer.rep_out.dim * size[0], -1)
    numbers, ties = _ties(np.abs(weights).reshape(2, -1))
    colours = np.random.default_rng(0).permutation(ties)[numbers].reshape(weights.shape[1:])
    zero = (np.abs(weights) < 1e-6).all(axis=0)

    figure = Figure(figsize=(6.4, 5.6), layout="constrained")
    axes = figure.add_subplot(xlabel="input feature", ylabel="output feature", xticks=[], yticks=[])
    aspect: Any = "equal" if max(zero.shape) <= 8 * min(zero.shape) else "auto"
    axes.imshow(
        np.ma.masked_where(zero, colours),
        "turbo",
        vmin=-0.15 * ties,
        vmax=1.1 * ties,
        aspect=aspect,
        interpolation="nearest",
    )
    filters = f"; each tile is a {size[0]} × {size[1]} filter" if size != (1, 1) else ""
    axes.set_title(f"{count:,} weights from {layer.bases()[0].rank:,} coefficients{filters}")
    if filters and max(zero.shape) <= 128:
        axes.hlines(np.arange(size[0], len(zero), size[0]) - 0.5, *axes.get_xlim(), color="white", linewidth=3)
        axes.vlines(np.arange(size[1], len(zero.T), size[1]) - 0.5, *axes.get_ylim(), color="white", linewidth=3)
    if max(zero.shape) <= _MOST_LABELLED:
        labels: dict[int, tuple[int, float]] = {}
        for row, column in np.argwhere(~zero).tolist():
            weight = weights[0, row, column]
            label, first = labels.setdefault(colours[row, column], (len(labels) + 1, weight))
            text = f"−{label}" if weight * first < 0 else str(label)
            axes.text(column, row, text, ha="center", va="center", fontsize=min(14, 150 / max(zero.shape)))
    return figure


def _generic_kernel(layer: Dense | Conv, seed: int) -> np.ndarray:
    random = np.random.default_rng(seed)
    params = {name: random.uniform(1, 2, own.size).astype(np.float32) for name, own in layer.parameters().items()}
    return np.asarray(jax.jit(lambda params: layer.plain_params(params)["kernel"])(params))


def _ties(draws: np.ndarray) -> tuple[np.ndarray, int]:
    """A number for each column of (2, weights) that is equal for equal columns, and how many there are."""
    order = np.argsort(draws, axis=1)
    runs = np.cumsum(np.diff(np.take_along_axis(draws, order, 1), prepend=0) > 1e-7, axis=1)
    np.put_along_axis(runs, order, runs.copy(), 1)
    kinds, numbers = np.unique(runs, axis=1, return_inverse=True)
    return numbers.ravel(), kinds.shape[1]
