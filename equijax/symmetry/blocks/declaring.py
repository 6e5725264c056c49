"""Blocks for an environment, and from Python."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from equijax.algebra.action_checks import require_preserved
from equijax.algebra.symmetry import Symmetry
from equijax.envs.adapters import as_environment
from equijax.envs.host.environment import HostEnvironment
from equijax.envs.observations import observation_spec
from equijax.errors import InputError
from equijax.spaces import ACTION_MASK, describe_space
from equijax.support.files import expand_home
from equijax.symmetry.blocks.block_file import require_known_keys, symmetry_of_blocks, with_model
from equijax.symmetry.blocks.env_models import model_of


def symmetry_from_blocks(
    blocks: Sequence[Any] | Mapping[str, Sequence[Any]],
    model: Any,
    *,
    joints: Sequence[str] | None = None,
    actions: Sequence[str] | None = None,
    feet: Sequence[str] | None = None,
    default_pose: str | Sequence[float] | None = None,
) -> Symmetry:
    """A robot's left-right mirror, y → −y, from a list of what its observation holds.

    Args:
        blocks: The parts of the observation in order, or for a dict observation a dict of such lists. A block is
            "scalar", "odd_scalar", "vector", "pseudovector", "quaternion", "quaternion_xyzw", "planar_command",
            "joints", "actions", "feet", "gait_phase", "gait_clock", or an earlier key of the dict. With options it is
            a dict, as in `{"block": "scalar", "count": 2}`, `{"block": "feet", "of": "vector"}`,
            `{"block": "height_scan", "x": 17, "y": 11, "fastest": "y"}` or
            `{"block": "history", "frames": 3, "by": "term", "of": ["vector", "joints"]}`.
        model: The path of an MJCF file, an `MjModel`, or an environment that has one, whose sizes are then checked
            too. Without MuJoCo, a dict with `action_permutation` and `action_signs`, and as the blocks need them
            `joint_permutation`, `joint_signs` and `foot_permutation`.
        joints: The names of the joints in a "joints" block. By default it has all hinges and slides, in model order.
        actions: The names of the actuators that the actions drive. By default they are all, in model order.
        feet: The names of the feet's sites, bodies or geoms, in the order in which they are observed.
        default_pose: The pose that the angles are measured from, as a keyframe's name or one angle for each joint.
            It is refused unless it is symmetric.

    Returns:
        A `Symmetry` with one generator. It acts on observations of shape (..., features), where the features are
        those of all blocks together, and on actions of shape (..., actuators).

    Example:
        >>> import numpy as np
        >>> wheels = {"joint_permutation": [1, 0], "action_permutation": [1, 0]}
        >>> symmetry = symmetry_from_blocks(["planar_command", "joints"], wheels)
        >>> symmetry.obs.act(1, np.array([1, 2, 3, 4, 5])).tolist()
        [1, -2, -3, 5, 4]
    """
    names = {"joints": joints, "actions": actions, "feet": feet, "default_pose": default_pose}
    content = {"blocks": blocks} | {key: value for key, value in names.items() if value is not None}
    if isinstance(model, Mapping):
        return symmetry_of_blocks(content | {"model": model})
    if isinstance(model, str | os.PathLike):
        return symmetry_of_blocks(with_model(content, expand_home(model)))
    if type(model).__name__ == "MjModel":
        return symmetry_of_blocks(with_model(content, model))
    if not (hasattr(model, "step") or isinstance(model, HostEnvironment)):
        raise InputError(f"model must be a path, an MjModel, an environment or a dict, got {type(model).__name__}.")
    return symmetry_for_env(content, as_environment(model, None))


def symmetry_for_env(content: Mapping[str, Any], env: Any) -> Symmetry:
    """The symmetry in a file's blocks, held to the environment's sizes. The model is by default the environment's."""
    require_known_keys(content)
    sizes = {key: size for key, size in observation_spec(env).features().items() if key != ACTION_MASK}
    symmetry = symmetry_of_blocks(content if "model" in content else with_model(content, model_of(env)), sizes)
    space = describe_space(env.action_space)
    if symmetry.action.dim != space.dim:
        raise InputError(
            f"The environment has {space.dim} actions, but the model gives {symmetry.action.dim}. Use the "
            "environment's own model, or list the actuators that it drives in actions = […]."
        )
    require_preserved(space, symmetry.action)
    return symmetry
