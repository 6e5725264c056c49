"""Linen's shells. Each inherits its options and its mathematics from a functional layer, and adds the parameters."""

from equijax.functional import conv, dense, pooling
from equijax.linen.module import AffineShell, Shell


class Dense(AffineShell, dense.Dense):
    __doc__ = dense.Dense.__doc__


class Conv(AffineShell, conv.Conv):
    __doc__ = conv.Conv.__doc__


class Pool(Shell, pooling.Pool):
    __doc__ = pooling.Pool.__doc__


class GlobalPool(Shell, pooling.GlobalPool):
    __doc__ = pooling.GlobalPool.__doc__


class GroupPool(Shell, pooling.GroupPool):
    __doc__ = pooling.GroupPool.__doc__


class Flatten(Shell, pooling.Flatten):
    __doc__ = pooling.Flatten.__doc__
