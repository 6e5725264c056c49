"""Equivariance checks, for your own code and for ours.

Example:
    >>> import numpy as np, equijax as ej
    >>> sign = ej.Rep.from_generators(ej.cyclic(2), [[[-1]]])
    >>> ej.testing.assert_equivariant(np.tanh, sign, sign)
"""

from collections.abc import Callable, Mapping
from typing import Any

import chex
import jax
import numpy as np

from equijax.algebra.dicts import DictRep
from equijax.algebra.groups import Group
from equijax.algebra.images import ImageRep, channels_of
from equijax.algebra.representations import Rep, common_group
from equijax.errors import InputError
from equijax.spaces import ACTION_MASK

__all__ = ["assert_equivariant", "equivariance_errors"]

RepTree = Any
"""A `Rep`, an `ImageRep`, the `obs` of a `Symmetry`, or tuples, lists and dicts of them."""

_SAMPLES = 32
_MASKED_LOGIT = -1e8
"""An array's lowest value stands for -inf if it is this low, as -1e9 and `finfo(float32).min` commonly do."""


def equivariance_errors(
    function: Callable[[Any], Any], rep_in: RepTree, rep_out: RepTree, x: Any = None, *, seed: int = 0
) -> np.ndarray:
    """Measure how far a function is from equivariant, by comparing f(g·x) with g·f(x) for every group element g.

    Products run at the highest precision, since a GPU's default would hide errors below 1e-3.

    Args:
        function: A function of one argument. That argument and the result are arrays, or pytrees of arrays.
        rep_in: How the group acts on the argument: a `Rep` or an `ImageRep` for each array, in the same structure.
            The `obs` of a `Symmetry` serves for a dict.
        rep_out: How the group acts on the result, likewise.
        x: The argument, whose arrays may have any leading axes and may be boolean or integer. By default each
            array holds 32 standard normal vectors or images, and an `action_mask` holds random booleans.
        seed: The seed of that default.

    Returns:
        An array (order,) with each element's largest error in any output array. An array's errors are relative to
        its own largest magnitude, leaving out masked logits. The error is inf if only one of the two sides is -inf
        somewhere, and NaN if the function returns NaN or +inf.

    Example:
        >>> import numpy as np, equijax as ej
        >>> sign = ej.Rep.from_generators(ej.cyclic(2), [[[-1]]])
        >>> ej.testing.equivariance_errors(np.abs, sign, sign, np.ones(1)).tolist()
        [0.0, 2.0]
    """
    return np.max(list(_errors_by_output(function, rep_in, rep_out, x, seed).values()), axis=0)


def assert_equivariant(
    function: Callable[[Any], Any],
    rep_in: RepTree,
    rep_out: RepTree,
    x: Any = None,
    *,
    tolerance: float = 1e-5,
    seed: int = 0,
) -> None:
    """Check that transforming a function's input transforms its output in the same way, for every group element.

    For an output that must not change, such as a value, return shape (..., 1) and give it `trivial(group)`.

    Args:
        function: A function of one argument. That argument and the result are arrays, or pytrees of arrays.
        rep_in: How the group acts on the argument, as in `equivariance_errors`.
        rep_out: How the group acts on the result.
        x: The argument. By default it is drawn at random.
        tolerance: The largest error that passes, relative to the size of each output array.
        seed: The seed of the random argument.

    Raises:
        AssertionError: If an error is above the tolerance, or the function returns NaN or +inf.

    Example:
        >>> import numpy as np, equijax as ej
        >>> swap, value = ej.regular(ej.cyclic(2)), ej.trivial(ej.cyclic(2))
        >>> def network(obs):
        ...     return np.where(obs["action_mask"], obs["state"], -np.inf), obs["state"].max(-1, keepdims=True)
        >>> ej.testing.assert_equivariant(network, {"state": swap, "action_mask": swap}, (swap, value))
    """
    for name, errors in _errors_by_output(function, rep_in, rep_out, x, seed).items():
        if np.isnan(errors).any():
            raise AssertionError(f"Cannot confirm equivariance: the function's {name} is not finite.")
        if errors.max() > tolerance:
            fault = f"a relative error of {errors.max():.3g} in the {name}, above the tolerance of {tolerance:g}"
            if np.isinf(errors.max()):
                fault = f"-inf in the wrong places of the {name}"
            raise AssertionError(f"Not equivariant: element {errors.argmax()} of {_group(rep_in)} gives {fault}.")


