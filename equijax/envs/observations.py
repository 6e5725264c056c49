"""What an environment observes."""

import math
from typing import Any

import jax

from equijax.errors import InputError

MAX_FEATURES = 2**20
"""The most numbers in an observation that is not an image, and the most values of one that is an index."""
MAX_PIXELS = 2**20
MAX_IMAGE_NUMBERS = 2**22
"""The most pixels × channels."""


def observation_shape(env: Any, params: Any) -> tuple[int, ...]:
    """The shape of a real observation. Declared spaces are not always right. One over the limits is refused."""
    obs, _ = jax.eval_shape(lambda: env.reset(jax.random.key(0), params))
    if not hasattr(obs, "shape"):
        raise InputError(f"An observation must be one array, got a {type(obs).__name__}. Concatenate its parts.")
    if len(obs.shape) in (2, 3):
        _require_at_most(MAX_PIXELS, math.prod(obs.shape[:2]), "pixels", "Scale the image down or crop it")
        _require_at_most(MAX_IMAGE_NUMBERS, obs.size, "pixels × channels", "Use fewer pixels or channels")
    else:
        _require_at_most(MAX_FEATURES, obs.size, "features", "Observe fewer")
    return obs.shape


def observation_classes(env: Any, params: Any) -> int:
    """How many values an observation can take if it is an index, and otherwise 0."""
    try:
        classes = 0 if observation_shape(env, params) else int(getattr(env.observation_space(params), "n", 0))
    except NotImplementedError:
        return 0
    _require_at_most(MAX_FEATURES, classes, "possible values", "Observe a vector of features in place of an index")
    return classes


def observation_features(env: Any, params: Any) -> int:
    """The length of the vector that a symmetry acts on: the flattened observation, or its one-hot form."""
    return observation_classes(env, params) or math.prod(observation_shape(env, params))


def _require_at_most(limit: int, count: int, what: str, remedy: str) -> None:
    if count > limit:
        raise InputError(f"An observation has {count:,} {what}, over the limit of {limit:,}. {remedy}.")
