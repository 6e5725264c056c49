"""The Flax collections through which a trainer and a network cooperate."""

STATISTICS = "statistics"
"""Running statistics. A module folds its input into them whenever the collection is mutable."""

EXPANDED = "expanded_weights"
"""Weights derived from parameters. A trainer asks for them once, then acts many times."""
