"""Hidden layers, and the choice between a plain dense layer and one built on a basis."""

import itertools
import math
from typing import Any

import flax.linen as nn
import jax

from equijax.algebra.basis import layer_basis
from equijax.algebra.groups import cyclic
from equijax.algebra.representations import Rep, regular, trivial
from equijax.algebra.symmetrizer import Space
from equijax.functional.dense import matmul, planes_pay
from equijax.functional.initializers import InitName, named_initializer
from equijax.functional.planes import Features, to_planes
from equijax.linen.dense import Dense


def plain(features: int) -> Rep:
    """That many features with no symmetry. Layers between such representations are Flax's own."""
    return features * trivial(cyclic(1))


def dense(name: str, rep_in: Rep, rep_out: Rep, x: Any, space: Space, init: InitName, gain: float = 1.0) -> Features:
    """Create and apply a layer inside a compact method. `gain` multiplies its first weights."""
    kernel_init = named_initializer(init, rep_in.dim, rep_out.dim, gain)
    if rep_in.group.order == 1:
        layer = nn.Dense(rep_out.dim, kernel_init=kernel_init, dot_general=_dot_general, name=name)
        return layer(x)
    return Dense(rep_in, rep_out, space=space, kernel_init=kernel_init, name=name).transform(x)


class Tower(nn.Module):
    """Hidden layers, each followed by the activation. The result may be in either layout of `Features`."""

    rep_in: Rep
    hidden: tuple[int, ...]
    space: Space
    activation: str
    kernel_init: InitName

    @property
    def reps(self) -> list[Rep]:
        """The input's representation, then each layer's."""
        return [self.rep_in, *(width * regular(self.rep_in.group) for width in self.hidden)]

    @nn.compact
    def __call__(self, obs: jax.Array) -> Features:
        layers, rows = list(itertools.pairwise(self.reps)), math.prod(obs.shape[:-1])
        planar = any(planes_pay(layer_basis(*layer, self.space), rows) for layer in layers)
        x: Features = to_planes(self.rep_in, obs) if planar else obs
        for number, layer in enumerate(layers):
            x = dense(f"hidden_{number}", *layer, x, self.space, self.kernel_init)
            x = jax.tree.map(getattr(jax.nn, self.activation), x)
        return x


def _dot_general(x: jax.Array, kernel: jax.Array, *_: Any, **__: Any) -> jax.Array:
    return matmul(x, kernel)
