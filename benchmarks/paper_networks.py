"""The paper's networks as `--network paper_networks:NAME`: ours, with what is particular to the authors' code."""

import dataclasses
import math
from collections.abc import Callable
from functools import cache, partial

import flax.linen as nn
import jax
import numpy as np
from flax import traverse_util
from scipy import stats

import equijax as ej
from equijax.algebra.basis import layer_basis
from equijax.algebra.images import channels_of
from equijax.policies.config import PLAIN_KINDS
from equijax.policies.towers import convolutions


class PaperNetwork(ej.ActorCritic):
    pixel_scale: float = 1.0
    turned_basis: bool = True

    def __call__(self, obs):
        return super().__call__(self.pixel_scale * obs)

    @nn.nowrap
    def init_with_output(self, key, *args, **kwargs):
        """The authors' first weights."""
        outputs, variables = super().init_with_output(key, *args, **kwargs)
        params = traverse_util.flatten_dict(variables["params"])
        for number, path in enumerate(_paths(self)):
            if self.kind in PLAIN_KINDS:
                draws = _plain_draws(self, params[*path, "kernel"].size, params[*path, "bias"].size)
            else:
                draws = _basis_draws(self, number)
            keys = jax.random.split(jax.random.fold_in(key, number))
            for name, own_key, draw in zip(("kernel", "bias"), keys, draws, strict=True):
                if (*path, name) in params:
                    params[*path, name] = draw(own_key, params[*path, name].shape)
        return outputs, {"params": traverse_util.unflatten_dict(params)}

    @nn.nowrap
    def apply(self, variables, *args, **kwargs):
        """An SVD of random matrices gives a basis that is turned at random, and Adam's steps depend on the basis."""
        params = traverse_util.flatten_dict(variables["params"])
        for number, path in enumerate(_paths(self) if self.turned_basis and self.kind not in PLAIN_KINDS else ()):
            places = _coefficients_by_pair(self, number)
            turned = params[*path, "kernel"][places] @ _rotation(places.shape[1], number)
            params[*path, "kernel"] = turned.ravel()[np.argsort(places.ravel())]
        return super().apply({**variables, "params": traverse_util.unflatten_dict(params)}, *args, **kwargs)


def _paths(network: PaperNetwork) -> list[tuple[str, str]]:
    names = [f"conv_{n}" for n in range(len(network.kernels or ()))]
    names += [f"hidden_{n}" for n in range(len(network.hidden) - len(names))]
    return [*(("trunk", name) for name in names), ("actor_head", "logits"), ("critic_head", "value")]


def _sides(network: PaperNetwork, number: int) -> tuple[tuple[int, ej.Rep], tuple[int, ej.Rep]]:
    """A layer's input and output as the authors count them: channels, and the representation of one."""
    symmetry = network.symmetry
    sides = [(1, channels_of(symmetry.obs)), *((n, ej.regular(symmetry.group)) for n in network.hidden)]
    return sides[min(number, len(sides) - 1)], [*sides[1:], (1, symmetry.action), (1, ej.trivial(symmetry.group))][
        number
    ]


def _coefficients_by_pair(network: PaperNetwork, number: int) -> np.ndarray:
    """(channels in × channels out, rank): where each pair's coefficients stand in our layer's kernel."""
    (channels_in, one_in), (channels_out, one_out) = _sides(network, number)
    if number < len(network.kernels or ()):
        basis = convolutions(network.symmetry.obs, network.config, network.kind)[number].layer.bases()[0]
    else:
        basis = layer_basis(channels_in * one_in, channels_out * one_out, network.kind)
    pairs = []
    for link, columns, rows in basis.placed_links():
        pair = (columns[:, :1] // one_in.dim % channels_in) * channels_out + rows[:, 0] // one_out.dim
        pairs.append(np.broadcast_to(pair, link.shape).ravel())
    return np.argsort(np.concatenate(pairs), kind="stable").reshape(channels_in * channels_out, -1)


@cache
def _rotation(rank: int, seed: int) -> np.ndarray:
    return np.float32(stats.ortho_group.rvs(rank, random_state=seed).reshape(rank, rank))


def _plain_draws(network: PaperNetwork, weights: int, fan_out: int) -> tuple:
    """For a kernel and a bias: PyTorch's default, except for the MLP's weights."""
    fan_in = weights // fan_out
    default = partial(jax.random.uniform, minval=-(fan_in**-0.5), maxval=fan_in**-0.5)
    return nn.initializers.normal(math.sqrt(2 / (fan_in + fan_out))) if network.kind == "mlp" else default, default


def _basis_draws(network: PaperNetwork, number: int) -> tuple:
    """For a kernel's and a bias's coefficients."""
    rank, is_he = _coefficients_by_pair(network, number).shape[1], network.kernel_init == "he"
    channels, one = _sides(network, number)[0 if is_he else 1]
    weights = nn.initializers.normal(math.sqrt(2 / (rank * channels * one.dim)))
    return weights, weights if is_he else nn.initializers.normal(1)


def _factory(kind: str, **options: object) -> Callable:
    def make(config, symmetry, action_space, obs_shape) -> PaperNetwork:
        config = dataclasses.replace(config, network=kind)
        return PaperNetwork.from_config(config, symmetry, action_space, obs_ndim=len(obs_shape), **options)

    return make


_KINDS = ("equivariant", "nullspace", "random", "cnn")
equivariant, nullspace, random, cnn, mlp = map(_factory, (*_KINDS, "mlp"))
# The authors' grid networks divide by 255, though their environment's pixels are already 0 or 1.
dim_equivariant, dim_nullspace, dim_random, dim_cnn = (_factory(kind, pixel_scale=1 / 255) for kind in _KINDS)
dim_equivariant_our_basis = _factory("equivariant", pixel_scale=1 / 255, turned_basis=False)
