"""Where a kernel or a pooling window lands on an image, and whether that keeps the symmetry.

It does exactly when the windows, seen from either end of an axis that the group flips, lie in the same places.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from equijax.algebra.images import Pair, as_pair, require_square_if_turned, swaps_axes
from equijax.algebra.representations import Rep
from equijax.errors import InputError, require_choice

Size = int | Sequence[int]
"""One number for both axes of an image, or (rows, columns)."""

Padding = str | int | Sequence[int | Sequence[int]]
"""As in Flax: `SAME`, `VALID`, `CIRCULAR`, a number of zeros, or for each axis a number or (before, after)."""

_AXES = ("rows", "columns")


class Axis(NamedTuple):
    """A window along one axis."""

    size: int
    stride: int
    padding: str | Pair
    flipped: bool

    def margins(self, length: int) -> Pair:
        """The padding before and after an axis of that length, by Flax's rules."""
        if not isinstance(self.padding, str):
            return self.padding
        same = max(self.size - 1 - (length - 1) % self.stride, 0)
        total = {"VALID": 0, "SAME": same, "CIRCULAR": self.size - 1}[self.padding]
        return total // 2, total - total // 2

    def fits(self, length: int) -> bool:
        before, after = self.margins(length)
        room = before + length + after - self.size
        return room >= 0 and (not self.flipped or before == after - room % self.stride)

    def lengths_near(self, length: int) -> list[int]:
        """The nearest lengths that fit: one below, and two above."""
        reach, least = 2 * self.stride, max(length + 1, self.size - sum(self.margins(length)))
        below = [n for n in range(max(1, length - reach), length) if self.fits(n)]
        return below[-1:] + [n for n in range(least, least + reach) if self.fits(n)][:2]


@dataclass(frozen=True)
class Window:
    """A window's size, strides and padding, checked against a plane. Get one from `Window.checked`."""

    plane: Rep
    axes: tuple[Axis, ...]

    @staticmethod
    def checked(plane: Rep, size: Any, strides: Any, padding: Padding) -> "Window":
        """Refuses a window that would break the symmetry on every image."""
        size, strides, paddings = as_pair("The window's size", size), as_pair("strides", strides), _per_axis(padding)
        require_square_if_turned(plane, "window's size", size)
        require_square_if_turned(plane, "stride", strides)
        if swaps_axes(plane) and paddings[0] != paddings[1]:
            raise InputError(f"The group turns rows into columns, so pad both alike, not by {padding}.")
        flipped = [bool((plane.matrices[:, axis] < 0).any()) for axis in range(2)]
        axes = tuple(Axis(*values) for values in zip(size, strides, paddings, flipped, strict=True))
        for name, axis in zip(_AXES, axes, strict=True):
            if not axis.lengths_near(axis.size):
                other = f", or a size of {axis.size - 1} or {axis.size + 1}" if isinstance(axis.padding, str) else ""
                raise InputError(
                    f"A window of {axis.size} {name} with stride {axis.stride} and padding {axis.padding} is padded "
                    f"more on one side, which breaks the symmetry on every image. Use VALID or equal padding{other}."
                )
        return Window(plane, axes)

    @property
    def size(self) -> Pair:
        return self.axes[0].size, self.axes[1].size

    @property
    def strides(self) -> Pair:
        return self.axes[0].stride, self.axes[1].stride

    @property
    def circular(self) -> bool:
        return self.axes[0].padding == "CIRCULAR"

    def margins(self, shape: tuple[int, ...]) -> list[Pair]:
        """The padding of each axis of a (rows, columns) image, which is refused if it would break the symmetry."""
        require_square_if_turned(self.plane, "image's size", (shape[0], shape[1]))
        for name, axis, length in zip(_AXES, self.axes, shape, strict=True):
            if not axis.fits(length):
                small = length + sum(axis.margins(length)) < axis.size
                raise InputError(
                    f"A window of {axis.size} {name} with stride {axis.stride} and padding {axis.padding} "
                    f"{'does not fit in' if small else 'would break the symmetry of'} a {shape[0]} × {shape[1]} image. "
                    f"Sizes that work: {', '.join(map(str, axis.lengths_near(length)))} {name}. "
                    f"{_other_windows(axis, length)}"
                )
        return [axis.margins(length) for axis, length in zip(self.axes, shape, strict=True)]

    def output_shape(self, shape: Any) -> Pair:
        shape = as_pair("An image's shape", shape)
        rows, columns = (
            (length + sum(margins) - axis.size) // axis.stride + 1
            for axis, length, margins in zip(self.axes, shape, self.margins(shape), strict=True)
        )
        return rows, columns


def _per_axis(padding: Padding) -> list[str | Pair]:
    if isinstance(padding, str):
        require_choice("padding", padding.upper(), ("SAME", "VALID", "CIRCULAR"))
        return [padding.upper()] * 2
    entries = padding if isinstance(padding, tuple | list) else [padding] * 2
    if len(entries) != 2:
        raise InputError(f"padding must have one entry for the rows and one for the columns, got {padding!r}.")
    return [as_pair("padding", entry, least=0) for entry in entries]


def _other_windows(axis: Axis, length: int) -> str:
    sizes = [
        size for size in range(1, min(length, axis.size + axis.stride) + 1) if axis._replace(size=size).fits(length)
    ]
    return f"Or keep the image, and use a window of {' or '.join(map(str, sizes[-2:]))}." if sizes else "Or pad it."
