"""Checked, read-only arrays for the algebra's immutable objects."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from equijax.errors import InputError

MAX_ENTRIES = 2**27
"""The most numbers in any one array that the algebra builds: 1 GiB of float64."""

TOLERANCE = 1e-5
"""Matrices this close count as equal, which admits generators typed to float32 accuracy."""


class SignedPermutations(NamedTuple):
    """Maps that only move features and flip signs, as `signs[k] * x[permutations[k]]`. Both are (maps, dim)."""

    permutations: np.ndarray
    signs: np.ndarray

    def select(self, maps: Any) -> "SignedPermutations":
        """The maps with these numbers."""
        return SignedPermutations(self.permutations[maps], self.signs[maps])

    def to_lists(self) -> dict[str, Any]:
        """Both fields by name, as JSON can hold them."""
        return {name: array.tolist() for name, array in self._asdict().items()}

    def on_directions(self) -> np.ndarray:
        """(maps, 2 dim): the same maps as plain permutations of the directions ±e_i."""
        dim = self.permutations.shape[1]
        positive = self.permutations + dim * (self.signs < 0)
        return np.hstack([positive, (positive + dim) % (2 * dim)])

    def matrices(self) -> np.ndarray:
        """The same maps as matrices, (maps, dim, dim)."""
        maps, dim = self.permutations.shape
        require_size("The matrices of these permutations", maps, dim, dim)
        matrices = np.zeros((maps, dim, dim))
        np.put_along_axis(matrices, self.permutations[..., None], self.signs[..., None], axis=2)
        return matrices


type Generators = np.ndarray | SignedPermutations
"""One map per generator: (generators, dim, dim) matrices, or signed permutations, whose size is linear in dim."""


def frozen(array: ArrayLike) -> np.ndarray:
    """Make an array read-only, so that it is safe to cache and to share."""
    array = np.asarray(array)
    array.flags.writeable = False
    return array


def as_array(x: Any) -> Any:
    """A NumPy or JAX array as it is, and anything else as a NumPy array."""
    return x if hasattr(x, "__array_namespace__") else np.asarray(x)


def require_size(what: str, *shape: int, remedy: str = "Use a smaller group or representation.") -> None:
    """Refuse, before it is allocated, an array beyond `MAX_ENTRIES`."""
    if math.prod(shape) > MAX_ENTRIES:
        raise InputError(f"{what} would have shape {shape}, over the limit of {MAX_ENTRIES:,} entries. {remedy}")


def as_numbers(values: Any, ndim: int, expected: str) -> np.ndarray:
    """Convert to a non-empty, finite float64 array with `ndim` axes, or say what was `expected`."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"Expected {expected}, got entries of unequal lengths.") from None
    if array.dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise InputError(f"Expected {expected}, got entries that are not finite real numbers.")
    if array.ndim != ndim or array.size == 0:
        raise InputError(f"Expected {expected}, got shape {array.shape}.")
    return array.astype(np.float64)


def as_matrices(generators: Any) -> np.ndarray:
    """Check one square matrix per generator, and clear the rounding noise from whole entries."""
    expected = "a list with one square matrix per generator"
    matrices = as_numbers(generators, 3, expected)
    if matrices.shape[1] != matrices.shape[2]:
        raise InputError(f"Expected {expected}, got shape {matrices.shape}.")
    # Entries are small by their units where the mirrored entry is large: [[0, 1e-7], [1e7, 0]].
    noise = np.abs(matrices) * np.maximum(1, np.abs(matrices.swapaxes(1, 2))) < TOLERANCE / 10
    matrices[noise] = 0.0
    whole = np.round(matrices) + 0.0  # adding zero turns -0.0 into 0.0, which hashes differently
    is_whole = np.isclose(matrices, whole, rtol=TOLERANCE / 10, atol=0).all(axis=(1, 2), keepdims=True)
    return np.where(is_whole, whole, matrices)


def as_generators(generators: Any) -> Generators:
    """Check one matrix or signed permutation per generator. Matrices that are signed permutations become such."""
    if not isinstance(generators, SignedPermutations):
        matrices = as_matrices(generators)
        return signed_permutations(matrices) or matrices
    permutations = as_permutations(generators.permutations)
    signs = as_numbers(generators.signs, 2, "one list of signs per generator")
    if signs.shape != permutations.shape or (np.abs(signs) != 1).any():
        raise InputError(f"signs must be 1 or -1, in the permutations' shape {permutations.shape}; got {signs}.")
    return SignedPermutations(permutations, signs)


def count_generators(generators: Generators) -> int:
    return len(generators.permutations if isinstance(generators, SignedPermutations) else generators)


def as_permutations(generators: Any) -> np.ndarray:
    """Check one permutation of 0 … n-1 per generator."""
    permutations = as_numbers(generators, 2, "a list with one permutation per generator")
    for number, permutation in enumerate(permutations):
        require_permutation(f"Generator {number} is not a permutation: it", permutation)
    return permutations.astype(np.intp)


def require_permutation(subject: str, entries: np.ndarray) -> None:
    """Refuse entries that are not 0 … n-1 in some order. The message starts with `subject`."""
    if missing := sorted(set(range(len(entries))) - set(entries.tolist())):
        values, counts = np.unique(entries, return_counts=True)
        fault = f"repeats {values[counts.argmax()]:g} and lacks" if counts.max() > 1 else "lacks"
        raise InputError(f"{subject} {fault} {missing[0]}. List each of 0 to {len(entries) - 1} exactly once.")


def signed_permutations(matrices: np.ndarray) -> SignedPermutations | None:
    """The (permutations, signs) of matrices that only move features and flip signs; otherwise None."""
    nonzero = matrices != 0
    signs = matrices.sum(axis=-1)
    if (nonzero.sum(axis=-1) == 1).all() and (nonzero.sum(axis=-2) == 1).all() and (np.abs(signs) == 1).all():
        return SignedPermutations(nonzero.argmax(axis=-1), signs)
    return None
