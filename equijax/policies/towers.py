"""Hidden layers and the linear heads on top of them, plain or built on a basis."""

import itertools
import math
from typing import Any, NamedTuple

import flax.linen as nn
import jax

from equijax.algebra.basis import layer_basis
from equijax.algebra.representations import Rep, regular
from equijax.algebra.symmetrizer import Space
from equijax.functional.dense import matmul, planes_pay
from equijax.functional.initializers import named_initializer
from equijax.functional.planes import Features, to_array, to_planes
from equijax.linen.dense import Dense
from equijax.policies.config import NetworkConfig


class Head(NamedTuple):
    name: str
    rep: Rep
    gain: float = 1.0
    """Multiplies its first weights."""


class Tower(nn.Module):
    """Maps (..., rep_in.dim) to each head's output, by name.

    With `space` None the layers are Flax's own, and the representations only count features.
    """

    rep_in: Rep
    heads: tuple[Head, ...]
    space: Space | None
    config: NetworkConfig

    @nn.compact
    def __call__(self, obs: jax.Array) -> dict[str, jax.Array]:
        config = self.config
        reps = [self.rep_in, *(width * regular(self.rep_in.group) for width in config.hidden)]
        layers = list(itertools.pairwise(reps))
        rows, space = math.prod(obs.shape[:-1]), self.space
        planar = space and any(planes_pay(layer_basis(*layer, space), rows) for layer in layers)
        x: Features = to_planes(self.rep_in, obs) if planar else obs
        for number, layer in enumerate(layers):
            x = self._dense(f"hidden_{number}", *layer, x)
            x = jax.tree.map(getattr(jax.nn, config.activation), x)
        return {name: to_array(rep, self._dense(name, reps[-1], rep, x, gain)) for name, rep, gain in self.heads}

    @nn.nowrap
    def _dense(self, name: str, rep_in: Rep, rep_out: Rep, x: Any, gain: float = 1) -> Any:
        options: dict[str, Any] = {
            "name": name,
            "kernel_init": named_initializer(self.config.init, rep_in.dim, rep_out.dim, gain),
        }
        if self.space is None:
            return nn.Dense(rep_out.dim, dot_general=lambda x, kernel, *_, **__: matmul(x, kernel), **options)(x)
        return Dense(rep_in, rep_out, space=self.space, **options).transform(x)
