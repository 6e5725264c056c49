"""Names that several packages share. Imports no JAX."""

from typing import Literal

InitName = Literal["he", "xavier"]

STATISTICS = "statistics"
"""The Flax collection of running statistics. A module folds its input into them whenever it is mutable."""

EXPANDED = "expanded_weights"
"""The Flax collection of weights derived from parameters. A trainer asks for them once, then acts many times."""

CUT_EPISODES = "cut_episodes"
"""A metric that an evaluation may give: how many episodes it stopped before their end. It is reported, not stored."""

TRAIN_RETURN, TRAIN_LENGTH = "train_return", "train_length"
"""Means over the training episodes that have ended since the evaluation before."""

INFO = "info/"
"""Starts the name of a metric that the environment reports."""
