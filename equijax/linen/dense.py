"""The equivariant dense layer."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from equijax.algebra.basis import Basis, layer_basis, layer_bias_basis
from equijax.algebra.representations import Rep
from equijax.algebra.symmetrizer import Space
from equijax.errors import InputError
from equijax.functional.dense import expand, linear
from equijax.functional.initializers import Initializer, InitName, named_initializer
from equijax.functional.planes import Features
from equijax.linen.module import Module


class Dense(Module):
    """A dense layer that is equivariant for all values of its parameters.

    Maps (..., rep_in.dim) to (..., rep_out.dim). Its parameters `kernel` and `bias` are the coefficients
    of `weight_basis` and `bias_basis`. A space of rank 0 adds no parameter.

    Attributes:
        rep_in: How the group acts on the input.
        rep_out: How the group acts on the output.
        use_bias: Whether to add a bias.
        space: `equivariant`, or one of the ablations `nullspace` and `random`, which are not equivariant.
        kernel_init: `he`, `xavier` or a Flax initialiser. The constructor also takes it as `init`.
        bias_init: A Flax initialiser.
    """

    rep_in: Rep
    rep_out: Rep
    use_bias: bool = True
    space: Space = "equivariant"
    kernel_init: InitName | Initializer = "he"
    bias_init: Initializer = nn.initializers.zeros

    def __post_init__(self) -> None:
        basis, bias_basis = self._bases()
        if not basis.rank and not (self.use_bias and bias_basis.rank):
            raise InputError(
                f"The only {self.space} map from {self.rep_in} to {self.rep_out} is zero, so this layer could "
                "never output anything else. Put a regular representation and an activation between the two."
            )
        if not callable(self.bias_init):
            raise InputError(f"bias_init must be a Flax initialiser, such as zeros, got {self.bias_init!r}.")
        self._kernel_initializer()
        super().__post_init__()

    def __call__(self, x: jax.Array) -> jax.Array:
        x = jnp.asarray(x)
        self.rep_in.require_features(x.shape)
        y = self.transform(x)
        assert not isinstance(y, list)
        return y

    @nn.compact
    def transform(self, x: Features) -> Features:
        """The layer on either layout of features. The output has the layout of the input."""
        basis, bias_basis = self._bases()
        planar = isinstance(x, list)

        def weights() -> tuple[list[jax.Array], list[jax.Array]]:
            kernel = expand(basis, self.coefficients("kernel", basis, self._kernel_initializer()), planar)
            if not (self.use_bias and bias_basis.rank):
                return kernel, []
            return kernel, expand(bias_basis, self.coefficients("bias", bias_basis, self.bias_init), planar)

        kernel, bias = self.expanded("planar" if planar else "full", weights)
        return linear(basis, kernel, bias_basis, bias, x)

    @nn.nowrap
    def _bases(self) -> tuple[Basis, Basis]:
        return layer_basis(self.rep_in, self.rep_out, self.space), layer_bias_basis(self.rep_out, self.space)

    @nn.nowrap
    def _kernel_initializer(self) -> Initializer:
        if callable(self.kernel_init):
            return self.kernel_init
        return named_initializer(self.kernel_init, self.rep_in.dim, self.rep_out.dim)
