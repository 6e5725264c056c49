"""How a group acts on images: it moves the pixels, and transforms the channels of each."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from equijax.algebra.arrays import as_array, require_size
from equijax.algebra.groups import Group
from equijax.algebra.representations import Rep, common_group
from equijax.errors import InputError, require_integer

Pair = tuple[int, int]
"""One number for the rows and one for the columns."""


@dataclass(frozen=True)
class ImageRep:
    """How a group acts on images (..., rows, columns, channels): it moves the pixels and transforms their channels.

    The action is `(g·image)[p] = K_g image[g⁻¹p]`, where p is a (row, column) offset from the image's centre.

    Args:
        plane: How each element moves an offset. Its 2 × 2 matrices must be flips and quarter turns.
        channels: How each element acts on the channels of one pixel, which is K above.
        shape: The image's (rows, columns).

    Example:
        >>> import equijax as ej
        >>> turn = ej.Rep.from_generators(ej.cyclic(4), [[[0, 1], [-1, 0]]])  # np.rot90(image, -1)
        >>> image = ej.ImageRep(turn, ej.trivial(turn.group), shape=(2, 2))
        >>> image.dim
        4
    """

    plane: Rep
    channels: Rep
    shape: Pair

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", as_pair("shape", self.shape))
        require_plane(self.plane, self.channels)
        require_square_if_turned(self.plane, "image", self.shape)

    @property
    def group(self) -> Group:
        """The group that acts."""
        return self.plane.group

    @property
    def dim(self) -> int:
        """The number of entries in one image: rows × columns × channels."""
        return self.shape[0] * self.shape[1] * self.channels.dim

    @property
    def flat(self) -> Rep:
        """The same action as a `Rep`, on images that are reshaped to (..., dim).

        Example:
            >>> import equijax as ej
            >>> turn = ej.Rep.from_generators(ej.cyclic(4), [[[0, 1], [-1, 0]]])  # np.rot90(image, -1)
            >>> image = ej.ImageRep(turn, ej.trivial(turn.group), shape=(2, 2))
            >>> image.flat.act(1, [1, 2, 3, 4]).tolist()
            [3, 1, 4, 2]
        """
        return _pixels(self.plane, self.shape) * self.channels

    def act(self, g: int, images: Any) -> Any:
        """Transform images by one element.

        Args:
            g: The element.
            images: A NumPy or JAX array, (..., rows, columns, channels). With one channel, the last axis is optional.

        Returns:
            The transformed images, in the same shape.

        Example:
            >>> import equijax as ej
            >>> turn = ej.Rep.from_generators(ej.cyclic(4), [[[0, 1], [-1, 0]]])  # np.rot90(image, -1)
            >>> image = ej.ImageRep(turn, ej.trivial(turn.group), shape=(2, 2))
            >>> image.act(1, [[1, 2], [3, 4]]).tolist()
            [[3, 1], [4, 2]]
        """
        images = as_array(images)
        whole = images.reshape(*self.leading_shape(images.shape), *self.shape, self.channels.dim)
        moved = move_pixels(self.plane.matrices[self.group.require_element(g)], whole)
        return self.channels.act(g, moved).reshape(images.shape)

    def leading_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The axes before the images in an array of this shape, which is refused if it holds none."""
        whole = (*self.shape, self.channels.dim)
        if shape[-3:] == whole:
            return shape[:-3]
        if (*shape[-2:], 1) == whole:
            return shape[:-2]
        raise InputError(f"Expected images of shape (..., {str(whole)[1:]} with channels last, got shape {shape}.")


def channels_of(rep: Rep | ImageRep) -> Rep:
    """How the group acts on the last axis."""
    return rep.channels if isinstance(rep, ImageRep) else rep


def move_pixels(matrix: np.ndarray, images: Any) -> Any:
    """Flip and turn (..., rows, columns, channels) by one matrix of a plane."""
    images = images.swapaxes(-3, -2) if matrix[0, 1] else images
    rows, columns = (int(sign) for sign in matrix.sum(axis=1))
    return images[..., ::rows, ::columns, :]


def pixel_sources(matrices: np.ndarray, shape: Pair) -> np.ndarray:
    """(matrices, pixels): the pixel from which each of these flips and turns fills each pixel."""
    numbers = np.arange(shape[0] * shape[1]).reshape(*shape, 1)
    return np.array([move_pixels(matrix, numbers).ravel() for matrix in matrices])


def as_pair(name: str, value: Any, least: int = 1) -> Pair:
    """(rows, columns), from those two or from one number for both."""
    values = tuple(value) if isinstance(value, tuple | list) or np.ndim(value) else (value, value)
    if len(values) != 2:
        raise InputError(f"{name} must be one number or (rows, columns), got {value!r}.")
    return require_integer(name, values[0], least), require_integer(name, values[1], least)


def require_plane(plane: Rep, features: Rep) -> None:
    """Refuse a plane that does not map the pixel grid to itself, or whose group is not that of the features."""
    if not isinstance(plane, Rep):
        raise InputError(
            f"plane must be a Rep, such as Rep.from_generators(group, [[[1, 0], [0, -1]]]), got {plane!r}."
        )
    if isinstance(features, ImageRep):
        raise InputError("Expected the Rep of the channels, got an ImageRep. Pass its .channels.")
    common_group(plane, features)
    if plane.dim != 2 or not all(part.block.steps for part in plane.parts):
        raise InputError(
            "The plane must map pixels to pixels: 2 × 2 matrices of flips and quarter turns, such as "
            f"[[1, 0], [0, -1]] and [[0, 1], [-1, 0]]. Got {plane.generators.round(3).tolist()[:4]}."
        )


def swaps_axes(plane: Rep) -> bool:
    """Whether some element turns rows into columns."""
    return len(plane.parts[0].features[0]) == 2


def require_square_if_turned(plane: Rep, what: str, shape: Pair) -> None:
    if swaps_axes(plane) and shape[0] != shape[1]:
        raise InputError(
            f"The group turns rows into columns, so the {what} must be the same for both, got {shape[0]} × {shape[1]}. "
            f"Use {min(shape)} × {min(shape)} or {max(shape)} × {max(shape)}, or a group that only flips."
        )


@lru_cache(maxsize=256)
def _pixels(plane: Rep, shape: Pair) -> Rep:
    require_size("The pixels' permutations", plane.group.num_generators, *shape)
    return Rep.from_permutations(plane.group, pixel_sources(plane.generators, shape))
