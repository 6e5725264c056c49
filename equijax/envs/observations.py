"""What an environment observes: one array, or a dict of arrays."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from equijax.envs.adapters import AnyEnvironment
from equijax.envs.host.environment import HostEnvironment
from equijax.errors import InputError
from equijax.spaces import ACTION_MASK, Box, by_key, describe_space

MAX_FEATURES = 2**20
"""The most numbers in an observation that is not an image, and the most values of one that is an index."""
MAX_PIXELS = 2**20
MAX_IMAGE_NUMBERS = 2**22
"""The most pixels × channels."""


class ObservationSpec(NamedTuple):
    """The form of one observation. For a dict, both fields are dicts."""

    shape: Any
    classes: Any
    """How many values an index can take, and 0 for anything else. A dict has only the keys that are indices."""

    def features(self) -> dict[str, int]:
        """For each key, the length of the vector that a symmetry acts on: the array flattened, or one-hot."""
        classes = by_key(self.classes)
        return {key: classes.get(key) or math.prod(shape) for key, shape in by_key(self.shape).items()}

    def flatten(self, obs: Any, batch_shape: tuple[int, ...] = (), dtype: Any = np.float32, xp: Any = np) -> Any:
        """(*batch_shape, features): those vectors one after another. `xp` is NumPy or `jax.numpy`."""
        arrays, classes, parts = by_key(obs), by_key(self.classes), []
        for key in by_key(self.shape):
            part = xp.asarray(arrays[key]).reshape(*batch_shape, -1)
            parts.append((part == xp.arange(classes[key]) if classes.get(key) else part).astype(dtype))
        return xp.concatenate(parts, axis=-1)


def observation_spec(env: AnyEnvironment) -> ObservationSpec:
    """Of a real observation, since declared spaces are not always right. One over the limits is refused."""
    if isinstance(env, HostEnvironment):
        obs = jax.tree.map(lambda x: x[None], env.first_obs)
    else:
        obs = jax.eval_shape(lambda: env.reset(jax.random.key(0), 1)[0])
    if isinstance(obs, Mapping) and not (obs.keys() - {ACTION_MASK} and all(isinstance(k, str) and k for k in obs)):
        raise InputError(f"A dict observation needs names as its keys, and more than a mask. Got the keys {list(obs)}.")
    for key, array in by_key(obs).items():
        subject = f"The observation's {key!r}" if key else "An observation"
        if not hasattr(array, "shape"):
            raise InputError(f"{subject} is a {type(array).__name__}. Observe one array, or one flat dict of arrays.")
        if array.ndim in (3, 4):
            _require_at_most(
                MAX_PIXELS, math.prod(array.shape[:3]), subject, "pixels", "Scale the image down or crop it"
            )
            _require_at_most(
                MAX_IMAGE_NUMBERS, array.size, subject, "pixels × channels", "Use fewer pixels or channels"
            )
        else:
            _require_at_most(MAX_FEATURES, array.size, subject, "features", "Observe fewer")
        classes = by_key(env.obs_classes).get(key, 0)
        _require_at_most(MAX_FEATURES, classes, subject, "possible values", "Observe a vector in place of an index")
    if not isinstance(obs, Mapping):
        return ObservationSpec(obs.shape[1:], env.obs_classes)
    if ACTION_MASK in obs:
        _require_mask_fits(obs[ACTION_MASK].shape[1:], env)
    return ObservationSpec({key: obs[key].shape[1:] for key in sorted(obs)}, dict(env.obs_classes or {}))


def _require_mask_fits(shape: tuple[int, ...], env: AnyEnvironment) -> None:
    if isinstance(space := describe_space(env.action_space), Box):
        raise InputError(f"{ACTION_MASK} is for discrete actions, and these are a Box. Rename that key, or remove it.")
    if shape != (space.dim,):
        raise InputError(f"{ACTION_MASK} needs shape ({space.dim},), one entry for each choice, but has shape {shape}.")


def _require_at_most(limit: int, count: int, subject: str, what: str, remedy: str) -> None:
    if count > limit:
        raise InputError(f"{subject} has {count:,} {what}, over the limit of {limit:,}. {remedy}.")
