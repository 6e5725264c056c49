"""Equivariant layers for Flax Linen."""

from equijax.linen.dense import Dense

__all__ = ["Dense"]
