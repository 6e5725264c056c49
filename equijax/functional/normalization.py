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
from equijax.functional.layer import Layer, Numerics, Parameter, Params, widened
from equijax.functional.pooling import squared_norms


@dataclass(unsafe_hash=True)
class LayerNorm(Layer, Numerics):
    """Standardises the last axis of (..., rep.dim). It learns one scale per block and an invariant bias.

    Features that the group only permutes are centred by their common mean. Others are only scaled, since
    shifting them would break the symmetry.

    Attributes:
        rep: How the group acts on the input and on the output.
        epsilon: Added to the variance.
        use_bias: Whether to add a bias.
        use_scale: Whether to learn the scales.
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

        scale, bias = self.rep.num_blocks * self.use_scale, layer_bias_basis(self.rep).rank * self.use_bias
        return {name: constant(size, value) for name, size, value in (("scale", scale, 1), ("bias", bias, 0)) if size}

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
