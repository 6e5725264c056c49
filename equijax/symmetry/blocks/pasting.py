"""A symmetry as Python source, for code that does not use equijax."""

import textwrap

import numpy as np

from equijax.algebra.arrays import SignedPermutations
from equijax.algebra.images import ImageRep
from equijax.algebra.representations import Rep
from equijax.algebra.symmetry import Symmetry
from equijax.errors import InputError
from equijax.spaces import by_key

_HEADER = "# The image of x is signs * x[..., permutation], or in PyTorch x.new_tensor(signs) * x[..., permutation]."
_WIDTH = 120


def symmetry_as_code(symmetry: Symmetry) -> str:
    """The permutations and signs of a symmetry as Python lists, to paste into PyTorch or NumPy code.

    The image of an array `x` of shape (..., features) is `signs * x[..., permutation]`. Images count as flattened.

    Args:
        symmetry: One that only moves features and flips their signs.

    Returns:
        Source text that sets `obs_permutation`, `obs_signs`, `action_permutation` and `action_signs`. For a dict
        observation the first two are dicts. With several generators, each name ends in its generator's number.

    Example:
        >>> import equijax as ej
        >>> print(symmetry_as_code(ej.symmetry_of("Pendulum-v1")))
        # The image of x is signs * x[..., permutation], or in PyTorch x.new_tensor(signs) * x[..., permutation].
        obs_permutation = [0, 1, 2]
        obs_signs = [1, -1, -1]
        action_permutation = [0]
        action_signs = [-1]
    """
    sides = {"obs": by_key(symmetry.obs), "action": {"": symmetry.action}}
    steps = {side: {key: _steps(rep, key or side) for key, rep in reps.items()} for side, reps in sides.items()}
    lines, count = [_HEADER], symmetry.group.num_generators
    for number in range(count):
        suffix = f"_{number}" if count > 1 else ""
        for side, maps in steps.items():
            lines += _assignment(f"{side}_permutation{suffix}", {k: x.permutations[number] for k, x in maps.items()})
            lines += _assignment(f"{side}_signs{suffix}", {k: x.signs[number] for k, x in maps.items()})
    return "\n".join(lines)


def _steps(rep: Rep | ImageRep, name: str) -> SignedPermutations:
    if (steps := (rep.flat if isinstance(rep, ImageRep) else rep).steps) is None:
        raise InputError(
            f"The symmetry mixes the features of {name!r}, so no permutation and signs describe it. Use the matrices "
            "in that Rep's generators."
        )
    return steps


def _assignment(name: str, lists: dict[str, np.ndarray]) -> list[str]:
    if "" in lists:
        return _wrapped(f"{name} = ", lists[""], "")
    entries = [line for key, values in lists.items() for line in _wrapped(f"    {key!r}: ", values, ",")]
    return [f"{name} = {{", *entries, "}"]


def _wrapped(start: str, values: np.ndarray, end: str) -> list[str]:
    text, indent = f"{values.astype(int).tolist()}{end}", " " * (len(start) + 1)
    return textwrap.wrap(text, _WIDTH, initial_indent=start, subsequent_indent=indent, break_long_words=False)
