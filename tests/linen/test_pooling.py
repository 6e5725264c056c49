import jax
import numpy as np
import pytest

import equijax as ej
from equijax.linen import GlobalPool, GroupPool, Pool
from equijax.testing import assert_equivariant
from examples import C2, C4, D4, FLIP, SHEAR, SIGN, SWAP, TURN, TURN_AND_FLIP, normal


def test_literal_values():
    image, scalar = -np.arange(8.0).reshape(2, 4, 1), ej.trivial(C2)
    assert Pool(scalar, FLIP).apply({}, image).ravel().tolist() == [0, -2]
    assert Pool(scalar, FLIP, reduce="mean").apply({}, image).ravel().tolist() == [-2.5, -4.5]
    assert Pool(scalar, FLIP, (1, 3), 1, "SAME").apply({}, image)[1].ravel().tolist() == [-4, -4, -5, -6]
    assert Pool(scalar, FLIP, (1, 3), 1, "CIRCULAR").apply({}, image)[1].ravel().tolist() == [-4, -4, -5, -4]
    assert [GlobalPool(scalar, how).apply({}, image).item() for how in ("mean", "max")] == [-3.5, 0]
    x = np.array([3.0, 4, 9, 1, -2])
    assert GroupPool(SWAP + scalar + SWAP).apply({}, x).tolist() == [4, 9, 1]
    assert GroupPool(SWAP + scalar + 2 * SIGN, "norm").apply({}, x).tolist() == [5, 9, 1, 2]


@pytest.mark.parametrize(("rep", "reduce"), [(ej.regular(D4), "max"), (TURN_AND_FLIP, "mean")])
@pytest.mark.parametrize(
    ("length", "geometry"), [(8, (2,)), (9, (3, 2, "SAME")), (8, (4, 2, "CIRCULAR")), (7, (3, 2, 1)), (8, (2, 1))]
)
def test_local_and_global_pooling_are_equivariant(rep, reduce, length, geometry):
    image, pool = ej.ImageRep(TURN_AND_FLIP, rep, length), Pool(rep, TURN_AND_FLIP, *geometry, reduce=reduce)
    assert_equivariant(jax.jit(lambda x: pool.apply({}, x)), image, pool.image_out(image.shape))
    assert_equivariant(jax.jit(lambda x: GlobalPool(rep, reduce).apply({}, x)), image, rep)


@pytest.mark.parametrize(("rep", "reduce"), [(2 * ej.regular(C4), "max"), (SWAP, "mean"), (SHEAR + SIGN, "norm")])
def test_pooling_over_the_group_is_invariant_with_a_gradient_at_zero(rep, reduce):
    pool = GroupPool(rep, reduce)
    assert_equivariant(lambda x: pool.apply({}, x), rep, pool.rep_out)
    assert np.isfinite(jax.grad(lambda x: pool.apply({}, x).sum())(np.zeros(rep.dim))).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Pool(TURN, TURN), 'reduce="mean"'),
        (lambda: GlobalPool(SIGN, "max"), 'reduce="mean"'),
        (lambda: GroupPool(SIGN, "mean"), 'reduce="norm"'),
        (lambda: Pool(SWAP, FLIP, padding=2), "hold no pixel"),
        (lambda: Pool(SWAP, FLIP).apply({}, normal(7, 7, 2)), "Sizes that work: 6, 8, 10 columns"),
    ],
)
def test_what_would_break_the_symmetry_is_refused(make, message):
    with pytest.raises(ej.InputError, match=message):
        make()


def test_half_precision_sums_neither_stall_nor_overflow():
    assert Pool(ej.trivial(C4), TURN, 21, reduce="mean").apply({}, np.ones((21, 21, 1), jax.numpy.bfloat16)).item() == 1
    assert GroupPool(TURN, "norm").apply({}, np.float16([300, 400])).item() == 500
