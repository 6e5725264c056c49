"""The running observation normaliser."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from equijax.algebra.representations import Rep
from equijax.errors import InputError
from equijax.policies.moments import Moments, merge_moments, standardize
from equijax.support.names import STATISTICS


class Normalizer(nn.Module):
    """Standardises (..., features) by running moments, in a way that commutes with `rep`.

    It starts as the identity. Applied with `mutable=["statistics"]`, it first folds its input into the moments.
    """

    rep: Rep | None = None

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        features = x.shape[-1]
        shapes = {"samples": (), "mean": (features,), "variance": (features,)}
        stored = [self.variable(STATISTICS, name, jnp.zeros, shape, jnp.float32) for name, shape in shapes.items()]
        moments = Moments(*(variable.value for variable in stored))
        if moments.mean.shape != (features,):
            raise InputError(f"Expected observations with {len(moments.mean)} features, got shape {x.shape}.")
        if self.is_mutable_collection(STATISTICS) and not self.is_initializing():
            moments = merge_moments(moments, x.reshape(-1, features), self.rep)
            for variable, value in zip(stored, moments, strict=True):
                variable.value = value
        return standardize(moments, x, self.rep)
