"""How a symmetry acts on batches of observations, sampled actions and action distributions."""

import distrax
import jax
import jax.numpy as jnp
import numpy as np

from equijax.algebra.images import ImageRep
from equijax.algebra.representations import Rep
from equijax.policies.heads import gaussian
from equijax.spaces import ActionSpace, Discrete


def transformed(rep: Rep, x: jax.Array, inverse: bool = False) -> jax.Array:
    """Apply element g, or its inverse, to row g of (order, ..., rep.dim)."""
    return _multiply(rep.matrices[rep.group.inverses] if inverse else rep.matrices, x)


def orbit(rep: Rep | ImageRep, x: jax.Array) -> jax.Array:
    """Every transform of features or images, along a new first axis, the identity first."""
    if isinstance(rep, ImageRep):
        return jnp.stack([rep.act(g, x) for g in range(rep.group.order)])
    return transformed(rep, jnp.broadcast_to(x, (rep.group.order, *x.shape)))


def orbit_of_samples(rep: Rep, space: ActionSpace, samples: jax.Array) -> jax.Array:
    """Every transform of sampled actions, along a new first axis."""
    if isinstance(space, Discrete):
        return jnp.asarray(rep.matrices.argmax(axis=1), samples.dtype)[:, samples]
    return orbit(rep, samples)


def parameters_of(distribution: distrax.Distribution) -> jax.Array:
    """Along the last axis: log-probabilities, or else means followed by standard deviations."""
    if isinstance(distribution, distrax.Categorical):
        return jnp.maximum(distribution.logits, -1e30)  # a masked action's −inf would spread NaN in a product
    return jnp.concatenate([distribution.mean(), distribution.stddev()], axis=-1)


def aligned(rep: Rep, parameters: jax.Array) -> jax.Array:
    """From `parameters_of` π at an `orbit` of observations, those of each g⁻¹·π(g·obs).

    Every row is the same if π is equivariant.
    """
    if parameters.shape[-1] == rep.dim:
        return transformed(rep, parameters, inverse=True)
    mean, std = jnp.split(parameters, 2, axis=-1)
    return jnp.concatenate([transformed(rep, mean, inverse=True), _multiply(deviation_matrices(rep), std)], axis=-1)


def deviation_matrices(rep: Rep) -> np.ndarray:
    """(order, dim, dim): how each g⁻¹ moves deviations. They ignore signs, and are shared among axes that rotate."""
    spread = np.zeros_like(rep.matrices)
    for block, features in rep.parts:
        moves = np.abs(block.matrices[rep.group.inverses]) if block.steps else np.full((1, 1, 1), 1 / block.dim)
        spread[:, features[:, :, None], features[:, None, :]] = moves[:, None]
    return spread


def average_over_group(rep: Rep, distribution: distrax.Distribution) -> distrax.Distribution:
    """An equivariant distribution: the mean of the aligned probabilities, or of the means and the deviations."""
    parameters = aligned(rep, parameters_of(distribution))
    if isinstance(distribution, distrax.Categorical):
        return distrax.Categorical(logits=jax.nn.logsumexp(parameters, axis=0))
    return gaussian(*jnp.split(parameters.mean(axis=0), 2, axis=-1))


def _multiply(matrices: np.ndarray, x: jax.Array) -> jax.Array:
    # At a lower precision, even a permutation would round what it moves.
    return jnp.einsum("gij,g...j->g...i", jnp.asarray(matrices, x.dtype), x, precision="highest")
