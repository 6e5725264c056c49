"""A policy's hidden layers."""

import itertools
from typing import Any

import flax.linen as nn
import jax

from equijax.algebra.basis import layer_basis
from equijax.algebra.images import ImageRep
from equijax.algebra.representations import Rep, regular
from equijax.algebra.symmetrizer import Space
from equijax.errors import InputError
from equijax.functional._compute.costs import count_rows, fourier_obstacle, fourier_pays
from equijax.functional._compute.fourier_layout import Features, to_planes
from equijax.linen import Conv, GlobalPool
from equijax.policies.config import NetworkConfig
from equijax.policies.linear import dense


class Tower(nn.Module):
    """Hidden layers, each followed by the activation: convolutions first, if the input is an image.

    Returns the features, in either layout, and their representation.
    """

    rep_in: Rep | ImageRep
    config: NetworkConfig
    space: Space

    @nn.compact
    def __call__(self, obs: jax.Array) -> tuple[Features, Rep]:
        config, rep, activation = self.config, self.rep_in, getattr(jax.nn, self.config.activation)
        hidden, positional = [width * regular(rep.group) for width in config.hidden], False
        if isinstance(rep, ImageRep):
            for number, layer in enumerate(convolutions(rep, config, self.space)):
                obs = activation(layer.clone(parent=self, name=f"conv_{number}")(obs))
                rep, hidden = layer.image_out(rep.shape), hidden[1:]
            if config.pool == "flatten" or not config.convolutions:
                obs, rep, positional = jax.lax.collapse(obs, -3), rep.flat, True
            else:
                obs, rep = GlobalPool(rep.channels, config.pool)(obs), rep.channels
        layers, rows = list(itertools.pairwise([rep, *hidden])), count_rows(obs.shape[:-1])
        bases = [layer_basis(*layer, self.space) for layer in layers]
        first_planar = next((n for n, basis in enumerate(bases) if fourier_pays(basis, rows, in_planes=True)), None)
        # Planes spare the layers their conversions, but a flattened image costs more to sort into them than that saves.
        if first_planar and not (positional or fourier_obstacle(bases[0])):
            first_planar = 0
        x: Any = obs
        for number, (rep_in, rep) in enumerate(layers):
            x = to_planes(rep_in, x) if number == first_planar else x
            x = jax.tree.map(activation, dense(f"hidden_{number}", rep_in, rep, x, self.space, config.init))
        return x, rep


def convolutions(image: ImageRep, config: NetworkConfig, space: Space) -> list[Conv]:
    """A tower's convolutions, unbound. A geometry that would break the symmetry is refused."""
    layers = []
    for number, (channels, size, stride) in enumerate(config.convolutions):
        try:
            reps = (image.channels, channels * regular(image.group), image.plane)
            layers.append(Conv(*reps, size, stride, config.padding, space=space, kernel_init=config.init, parent=None))
            image = layers[-1].image_out(image.shape)
        except InputError as error:
            raise InputError(f"Convolution {number} needs other kernels, strides or padding. {error}") from None
    return layers
