"""Layers without parameters that shrink an image or a representation."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np

from equijax.algebra.images import ImageRep, require_plane
from equijax.algebra.representations import Rep, group_of, trivial
from equijax.errors import InputError, require_choice
from equijax.functional._compute.convolution import pad
from equijax.functional._compute.fourier_layout import by_part, take
from equijax.functional._compute.windows import Padding, Size, Window
from equijax.functional.conv import require_images
from equijax.functional.layer import Layer, Params, as_floats, hashable, widened

Reduction = Literal["max", "mean"]
GroupReduction = Literal["max", "mean", "norm"]


@dataclass(unsafe_hash=True)
class Pool(Layer):
    """Takes the maximum or the mean of each window of an image.

    It maps (..., rows, columns, rep.dim) to (..., new rows, new columns, rep.dim).

    Args:
        rep: How the group acts on the channels. A maximum needs them to be only permuted.
        plane: How the group moves a (row, column) offset from the image's centre.
        window_shape: The window's size, as one number or (rows, columns).
        strides: The step between windows. By default it is the window's size, so that windows do not overlap.
        padding: The padding, as in `Conv`. A mean counts padded zeros, as Flax's does.
        reduce: `max` or `mean`.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> plane = ej.Rep.from_generators(rep.group, [[[1, 0], [0, -1]]])  # flips the columns
        >>> layer = ej.functional.Pool(rep, plane, window_shape=2)
        >>> x = jax.numpy.ones((6, 6, 4))
        >>> layer.forward({}, x).shape
        (3, 3, 4)
    """

    rep: Rep
    plane: Rep
    window_shape: Size = (2, 2)
    strides: Size | None = None
    padding: Padding = "VALID"
    reduce: Reduction = "max"

    def validate(self) -> None:
        self.window_shape, self.strides, self.padding = hashable((self.window_shape, self.strides, self.padding))
        require_plane(self.plane, self.rep)
        _require_reduction(self.reduce, self.rep)
        if any(not isinstance(axis.padding, str) and max(axis.padding) >= axis.size for axis in self.window().axes):
            raise InputError(
                f"With padding {self.padding}, some windows would hold no pixel. Pad by less than a window."
            )

    def window(self) -> Window:
        strides = self.window_shape if self.strides is None else self.strides
        return Window.checked(self.plane, self.window_shape, strides, self.padding)

    def image_out(self, shape: tuple[int, int]) -> ImageRep:
        """How the group acts on the pooled images.

        Args:
            shape: The (rows, columns) of the input.

        Returns:
            The `ImageRep` of the output, whose `shape` is the output's (rows, columns).

        Example:
            >>> import equijax as ej
            >>> rep = 2 * ej.regular(ej.cyclic(2))
            >>> plane = ej.Rep.from_generators(rep.group, [[[1, 0], [0, -1]]])
            >>> ej.functional.Pool(rep, plane).image_out((8, 8)).shape
            (4, 4)
        """
        return ImageRep(self.plane, self.rep, self.window().output_shape(shape))

    def forward(self, params: Params, x: Any) -> jax.Array:
        x, window = as_floats(x), self.window()
        require_images(self.rep, x.shape)
        size, strides = ((1,) * (x.ndim - 3) + pair + (1,) for pair in (window.size, window.strides))
        if self.reduce == "max":
            return jax.lax.reduce_window(pad(x, window, -np.inf), -np.inf, jax.lax.max, size, strides, "VALID")
        sums = jax.lax.reduce_window(pad(widened(x), window), 0.0, jax.lax.add, size, strides, "VALID")
        return (sums / int(np.prod(size))).astype(x.dtype)


@dataclass(unsafe_hash=True)
class GlobalPool(Layer):
    """Takes the mean or the maximum over all pixels. It maps (..., rows, columns, rep.dim) to (..., rep.dim).

    Args:
        rep: How the group acts on the channels, and so on the output. A maximum needs them to be only permuted.
        reduce: `mean` or `max`.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> layer = ej.functional.GlobalPool(rep)
        >>> x = jax.numpy.ones((6, 6, 4))
        >>> layer.forward({}, x).shape
        (4,)
    """

    rep: Rep
    reduce: Reduction = "mean"

    def validate(self) -> None:
        _require_reduction(self.reduce, self.rep)

    def forward(self, params: Params, x: Any) -> jax.Array:
        x = as_floats(x)
        require_images(self.rep, x.shape)
        return getattr(x, self.reduce)(axis=(-3, -2))


@dataclass(unsafe_hash=True)
class GroupPool(Layer):
    """Reduces each block of (..., rep.dim) to one number that the group leaves unchanged, giving (..., rep_out.dim).

    A block is a set of features that the group moves among themselves, such as one copy of `regular`.
    The numbers stand in the order of the blocks.

    Args:
        rep: How the group acts on the input.
        reduce: `max` or `mean` for features that are only permuted, or `norm` for any. The norm of a block whose
            matrices are not orthogonal is taken in coordinates where they are.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> layer = ej.functional.GroupPool(rep)
        >>> x = jax.numpy.ones((5, 4))
        >>> layer.forward({}, x).shape
        (5, 2)
    """

    rep: Rep
    reduce: GroupReduction = "max"

    def validate(self) -> None:
        group_of(self.rep)
        require_choice("reduce", self.reduce, get_args(GroupReduction))
        if self.reduce != "norm" and not self.rep.only_permutes:
            raise InputError(
                f"The {self.reduce} of features that the group negates or mixes, as in {self.rep}, is not invariant. "
                'Use reduce="norm", or copies of the regular representation.'
            )

    @property
    def rep_out(self) -> Rep:
        """How the group acts on the output: one unchanged feature for each block of the input.

        Example:
            >>> import equijax as ej
            >>> rep = 2 * ej.regular(ej.cyclic(2))
            >>> ej.functional.GroupPool(rep).rep_out
            Rep(C2: 2 × trivial, dim=2)
        """
        return self.rep.num_blocks * trivial(self.rep.group)

    def forward(self, params: Params, x: Any) -> jax.Array:
        x = as_floats(x)
        self.rep.require_features(x.shape)
        if self.reduce == "norm":
            squares = squared_norms(self.rep, widened(x))
            pooled = jnp.where(squares == 0, 0, jnp.sqrt(jnp.where(squares == 0, 1, squares)))  # a finite gradient at 0
        else:
            pooled = jnp.concatenate([getattr(copies, self.reduce)(axis=-1) for copies in by_part(self.rep, x)], -1)
        firsts = np.concatenate([part.features[:, 0] for part in self.rep.parts])
        return take(pooled, np.argsort(firsts)).astype(x.dtype)


@dataclass(unsafe_hash=True)
class Flatten(Layer):
    """Reshapes images (..., rows, columns, channels) to vectors (..., image.dim), on which the group acts by `rep_out`.

    Unlike `GlobalPool`, it lets the next layer see where things are.

    Args:
        image: How the group acts on the images, as from `Conv.image_out`.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> plane = ej.Rep.from_generators(rep.group, [[[1, 0], [0, -1]]])  # flips the columns
        >>> layer = ej.functional.Flatten(ej.ImageRep(plane, rep, (6, 6)))
        >>> x = jax.numpy.ones((6, 6, 4))
        >>> layer.forward({}, x).shape
        (144,)
    """

    image: ImageRep

    def validate(self) -> None:
        if not isinstance(self.image, ImageRep):
            raise InputError(f"Flatten needs an ImageRep, as from Conv.image_out, got {self.image!r}.")

    @property
    def rep_out(self) -> Rep:
        """How the group acts on the flattened images.

        Example:
            >>> import equijax as ej
            >>> rep = 2 * ej.regular(ej.cyclic(2))
            >>> plane = ej.Rep.from_generators(rep.group, [[[1, 0], [0, -1]]])
            >>> ej.functional.Flatten(ej.ImageRep(plane, rep, (3, 3))).rep_out.dim
            36
        """
        return self.image.flat

    def forward(self, params: Params, x: Any) -> jax.Array:
        x = jnp.asarray(x)
        return x.reshape(*self.image.leading_shape(x.shape), self.image.dim)


def squared_norms(rep: Rep, x: jax.Array) -> jax.Array:
    """The squared norm of each block, (..., rep.num_blocks). It is invariant even for non-orthogonal matrices."""
    squares = []
    for (block, _), copies in zip(rep.parts, by_part(rep, x), strict=True):
        if not block.steps:
            copies = jnp.matmul(copies, jnp.asarray(block.orthogonalizer(), x.dtype), precision="highest")
        squares.append((jnp.abs(copies) ** 2).sum(axis=-1))
    return jnp.concatenate(squares, axis=-1)


def _require_reduction(reduce: str, rep: Rep) -> None:
    group_of(rep)
    require_choice("reduce", reduce, get_args(Reduction))
    if reduce == "max" and not rep.only_permutes:
        raise InputError(
            f"A maximum breaks the symmetry of channels that the group negates or mixes, as in {rep}. "
            'Use reduce="mean", or copies of the regular representation.'
        )
