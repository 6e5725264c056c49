"""XLA may compute anything if indices are not as unique, sorted or in bounds as a gather or a scatter promises."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.environments.spaces import Box

import equijax as ej
from examples import C2, C4, SIGN, SWAP, TURN, normal, random_variables
from jaxprs import intercepted


def false_promises(function, *arguments):
    """How many gathers and scatters the function has, and the promises among them that its indices break."""
    claims = []

    def run(*arguments):
        indices = []

        def note(name, params, operands):
            if name == "gather":
                axes, sizes = params["dimension_numbers"].start_index_map, params["slice_sizes"]
                claims.append((params, [operands[0].shape[axis] - sizes[axis] for axis in axes]))
                indices.append(operands[1])
            elif name.startswith("scatter"):
                axes = params["dimension_numbers"].scatter_dims_to_operand_dims
                claims.append((params, [operands[0].shape[axis] - 1 for axis in axes]))
                indices.append(operands[1])
            return operands

        intercepted(function, note)(*arguments)
        return indices

    broken = set()
    for indices, (params, last) in zip(jax.jit(run)(*arguments), claims, strict=True):
        # Indices with a batch axis make their promises for each of its rows.
        batched = bool(params["dimension_numbers"].operand_batching_dims)
        for own in np.asarray(indices) if batched else [np.asarray(indices)]:
            rows = list(map(tuple, own.reshape(-1, own.shape[-1]).tolist()))
            if params["unique_indices"] and len(set(rows)) < len(rows):
                broken.add("unique")
            if params["indices_are_sorted"] and rows != sorted(rows):
                broken.add("sorted")
            if params["mode"] == jax.lax.GatherScatterMode.PROMISE_IN_BOUNDS and ((own < 0) | (own > last)).any():
                broken.add("in bounds")
    return len(claims), broken


def test_each_kind_of_false_promise_is_noticed():
    def gather(x):
        return x.at[np.array([5, 0, 0])].get(mode="promise_in_bounds", unique_indices=True, indices_are_sorted=True)

    with jax.numpy_rank_promotion("allow"):
        assert false_promises(gather, jnp.ones(3)) == (1, {"unique", "sorted", "in bounds"})


MIXED = SWAP + SIGN + 2 * SWAP + ej.trivial(C2)
REVERSED = ej.Rep.from_permutations(C2, [np.arange(21)[::-1]])


def policy(symmetry, **options):
    return ej.ActorCritic(symmetry, Box(-1.0, 1.0, (symmetry.action.dim,)), hidden=(2,), **options), symmetry.obs.dim


@pytest.mark.parametrize(
    ("module", "features"),
    [
        (ej.linen.LayerNorm(MIXED), MIXED.dim),
        (ej.linen.Dense(MIXED, MIXED, method="fourier"), MIXED.dim),
        policy(ej.Symmetry(MIXED, SWAP + SIGN)),
        policy(ej.Symmetry(TURN + ej.regular(C4), TURN), std="state"),
        policy(ej.Symmetry(REVERSED, REVERSED), kind="averaged"),
    ],
)
def test_no_gather_or_scatter_makes_a_false_promise(module, features):
    x = normal(3, features)

    def total(variables, x):
        return sum(leaf.sum() for leaf in jax.tree.leaves(module.apply(variables, x)))

    with jax.numpy_rank_promotion("allow"):
        count, broken = false_promises(jax.value_and_grad(total, (0, 1)), random_variables(module, x), x)
    assert count and not broken
