"""Sampling with noise drawn ahead: one large draw costs far less than one in every step."""

import distrax
import jax
import jax.numpy as jnp


def draw_noise(like: distrax.Distribution, key: jax.Array, steps: int) -> jax.Array:
    """Noise for that many calls of `sample_with` on distributions of this kind and shape."""
    if type(like) is distrax.Categorical:
        return jax.random.gumbel(key, (steps, *like.logits.shape), like.logits.dtype)
    if is_gaussian(like):
        return jax.random.normal(key, (steps, *like.distribution.batch_shape), like.distribution.loc.dtype)
    return jax.random.split(key, steps)


def sample_with(distribution: distrax.Distribution, noise: jax.Array) -> jax.Array:
    if type(distribution) is distrax.Categorical:
        return jnp.argmax(distribution.logits + noise, axis=-1)
    if is_gaussian(distribution):
        return distribution.distribution.loc + distribution.distribution.scale * noise
    return distribution.sample(seed=noise)


def is_gaussian(distribution: distrax.Distribution) -> bool:
    return type(distribution) is distrax.Independent and type(distribution.distribution) is distrax.Normal
