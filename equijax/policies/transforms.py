"""How a symmetry acts on batches of observations, sampled actions and action distributions."""

from typing import Any

import distrax
import jax
import jax.numpy as jnp
import numpy as np

from equijax.actions import ActionMap, categorical_in, per_axis
from equijax.algebra.arrays import Generators, SignedPermutations
from equijax.algebra.images import ImageRep
from equijax.algebra.representations import Rep
from equijax.algebra.symmetry import Symmetry
from equijax.errors import InputError
from equijax.policies.heads import gaussian, is_squashed
from equijax.spaces import ActionSpace, Box, Discrete, by_key

_FEW_FEATURES = 16
"""Up to this many, permutations are applied as matrices, whose gradient is a product and not a scatter."""


def element_maps(rep: Rep, inverse: bool = False) -> Generators:
    """The map of each element, or of its inverse: signed permutations where they are such, and otherwise matrices."""
    elements = rep.group.inverses if inverse else slice(None)
    return rep.moves.select(elements) if rep.moves else rep.matrices[elements]


def deviation_maps(rep: Rep) -> Generators:
    """How each g⁻¹ moves deviations. They ignore signs, and are shared among axes that rotate."""
    if rep.moves:
        return SignedPermutations(rep.moves.permutations[rep.group.inverses], np.ones(rep.moves.signs.shape))
    spread = np.zeros_like(rep.matrices)
    for block, features in rep.parts:
        moves = np.abs(block.matrices[rep.group.inverses]) if block.steps else np.full((1, 1, 1), 1 / block.dim)
        spread[:, features[:, :, None], features[:, None, :]] = moves[:, None]
    return spread


def orbit(rep: Rep | ImageRep, x: jax.Array) -> jax.Array:
    """Every transform of features or images, along a new first axis, the identity first."""
    if isinstance(rep, ImageRep):
        return jnp.stack([rep.act(g, x) for g in range(rep.group.order)])
    return _apply(element_maps(rep), jnp.broadcast_to(x, (rep.group.order, *x.shape)))


def orbit_of_obs(symmetry: Symmetry, obs: Any, batch_ndim: int = 1) -> Any:
    """Every transform of a batch of observations, along a new first axis. They may be dicts, images or indices."""

    def of_array(rep: Rep | ImageRep, x: jax.Array) -> jax.Array:
        if isinstance(rep, ImageRep):
            return orbit(rep, x.astype(jnp.float32))
        if x.ndim == batch_ndim and rep.dim > 1:
            if not rep.only_permutes:
                raise InputError("These observations are indices, which a symmetry can only permute. Remove its signs.")
            return orbit_of_samples(rep, Discrete(rep.dim), x.astype(int))
        features = x.reshape(*x.shape[:batch_ndim], -1).astype(jnp.float32)
        rep.require_features(features.shape)
        moved = orbit(rep, features).reshape(-1, *x.shape)
        return moved.astype(bool) if x.dtype == bool and rep.only_permutes else moved

    copies = {key: of_array(symmetry.rep_of(key), x) for key, x in by_key(obs).items()}
    return copies.get("", copies)


def orbit_of_samples(rep: Rep, space: ActionSpace, samples: jax.Array) -> jax.Array:
    """Every transform of sampled actions, along a new first axis."""
    if isinstance(space, Box):
        return orbit(rep, samples.reshape(-1, rep.dim)).reshape(-1, *samples.shape)
    assert rep.moves is not None
    destinations = jnp.asarray(rep.moves.permutations[rep.group.inverses], samples.dtype)
    if isinstance(space, Discrete):
        return jnp.take(destinations, samples, axis=1, mode="clip")
    # Each component of the result holds the moved choice of the component that is its source.
    offsets = per_axis(space.offsets, samples)
    moved = jnp.take(destinations, samples + offsets, axis=1, mode="clip")
    sources = space.components[rep.moves.permutations[:, space.offsets]]
    return jax.vmap(lambda choices, order: choices[..., order] - offsets)(moved, sources)


