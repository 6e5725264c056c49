"""What an environment observes."""

from typing import Any

import jax
import numpy as np

from equijax.errors import InputError


def observation_shape(env: Any, params: Any) -> tuple[int, ...]:
    """The shape of a real observation. Declared spaces are not always right."""
    obs, _ = jax.eval_shape(lambda: env.reset(jax.random.key(0), params))
    if not hasattr(obs, "shape"):
        raise InputError(f"An observation must be one array, got a {type(obs).__name__}. Concatenate its parts.")
    return obs.shape


def observation_classes(env: Any, params: Any) -> int:
    """How many values an observation can take if it is an index, and otherwise 0."""
    try:
        return 0 if observation_shape(env, params) else int(getattr(env.observation_space(params), "n", 0))
    except NotImplementedError:
        return 0


def observation_features(env: Any, params: Any) -> int:
    """The length of the vector that a symmetry acts on: the flattened observation, or its one-hot form."""
    return observation_classes(env, params) or int(np.prod(observation_shape(env, params)))
