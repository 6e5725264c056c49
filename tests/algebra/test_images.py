import numpy as np
import pytest
from hypothesis import given

import equijax as ej
from examples import C2, C3, C4, D4, FLIP, SWAP, TURN, TURN_AND_FLIP, normal, rep_pairs, rotation


def test_the_plane_matrices_of_numpy_turns_and_flips():
    images, rep = normal(2, 5, 5, 3), ej.ImageRep(TURN_AND_FLIP, 3 * ej.trivial(D4), (5, 5))
    turn, flip = D4.generators
    np.testing.assert_array_equal(rep.act(turn, images), np.rot90(images, -1, axes=(1, 2)))
    np.testing.assert_array_equal(rep.act(flip, images), images[:, :, ::-1])


def test_channels_move_too_and_a_lone_channel_needs_no_axis():
    image = np.arange(4).reshape(1, 2, 2)
    assert ej.ImageRep(FLIP, SWAP, (1, 2)).act(1, image).tolist() == [[[3, 2], [1, 0]]]
    assert ej.ImageRep(FLIP, ej.trivial(C2), (1, 3)).act(1, [[[1, 2, 3]]]).tolist() == [[[3, 2, 1]]]


@pytest.mark.parametrize("size", [3, 4])
def test_images_and_their_flat_form_obey_the_group(size):
    rep = ej.ImageRep(TURN_AND_FLIP, TURN_AND_FLIP + ej.regular(D4), (size, size))
    image = normal(size, size, 10)
    for g, h in np.ndindex(8, 8):
        np.testing.assert_array_equal(rep.act(g, rep.act(h, image)), rep.act(D4.multiply(g, h), image))
        np.testing.assert_array_equal(rep.flat.act(g, image.ravel()), rep.act(g, image).ravel())


@given(rep_pairs())
def test_a_tensor_product_has_the_kronecker_matrices(pair):
    first, second = pair
    expected = [np.kron(*matrices) for matrices in zip(first.generators, second.generators, strict=True)]
    np.testing.assert_allclose((first * second).generators, expected, atol=1e-9)
    if all(block.steps for rep in pair for block, _ in rep.parts):
        assert first * second == ej.Rep.from_generators(first.group, expected)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ej.ImageRep(TURN, ej.trivial(C4), (4, 6)), "Use 4 × 4 or 6 × 6"),
        (
            lambda: ej.ImageRep(ej.Rep.from_generators(C3, [rotation(2 * np.pi / 3)]), ej.trivial(C3), 5),
            "quarter turns",
        ),
        (lambda: ej.ImageRep(TURN, SWAP, (4, 4)), "different groups"),
        (lambda: ej.ImageRep(FLIP, SWAP, (4, 4, 2)), r"\(rows, columns\)"),
        (lambda: ej.ImageRep(FLIP, SWAP, (4, 5)).act(1, np.ones((2, 4, 5))), r"\(\.\.\., 4, 5, 2\) with channels last"),
    ],
)
def test_bad_images_are_refused(make, message):
    with pytest.raises(ej.InputError, match=message):
        make()
