"""Timing compiled functions side by side."""

import statistics
import time
from collections.abc import Callable

import jax
import numpy as np

_SECONDS_PER_TURN = 0.02


def forward_and_backward(module, x: np.ndarray, seeds: int = 0, input_gradient: bool = True) -> Callable:
    """A call that gives a Linen module's output and gradients. With `seeds`, for that many sets of parameters."""

    def step(variables, x, cotangent):
        y, pull_back = jax.vjp(module.apply, variables, x)
        return y, pull_back(cotangent)[: 1 + input_gradient]

    random = np.random.default_rng(0)
    y, variables = jax.eval_shape(module.init_with_output, jax.random.key(0), x)
    leading = (seeds,) if seeds else ()
    arguments = jax.tree.map(
        lambda like: jax.numpy.asarray(random.standard_normal((*leading, *like.shape), np.float32)), (variables, x, y)
    )
    compiled = jax.jit(jax.vmap(step) if seeds else step).lower(*arguments).compile()
    return lambda: compiled(*arguments)


def median_seconds(*calls: Callable, turns: int = 9) -> list[float]:
    """The calls take turns, so that a slow spell of the machine hits them alike."""

    def seconds(call: Callable, repeats: int) -> float:
        started = time.perf_counter()
        for _ in range(repeats):
            jax.block_until_ready(call())
        return (time.perf_counter() - started) / repeats

    repeats = [max(1, round(_SECONDS_PER_TURN / min(seconds(call, 1), seconds(call, 1)))) for call in calls]
    times = [[seconds(call, count) for call, count in zip(calls, repeats, strict=True)] for _ in range(turns)]
    return [statistics.median(column) for column in zip(*times, strict=True)]
