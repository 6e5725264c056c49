"""Layer normalisation that keeps the symmetry."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from equijax.algebra.basis import layer_bias_basis
from equijax.algebra.representations import Rep, group_of
from equijax.errors import InputError, require_bool, require_number
from equijax.functional._compute.fourier_layout import take
from equijax.functional._compute.kernels import expand
from equijax.functional.layer import Layer, Numerics, Parameter, Params, complete_docstring, widened
from equijax.functional.pooling import squared_norms


@complete_docstring
@dataclass(unsafe_hash=True)
class LayerNorm(Layer, Numerics):
    """Standardises the last axis of (..., rep.dim). It learns one scale per block, and an invariant bias.

    A block is a set of features that the group moves among themselves, such as one copy of `regular`.
    Features that the group only permutes are centred by their common mean. Others are only scaled, since
    shifting them would break the symmetry.

    Args:
        rep: How the group acts on the input and on the output.
        epsilon: A small number that is added to the variance.
        use_bias: Whether to add a bias.
        use_scale: Whether to learn the scales.

    Example:
        >>> import jax, equijax as ej
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> layer = ej.functional.LayerNorm(rep)
        >>> x = jax.numpy.ones((5, 4))
        >>> layer.forward(layer.init_params(jax.random.key(0)), x).shape
        (5, 4)
    """

    rep: Rep
    epsilon: float = 1e-6
    use_bias: bool = True
    use_scale: bool = True

    def validate(self) -> None:
        group_of(self.rep)
        require_number("epsilon", self.epsilon, 0)
        require_bool("use_bias", self.use_bias)
        require_bool("use_scale", self.use_scale)

    def parameters(self) -> dict[str, Parameter]:
        def constant(size: int, value: float) -> Parameter:
            return Parameter(size, lambda _: jnp.full(size, value, self.param_dtype))

        parameters = {}
        if self.use_scale:
            parameters["scale"] = constant(self.rep.num_blocks, 1)
        if self.use_bias and (rank := layer_bias_basis(self.rep).rank):
            parameters["bias"] = constant(rank, 0)
        return parameters

    def forward(self, params: Params, x: Any) -> jax.Array:
        x = jnp.asarray(x)
        self.rep.require_features(x.shape)
        dtype = self.computed_in(x, params)
        x, centred = widened(x.astype(jnp.result_type(x, dtype))), np.zeros(self.rep.dim, bool)
        for block, features in self.rep.parts:
            centred[features] = block.only_permutes
        if centred.any():
            mask = jnp.broadcast_to(jnp.asarray(centred, x.dtype), x.shape)
            x = x - mask * (mask * x).sum(axis=-1, keepdims=True) / int(centred.sum())
        squares = jnp.abs(x) ** 2 if all(block.steps for block, _ in self.rep.parts) else squared_norms(self.rep, x)
        y = x * jax.lax.rsqrt(squares.sum(axis=-1, keepdims=True) / self.rep.dim + self.epsilon)
        rows = {name: jnp.broadcast_to(row, y.shape) for name, row in self._rows(params).items()}
        return (y * rows.get("scale", 1) + rows.get("bias", 0)).astype(dtype)

    def plain_params(self, params: Params) -> dict[str, Any]:
        if not self.rep.only_permutes:
            raise InputError(
                f"No plain layer equals a LayerNorm on {self.rep}, which centres only some features. "
                "To export the network, normalise copies of regular or cosets."
            )
        return self._rows(params)

    def _rows(self, params: Params) -> dict[str, jax.Array]:
        self.require_params(params)
        rows = {"scale": take(jnp.asarray(params["scale"]), self.rep.block_numbers)} if "scale" in params else {}
        if "bias" in params:
            rows["bias"] = expand(layer_bias_basis(self.rep), jnp.asarray(params["bias"]))[0]
        return rows