def parameters_of(actions: ActionMap, distribution: distrax.Distribution, batch_axes: int) -> jax.Array:
    """After the batch's axes: log-probabilities, or else the flattened action's means followed by its deviations."""
    if not isinstance(actions.space, Box) or categorical_in(distribution) is not None:
        return jnp.maximum(actions.logits_of(distribution), -1e30)  # a masked action's −inf would spread NaN
    both = jnp.broadcast_arrays(*_mean_and_std(distribution))
    return jax.lax.collapse(jnp.stack(both, axis=batch_axes), batch_axes)


def aligned(rep: Rep, parameters: jax.Array) -> jax.Array:
    """From `parameters_of` π at an `orbit` of observations, those of each g⁻¹·π(g·obs).

    Every row is the same if π is equivariant.
    """
    back = element_maps(rep, inverse=True)
    if parameters.shape[-1] == rep.dim:
        return _apply(back, parameters)
    mean, std = jnp.split(parameters, 2, axis=-1)
    return jnp.concatenate([_apply(back, mean), _apply(deviation_maps(rep), std)], axis=-1)


def average_over_group(rep: Rep, actions: ActionMap, distribution: distrax.Distribution) -> distrax.Distribution:
    """An equivariant distribution: the mean of the aligned probabilities, or of the means and the deviations."""
    parameters = aligned(rep, parameters_of(actions, distribution, len(distribution.batch_shape)))
    if not isinstance(actions.space, Box):
        return actions.categorical(jax.nn.logsumexp(parameters, axis=0))
    mean, std = jnp.split(parameters.mean(axis=0), 2, axis=-1)
    return gaussian(mean, std, is_squashed(distribution))


def _mean_and_std(distribution: distrax.Distribution) -> tuple[jax.Array, jax.Array]:
    """Through a bijector such as tanh they have no closed form, so the images of mean and mean ± std stand in."""
    if isinstance(distribution, distrax.Independent):
        return _mean_and_std(distribution.distribution)
    if isinstance(distribution, distrax.Transformed) and _acts_on_each_axis(distribution.bijector):
        (mean, std), forward = _mean_and_std(distribution.distribution), distribution.bijector.forward
        return forward(mean), jnp.abs(forward(mean + std) - forward(mean - std)) / 2
    try:
        return distribution.mean(), distribution.stddev()
    except NotImplementedError:
        raise InputError(
            "symmetry_error and the mirror loss compare means and deviations, which the network's "
            f"{type(distribution).__name__} distribution lacks. End the network in a GaussianHead, or in bijectors "
            "that act on each axis by itself."
        ) from None


def _acts_on_each_axis(bijector: distrax.Bijector) -> bool:
    if isinstance(bijector, distrax.Block | distrax.Inverse):
        return _acts_on_each_axis(bijector.bijector)
    if isinstance(bijector, distrax.Chain):
        return all(map(_acts_on_each_axis, bijector.bijectors))
    return bijector.event_ndims_in == 0


def _apply(maps: Generators, x: jax.Array) -> jax.Array:
    """Apply map g to row g of (order, ..., dim)."""
    if isinstance(maps, SignedPermutations) and x.shape[-1] > _FEW_FEATURES:
        moved = jax.vmap(lambda row, indices: jnp.take(row, indices, axis=-1, mode="clip", unique_indices=True))
        signs = np.expand_dims(maps.signs, tuple(range(1, x.ndim - 1)))
        return moved(x, maps.permutations) * jnp.asarray(signs, x.dtype)
    matrices = maps.matrices() if isinstance(maps, SignedPermutations) else maps
    # At a lower precision, even a permutation would round what it moves.
    return jnp.einsum("gij,g...j->g...i", jnp.asarray(matrices, x.dtype), x, precision="highest")
