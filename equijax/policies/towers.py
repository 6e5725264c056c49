"""A policy's hidden layers."""

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

import flax.linen as nn
import jax
import jax.numpy as jnp

from equijax.algebra.basis import layer_basis
from equijax.algebra.images import ImageRep
from equijax.algebra.representations import Rep, regular
from equijax.errors import InputError
from equijax.functional._compute.costs import count_rows, fourier_obstacle, fourier_pays
from equijax.functional._compute.fourier_layout import Features, to_planes
from equijax.linen import Conv, GlobalPool, GRUCell
from equijax.policies.config import NetworkConfig, Weights
from equijax.policies.linear import dense


class Input(NamedTuple):
    """One array of an observation, as vectors (..., features) or images (..., rows, columns, channels)."""

    key: str
    rep: Rep | ImageRep
    array: jax.Array


class Tower(nn.Module):
    """Convolutions on each image, then a GRU if there is a memory, then dense layers on all features together.

    Returns the features, in either layout, their representation and the next memory.
    """

    config: NetworkConfig
    space: Weights

    @nn.compact
    def __call__(self, inputs: Sequence[Input], memory: jax.Array | None = None) -> tuple[Features, Rep, Any]:
        config, images = self.config, any(isinstance(own.rep, ImageRep) for own in inputs)
        reps, arrays = map(list, zip(*map(self._encoded, inputs), strict=True))
        if memory is not None:
            rep_memory = config.memory * regular(reps[0].group)
            memory, _ = GRUCell(_joined(reps), rep_memory, name="gru")(memory, jnp.concatenate(arrays, axis=-1))
            # The dense layers see the observation too, so the memory need only hold what that lacks.
            reps, arrays = [*reps, rep_memory], [*arrays, memory]
        x: Any = arrays[0] if len(arrays) == 1 else jnp.concatenate(arrays, axis=-1)
        rep, widths = _joined(reps), config.hidden[len(config.convolutions) :] if images else config.hidden
        layers = list(itertools.pairwise([rep, *(width * regular(rep.group) for width in widths)]))
        positional = images and (config.pool == "flatten" or not config.convolutions)
        first_in_layout = self._first_in_fourier_layout(layers, count_rows(x.shape[:-1]), positional)
        for number, (rep_in, rep) in enumerate(layers):
            x = to_planes(rep_in, x) if number == first_in_layout else x
            x = dense(f"hidden_{number}", rep_in, rep, x, self.space, config.init, dtype=config.dtype)
            x = jax.tree.map(getattr(jax.nn, config.activation), x)
        return x, rep, memory

    @nn.nowrap
    def _encoded(self, own: Input) -> tuple[Rep, jax.Array]:
        (key, rep, x), config = own, self.config
        if isinstance(rep, Rep):
            return rep, x
        for number, layer in enumerate(convolutions(rep, config, self.space)):
            x = layer.clone(parent=self, name=f"{named('conv', key)}_{number}", dtype=config.dtype)(x)
            x, rep = getattr(jax.nn, config.activation)(x), layer.image_out(rep.shape)
        if config.pool == "flatten" or not config.convolutions:
            return rep.flat, jax.lax.collapse(x, -3)
        return rep.channels, GlobalPool(rep.channels, config.pool)(x)

    @nn.nowrap
    def _first_in_fourier_layout(self, layers: list[tuple[Rep, Rep]], rows: int, positional: bool) -> int | None:
        """From which layer on the features stay in the Fourier path's layout, which spares each its conversions."""
        if self.space == "relaxed":  # the free part needs the features as they are
            return None
        bases = [layer_basis(*layer, self.space) for layer in layers]
        first = next((n for n, basis in enumerate(bases) if fourier_pays(basis, rows, in_planes=True)), None)
        # A flattened image costs more to sort into that layout than the layout saves.
        return 0 if first and not (positional or fourier_obstacle(bases[0])) else first


def named(layer: str, key: str) -> str:
    """The name of a layer that serves one key of a dict. Dots and slashes, which separate names, are escaped."""
    return f"{layer}_{quote(key, safe='').replace('.', '%2E')}" if key else layer


def convolutions(image: ImageRep, config: NetworkConfig, space: Weights) -> list[Conv]:
    """A tower's convolutions, unbound. A geometry that would break the symmetry is refused."""
    layers, space = [], "equivariant" if space == "relaxed" else space
    for number, (channels, size, stride) in enumerate(config.convolutions):
        try:
            reps = (image.channels, channels * regular(image.group), image.plane)
            layers.append(Conv(*reps, size, stride, config.padding, space=space, kernel_init=config.init, parent=None))
            image = layers[-1].image_out(image.shape)
        except InputError as error:
            raise InputError(f"Convolution {number} needs other kernels, strides or padding. {error}") from None
    return layers


def _joined(reps: Sequence[Rep]) -> Rep:
    return functools.reduce(operator.add, reps)
