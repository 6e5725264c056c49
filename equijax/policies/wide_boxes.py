"""What to tell a user whose action box is so wide that the first deviation may not suit the task."""

import math
from typing import Any

import numpy as np

from equijax.policies.actor_critic import ActorCritic
from equijax.policies.heads import LOG_STD_RANGE
from equijax.spaces import Box

_LARGEST_USUAL_DEVIATION = 2.5


def wide_box_notice(network: Any) -> str | None:
    """A sentence to say before training, if the policy's first deviation is large in the actions' own units.

    A box of ±100 may be the true scale of the actions, or only a generous bound. Nothing but the user can tell which.

    Args:
        network: Any network. Only an `ActorCritic` on a Box can get a notice.

    Returns:
        The first deviation and how to set it, or None if there is nothing to say.

    >>> print(wide_box_notice(ActorCritic(None, Box((-1.0,), (1.0,), (1,)), kind="mlp")))
    None
    """
    if not (isinstance(network, ActorCritic) and isinstance(box := network.action_space, Box)):
        return None
    axis = int(np.argmax(box.radius))
    radius = box.radius[axis]
    if (deviation := network.initial_std * radius) <= _LARGEST_USUAL_DEVIATION:
        return None
    span = f"Axis {axis} of the action spans {box.low[axis]:g} to {box.high[axis]:g}"
    if network.std == "state" and not network.squash:
        first, most = min(deviation, math.exp(LOG_STD_RANGE[1] - 1)), math.exp(LOG_STD_RANGE[1])
        return (
            f"{span}, but with --std state the policy's first standard deviation is {first:.3g}, and it never exceeds "
            f"{most:.3g}. If useful actions are much larger than that, use --std softplus or --squash."
        )
    return (
        f"{span}, so the policy's first standard deviation is {'about ' if network.squash else ''}{deviation:.3g}. "
        "If useful actions are much smaller than that, it will learn badly: set --initial-std, which counts in "
        f"half-widths of the box. For example, --initial-std {0.5 / radius:.2g} gives a deviation of 0.5."
    )
