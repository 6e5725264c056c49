"""Symmetry in reinforcement learning: MDP homomorphic networks in JAX and Flax.

The public names are listed in `__init__.pyi`. Each loads on first use, so importing the package starts no JAX backend.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
