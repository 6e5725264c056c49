"""Making an environment from its name."""

from typing import Any

from equijax.errors import require_choice


def make_env(name: str) -> tuple[Any, Any]:
    """A gymnax environment and its parameters."""
    import gymnax  # late, because the import starts the JAX backend

    require_choice("environment", name, gymnax.registered_envs)
    return gymnax.make(name)
