"""The things that a map from random play may permute and negate, and the numbers that show whether it can."""

import math
from typing import NamedTuple

import numpy as np

from equijax.envs.observations import ObservationSpec
from equijax.spaces import ACTION_MASK, ActionSpace, by_key
from equijax.symmetry.discovery.found import Table
from equijax.symmetry.file_writing import entries_for, with_entries

PLANE = slice(0, 2)
"""The coordinates that stand for the rows and the columns of all images."""
_IMAGE_MOMENTS = 6


class Map(NamedTuple):
    """Coordinate i takes `signs[i]` times the value of coordinate `sources[i]`."""

    sources: np.ndarray
    signs: np.ndarray


class Coordinates:
    """The two axes of the plane, then each feature of a vector or channel of an image, then each action.

    A feature or an action is one variable. A channel is six: its sum and its first and second moments about the
    image's centre, which flips and turns also just permute and negate.

    Attributes:
        kinds: For each coordinate, a label. Only coordinates with equal labels can trade places.
        starts: (coordinates + 1,): each coordinate's first variable.
        obs_variables: How many of the variables come from the observation.
    """

    def __init__(self, spec: ObservationSpec, space: ActionSpace, as_images: bool) -> None:
        self._sizes, shapes = spec.features(), by_key(spec.shape)
        self.images = {
            key: shape[:2] for key, shape in shapes.items() if as_images and len(shape) in (2, 3) and min(shape[:2]) > 1
        }
        square = all(rows == columns for rows, columns in self.images.values())
        self.kinds: list[tuple[str, str]] = [("plane", "" if square else axis) for axis in ("rows", "columns")]
        self._places, widths = {}, [0, 0]
        for key in [key for key in self._sizes if key != ACTION_MASK]:
            count = self._sizes[key] // math.prod(self.images.get(key, ()))
            self._places[key] = slice(len(widths), len(widths) + count)
            self.kinds += [("obs", key)] * count
            widths += [_IMAGE_MOMENTS if key in self.images else 1] * count
        self.obs_variables, self._actions = sum(widths), slice(len(widths), len(widths) + space.dim)
        self.kinds += [("action", "")] * space.dim
        self.starts = np.cumsum([0, *widths, *[1] * space.dim])

    def __len__(self) -> int:
        return len(self.kinds)

    def identity(self) -> Map:
        return Map(np.arange(len(self)), np.ones(len(self), int))

    def variables_of(self, coordinate: int) -> np.ndarray:
        return np.arange(self.starts[coordinate], self.starts[coordinate + 1])

    def measure(self, flat_obs: np.ndarray) -> np.ndarray:
        """(rows, obs_variables), from flat observations."""
        parts = dict(zip(self._sizes, np.split(flat_obs, np.cumsum([*self._sizes.values()])[:-1], axis=1), strict=True))
        for key, shape in self.images.items():
            y, x = (np.indices(shape).reshape(2, -1) - (np.array(shape)[:, None] - 1) / 2).astype(np.float32)
            channels = parts[key].reshape(len(flat_obs), len(y), -1).swapaxes(1, 2)
            parts[key] = (channels @ np.column_stack([y**0, y, x, y * y, x * x, y * x])).reshape(len(flat_obs), -1)
        return np.hstack([parts[key] for key in self._places], dtype=np.float32)

    def on_variables(self, source: int, sign: int, plane: Map) -> Map:
        """Where the variables of a coordinate come from, if it takes the place of `source` as the plane moves so."""
        first, (axes, signs) = self.starts[source], plane
        if self.starts[source + 1] - first < _IMAGE_MOMENTS:
            return Map(self.variables_of(source), np.full(self.starts[source + 1] - first, sign))
        return Map(first + np.array([0, *(1 + axes), *(3 + axes), 5]), sign * np.array([1, *signs, 1, 1, signs.prod()]))

    def moves_actions(self, candidate: Map) -> bool:
        return any((own != same)[self._actions].any() for own, same in zip(candidate, self.identity(), strict=True))

    def table(self, candidate: Map) -> Table:
        """The map as a generator of a symmetry file."""

        def entries(side: str, place: slice) -> Table:
            return entries_for(side, candidate.sources[place] - place.start, candidate.signs[place])

        table = entries("action", self._actions)
        plane = (candidate.signs[PLANE, None] * np.eye(2, dtype=int)[candidate.sources[PLANE]]).tolist()
        for key, place in self._places.items():
            own = ({"obs_plane": plane} if key in self.images else {}) | entries("obs", place)
            table = with_entries(table, key, own)
        return table
