"""Equivariant layers for Flax Linen. Each has the options of its namesake in `equijax.functional`."""

from equijax.linen.layers import Conv, Dense, Flatten, GlobalPool, GroupPool, Pool

__all__ = ["Conv", "Dense", "Flatten", "GlobalPool", "GroupPool", "Pool"]
