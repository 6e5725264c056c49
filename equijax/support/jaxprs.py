"""Questions about a traced function."""

from collections.abc import Sequence

from jax.extend.core import ClosedJaxpr
from jax.interpreters.partial_eval import dce_jaxpr


def live_state(step: ClosedJaxpr, required: Sequence[bool]) -> list[bool]:
    """Which arrays of a state can ever affect a step's other outputs, or the `required` arrays.

    The step's first inputs and its first outputs are the state's arrays, one for each entry of `required`.
    """
    live, others = list(required), [True] * (len(step.out_avals) - len(required))
    while True:
        read = dce_jaxpr(step.jaxpr, live + others)[1]
        grown = [was or now for was, now in zip(live, read, strict=False)]
        if grown == live:
            return live
        live = grown
