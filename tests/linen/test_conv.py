import flax.linen as nn
import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import equijax as ej
from equijax.algebra.representations import plain
from equijax.testing import assert_equivariant, equivariance_errors
from examples import C2, C4, D4, FLIP, SHEAR, SWAP, TURN, TURN_AND_FLIP, normal, planes, random_variables

Conv, KEY = ej.linen.Conv, jax.random.key(0)
PADDINGS = ["SAME", "VALID", "CIRCULAR", 1, ((0, 1), (0, 1)), ((1, 1), (0, 2))]


def errors(layer, image_in, shape_out, rep_out):
    x = normal(2, *image_in.shape, image_in.channels.dim)
    variables = random_variables(layer, x)
    image_out = ej.ImageRep(image_in.plane, rep_out, shape_out)
    return equivariance_errors(jax.jit(lambda x: layer.apply(variables, x)), image_in, image_out, x)


@st.composite
def geometries(draw):
    """A plane, an image's shape, a window's size, its strides and its padding: often valid, and often not."""
    plane = draw(planes())
    square = plane.matrices[:, 0, 1].any()

    def pair(most):
        rows = draw(st.integers(1, most))
        return rows, rows if square else draw(st.integers(1, most))

    return plane, tuple(n + 4 for n in pair(5)), pair(4), pair(3), draw(st.sampled_from(PADDINGS))


def windows_are_mirrored(length, size, stride, padding):
    """Whether an axis has windows, and they lie alike from both ends. They come from Flax's rules for padding."""
    if padding in ("SAME", "VALID"):
        [padding] = jax.lax.padtype_to_pads([length], [size], [stride], padding)
    before, after = ((size - 1) // 2, size // 2) if padding == "CIRCULAR" else padding
    starts = np.arange(-before, length + after - size + 1, stride)
    return len(starts) > 0 and bool((starts == length - size - starts[::-1]).all())


def keeps_the_symmetry(plane, shape, size, strides, padding):
    paddings = [padding] * 2 if isinstance(padding, str) else np.broadcast_to(padding, (2, 2)).tolist()
    if plane.matrices[:, 0, 1].any() and paddings[0] != paddings[1]:
        return False
    flipped = (plane.matrices < 0).any(axis=(0, 2))
    axes = zip(shape, size, strides, paddings, strict=True)
    return all(windows_are_mirrored(*axis) for axis, flips in zip(axes, flipped, strict=True) if flips)


@settings(max_examples=60)
@given(geometries(), st.sampled_from(["native", "patches", "banded"]), st.integers(0, 2))
def test_a_convolution_is_equivariant_if_its_geometry_allows_and_otherwise_refused(geometry, method, channels):
    plane, shape, size, strides, padding = geometry
    regular, scalar = ej.regular(plane.group), ej.trivial(plane.group)
    rep_in, rep_out = [(2 * scalar, regular), (regular, plane + scalar), (plane + scalar, 2 * regular)][channels]
    if not keeps_the_symmetry(*geometry):
        with pytest.raises(ej.InputError, match=r"symmetry|pad both alike"):
            Conv(rep_in, rep_out, plane, size, strides, padding, method=method).image_out(shape)
        return
    layer = Conv(rep_in, rep_out, plane, size, strides, padding, method=method)
    shape_out = layer.image_out(shape).shape
    assert errors(layer, ej.ImageRep(plane, rep_in, shape), shape_out, rep_out).max() < 1e-5


@pytest.mark.parametrize("padding", ["SAME", "VALID", "CIRCULAR", ((0, 0), (1, 2))])
def test_a_geometry_is_refused_exactly_when_its_windows_are_not_mirrored(padding):
    for length, size, stride in np.ndindex(4, 4, 3):
        length, size, stride = length + 5, size + 1, stride + 1
        mirrored = windows_are_mirrored(length, size, stride, padding if isinstance(padding, str) else padding[1])
        try:
            accepted = bool(Conv(SWAP, SWAP, FLIP, (1, size), (1, stride), padding).image_out((1, length)))
        except ej.InputError:
            accepted = False
        assert accepted == mirrored, (length, size, stride)


@pytest.mark.parametrize("method", ["native", "patches", "banded"])
@pytest.mark.parametrize(("size", "strides", "padding"), [((2, 3), (2, 1), "SAME"), ((3, 2), (1, 3), "CIRCULAR")])
def test_without_symmetry_it_is_flaxs_convolution_with_its_gradients(method, size, strides, padding):
    ours = Conv(plain(3), plain(4), plain(2), size, strides, padding, method=method)
    theirs, x = nn.Conv(4, size, strides, padding), normal(2, 3, 7, 8, 3)
    params = random_variables(theirs, x)["params"]

    def with_gradients(apply):
        y, pull_back = jax.vjp(apply, params, x)
        return y, pull_back(normal(*y.shape, seed=2))

    expected = jax.jit(lambda: with_gradients(lambda p, x: theirs.apply({"params": p}, x)))()
    actual = jax.jit(
        lambda: with_gradients(lambda p, x: ours.apply({"params": jax.tree.map(lambda w: w.ravel(), p)}, x))
    )()
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), actual, expected)


