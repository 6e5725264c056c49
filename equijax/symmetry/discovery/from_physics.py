"""Finding the symmetry of a MuJoCo environment from its model."""

from typing import Any

from equijax.symmetry.discovery.found import Found


def found_in_physics(env: Any, seed: int) -> Found | None:
    """None if the environment has no MuJoCo model whose state can be set."""
    return None