def _errors_by_output(
    function: Callable[[Any], Any], rep_in: RepTree, rep_out: RepTree, x: Any, seed: int
) -> dict[str, np.ndarray]:
    """The relative errors (order,) of each output array, under a name for messages."""
    group = _group(rep_in, rep_out)
    if x is None:
        x = _random_input(rep_in, seed)
    _rep_of_each_array(rep_in, x, "input")  # refuses an input of another structure

    def outputs_for(g: int) -> dict[str, tuple[Rep | ImageRep, np.ndarray]]:
        moved = x if g == 0 else jax.tree.map(lambda rep, array: rep.act(g, array), rep_in, x)
        with jax.default_matmul_precision("highest"):
            return _named_outputs(rep_out, function(moved))

    with np.errstate(invalid="ignore"):
        original = outputs_for(0)
        errors = {name: np.zeros(group.order) for name in original}
        sizes = dict.fromkeys(original, float(np.finfo(float).tiny))
        for g in range(group.order):
            for name, (rep, actual) in outputs_for(g).items():
                errors[name][g] = _largest_difference(actual, rep.act(g, original[name][1]))
                sizes[name] = max(sizes[name], _size(actual))
    return {name: errors[name] / sizes[name] for name in errors}


def _group(*trees: RepTree) -> Group:
    """The one group of all the representations in these trees."""
    reps: list[Rep | ImageRep] = []
    for tree in trees:
        leaves = jax.tree.leaves(tree)
        if not leaves:
            raise InputError(f"Expected a Rep or an ImageRep, or tuples, lists or dicts of them, got {tree!r}.")
        for leaf in leaves:
            reps.extend(leaf.values() if isinstance(leaf, DictRep) else [leaf])
    groups = [common_group(channels_of(reps[0]), channels_of(rep)) for rep in reps]
    return groups[0]


def _rep_of_each_array(reps: RepTree, values: Any, side: str) -> RepTree:
    """`reps`, with each `DictRep` as a plain dict of the keys that `values` has. Another structure is refused."""

    def for_value(rep: Rep | ImageRep | DictRep, value: Any) -> RepTree:
        if not isinstance(rep, DictRep):
            return rep
        if not isinstance(value, Mapping):
            raise InputError(f"Expected an {side} with the keys {', '.join(rep)}, got a {type(value).__name__}.")
        return jax.tree.map_with_path(lambda path, _: rep.of(path[0].key), value, is_leaf=lambda v: v is not value)

    structure: Any = jax.tree.structure(reps)
    try:
        matched = structure.flatten_up_to(values)
    except ValueError:
        raise InputError(
            f"The {side} has the structure {jax.tree.structure(values)}, but its representations have {structure}. "
            "Give one representation for each array, in the same tuples, lists and dicts."
        ) from None
    return structure.unflatten(map(for_value, jax.tree.leaves(reps), matched))


def _named_outputs(reps: RepTree, y: Any) -> dict[str, tuple[Rep | ImageRep, np.ndarray]]:
    """Each output array in float64 with its representation, under a name such as `output['logits']`."""
    outputs = {}

    def add(path: Any, rep: Rep | ImageRep, array: Any) -> None:
        name = "output" + jax.tree_util.keystr(path)
        if not hasattr(array, "shape"):
            raise InputError(
                f"The function's {name} has one representation, so it must be one array, got a "
                f"{type(array).__name__}. Return arrays, and give rep_out the same structure."
            )
        outputs[name] = rep, np.asarray(array, np.float64)

    jax.tree.map_with_path(add, _rep_of_each_array(reps, y, "output"), y)
    return outputs


def _random_input(reps: RepTree, seed: int) -> Any:
    def as_dict(rep: Rep | ImageRep | DictRep) -> RepTree:
        if not isinstance(rep, DictRep):
            return rep
        # Actions that are more than permuted are continuous, and have no mask.
        return {**rep, ACTION_MASK: rep.mask} if rep.mask and rep.mask.only_permutes else dict(rep)

    reps_with_paths, structure = jax.tree.flatten_with_path(jax.tree.map(as_dict, reps))
    key, arrays = jax.random.key(seed), []
    for number, (path, rep) in enumerate(reps_with_paths):
        pixels = rep.shape if isinstance(rep, ImageRep) else ()
        own_key = jax.random.fold_in(key, number) if number else key
        array = jax.random.normal(own_key, (_SAMPLES, *pixels, channels_of(rep).dim))
        if path[-1:] == (jax.tree_util.DictKey(ACTION_MASK),):
            array = (array > 0) | (array == array.max(axis=-1, keepdims=True))  # at least one action is legal
        arrays.append(array)
    return jax.tree.unflatten(structure, arrays)


def _largest_difference(actual: np.ndarray, expected: np.ndarray) -> float:
    chex.assert_equal_shape([actual, expected])
    if np.isnan(actual).any() or np.isposinf(actual).any():
        return np.nan
    both_masked = np.isneginf(actual) & np.isneginf(expected)
    return np.where(both_masked, 0, np.abs(actual - expected)).max()


def _size(array: np.ndarray) -> float:
    """The largest magnitude apart from masked logits, next to which any error would look small."""
    finite = array[np.isfinite(array)]
    if (lowest := finite.min(initial=0)) <= _MASKED_LOGIT:
        finite = finite[finite > lowest]
    return np.abs(finite).max(initial=0)
