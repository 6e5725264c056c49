"""XLA's options for our own programs."""

import os

_LEVEL = "xla_backend_optimization_level"


def compiler_options(platform: str) -> dict[str, int] | None:
    """On a CPU, LLVM's first level. Above it LLVM unrolls our small loops, which doubles compilation and gains nothing.

    An option passed to the compiler would silently override the same one in a user's XLA_FLAGS, so theirs comes first.
    """
    return {_LEVEL: 1} if platform == "cpu" and _LEVEL not in os.environ.get("XLA_FLAGS", "") else None
