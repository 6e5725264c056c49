import numpy as np
import pytest
from flax import nnx

import equijax as ej
from examples import C3, C4, SIGN, STATE, SWAP, TURN


def colours(layer):
    return ej.plot_sharing(layer).axes[0].images[0].get_array()


def test_a_basis_has_one_panel_per_vector():
    basis = ej.weight_basis(STATE, SWAP)
    np.testing.assert_array_equal([axes.images[0].get_array() for axes in ej.plot_basis(basis).axes], basis)
    assert ej.plot_basis(basis, most=3).get_suptitle() == "3 of 4 basis vectors"


def test_a_cyclic_layer_is_circulant_and_impossible_weights_are_blank():
    shown = colours(ej.linen.Dense(ej.regular(C3), ej.regular(C3)))
    assert len(set(shown[0])) == 3 and (np.roll(shown, (1, 1), (0, 1)) == shown).all()
    layer = ej.nnx.Dense(SIGN + SWAP, SIGN + ej.trivial(SIGN.group), rngs=nnx.Rngs(0))
    assert colours(layer).mask.tolist() == [[False, False, False], [True, False, False]]
    assert [text.get_text() for text in ej.plot_sharing(layer).axes[0].texts] == ["1", "2", "−2", "3", "3"]


def test_a_convolution_shows_its_turned_filters():
    filters = np.split(np.array(colours(ej.functional.Conv(ej.trivial(C4), ej.regular(C4), TURN))), 4)
    np.testing.assert_array_equal(filters[1], np.rot90(filters[0], -1))
    with pytest.raises(ej.InputError, match="Dense or Conv"):
        ej.plot_sharing(SWAP)
