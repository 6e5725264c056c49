"""Keeping workers on cores of their own, and awake between two steps. On Ant with two cores that gains a quarter."""

import contextlib
import os
import select
import sys
import time
from typing import Any

_SECONDS_AWAKE = 0.003


def give_each_a_core(pids: list[int]) -> None:
    """Left alone, Linux often wakes two workers on one core, or lets the first displace the process that wakes both."""
    # Where a quota allows fewer cores than are in sight, other jobs would choose the same ones.
    if sys.platform == "linux" and len(cores := sorted(os.sched_getaffinity(0))) == len(pids):
        for pid, core in zip(pids, cores, strict=True):
            with contextlib.suppress(OSError):  # a sandbox may forbid it, and that costs only speed
                os.sched_setaffinity(pid, {core})
                os.sched_setscheduler(pid, os.SCHED_BATCH, os.sched_param(0))


def stay_awake_for(pipe: Any) -> None:
    """A worker that has its own core watches its pipe for a moment, since a core that sleeps is slow to wake."""
    if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_BATCH:
        watcher, until = select.poll(), time.perf_counter() + _SECONDS_AWAKE
        watcher.register(pipe, select.POLLIN)
        while not watcher.poll(0) and time.perf_counter() < until:
            os.sched_yield()