def test_c4_with_stride_2_is_exact_on_9_by_9_and_refuses_8_by_8():
    scalar, regular = ej.trivial(C4), ej.regular(C4)
    layer = Conv(scalar, regular, TURN, (3, 3), strides=2, padding="VALID")
    assert errors(layer, ej.ImageRep(TURN, scalar, (9, 9)), (4, 4), regular).max() < 1e-6
    with pytest.raises(ej.InputError, match=r"8 × 8 image. Sizes that work: 7, 9, 11 rows.*window of 2 or 4"):
        layer.init(KEY, np.ones((8, 8, 1)))


def test_an_even_kernel_has_rank_16_and_is_exact_at_stride_2():
    regular = ej.regular(C4)
    layer = Conv(regular, regular, TURN, (2, 2), strides=2)
    assert layer.init(KEY, np.ones((8, 8, 4)))["params"]["kernel"].shape == (16,)
    assert errors(layer, ej.ImageRep(TURN, regular, (8, 8)), (4, 4), regular).max() < 1e-6


def test_channels_need_not_be_orthogonal():
    assert (
        errors(Conv(SHEAR, SHEAR + SWAP, FLIP, (2, 3)), ej.ImageRep(FLIP, SHEAR, (4, 5)), (4, 5), SHEAR + SWAP).max()
        < 1e-5
    )


@pytest.mark.parametrize(("space", "rank"), [("nullspace", 3 * 9), ("random", 4 * 9)])
def test_the_ablations_have_their_ranks_and_are_not_equivariant(space, rank):
    layer = Conv(ej.trivial(C4), ej.regular(C4), TURN, space=space)
    assert layer.layer.parameters()["kernel"].size == rank
    assert errors(layer, ej.ImageRep(TURN, ej.trivial(C4), (5, 5)), (5, 5), ej.regular(C4)).max() > 0.1


@pytest.mark.parametrize(("init", "variance"), [("he", 2), ("xavier", 2 / 3)])
def test_initial_variance(init, variance):
    layer = Conv(8 * ej.regular(D4), 16 * ej.regular(D4), TURN_AND_FLIP, padding="VALID", init=init)
    assert jax.jit(layer.init_with_output)(KEY, normal(8, 6, 6, 64))[0].var() == pytest.approx(variance, rel=0.1)


def test_integer_images_and_empty_batches():
    layer = Conv(ej.trivial(C2), SWAP, FLIP)
    image = np.arange(200, 220, dtype=np.uint8).reshape(4, 5, 1)
    variables = layer.init(KEY, image)
    np.testing.assert_allclose(layer.apply(variables, image), layer.apply(variables, image * 1.0), rtol=1e-6)
    assert layer.apply(variables, np.ones((0, 4, 5, 1))).shape == (0, 4, 5, 2)


@pytest.mark.parametrize(
    ("options", "shape", "message"),
    [
        ({"kernel_size": (3, 5)}, (9, 9, 4), "Use 3 × 3 or 5 × 5"),
        ({"strides": (1, 2)}, (9, 9, 4), "stride must be the same"),
        ({"kernel_size": 2}, (9, 9, 4), "on every image. Use VALID or equal padding, or a size of 1 or 3"),
        ({"padding": (1, 2)}, (9, 9, 4), "pad both alike"),
        ({"padding": "REFLECT"}, (9, 9, 4), "SAME, VALID, CIRCULAR"),
        ({}, (8, 9, 4), "Use 8 × 8 or 9 × 9"),
        ({"kernel_size": 5, "padding": "VALID"}, (3, 3, 4), "does not fit.*Sizes that work: 5, 6"),
        ({}, (4, 9, 9), r"rows, columns, 4\)"),
    ],
)
def test_what_would_break_the_symmetry_is_refused(options, shape, message):
    with pytest.raises(ej.InputError, match=message):
        Conv(ej.regular(C4), ej.regular(C4), TURN, **options).init(KEY, np.ones(shape))


def test_a_head_after_flatten_is_equivariant_and_sees_positions():
    image = ej.ImageRep(TURN, ej.trivial(C4), (5, 5))
    conv = Conv(image.channels, ej.regular(C4), TURN, padding="CIRCULAR")
    flatten = ej.linen.Flatten(conv.image_out(image.shape))
    model, x = nn.Sequential([conv, nn.relu, flatten, ej.linen.Dense(flatten.rep_out, TURN)]), normal(2, 5, 5, 1)
    variables = random_variables(model, x)
    apply = jax.jit(lambda x: model.apply(variables, x))
    assert_equivariant(apply, image, TURN)
    assert np.abs(apply(x) - apply(np.roll(x, 1, axis=1))).max() > 0.1
