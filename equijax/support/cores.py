"""How many cores there are to use. Imports no JAX."""

import math
import os
import sys

import proclimits


def usable_cores() -> int:
    """The cores that this process may run on, or fewer under a container's or a job's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, math.ceil(proclimits.get_cpu_limit() or cores))
