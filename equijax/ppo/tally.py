"""What happened in training since the last evaluation: the episodes that ended, and the environment's own numbers."""

from collections.abc import Iterable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from equijax.ppo.rollout import Rollout
from equijax.support.names import INFO, TRAIN_LENGTH, TRAIN_RETURN


class Tally(NamedTuple):
    """The names of its fields are part of the checkpoints' format."""

    running: jax.Array
    """(envs, 2): the return and the length of each environment's episode so far."""
    totals: dict[str, jax.Array]
    """For each metric, (2,): the sum of its samples, and their number."""

    @staticmethod
    def initial(num_envs: int, info_names: Iterable[str]) -> "Tally":
        names = (TRAIN_RETURN, TRAIN_LENGTH, *(INFO + name for name in info_names))
        return Tally(jnp.zeros((num_envs, 2), jnp.float32), {name: jnp.zeros(2, jnp.float32) for name in names})

    @property
    def means(self) -> dict[str, jax.Array]:
        """NaN for a metric without samples, as when no episode has ended."""
        return {name: total[0] / total[1] for name, total in self.totals.items()}

    def update(self, rollout: Rollout, afresh: jax.Array) -> "Tally":
        """Add a rollout. If `afresh`, the totals start from it."""
        # Every step up to an environment's last `done` belongs to an episode that has ended, so no scan is needed.
        time = jnp.arange(len(rollout.reward))[:, None]
        has_ended = (time <= jnp.where(rollout.done, time, -1).max(axis=0, keepdims=True))[..., None]
        steps = jnp.stack([rollout.reward, jnp.ones_like(rollout.reward)], axis=-1)
        ended = jnp.where(has_ended, steps, 0).sum(axis=0) + jnp.where(has_ended[0], self.running, 0)
        running = jnp.where(has_ended, 0, steps).sum(axis=0) + jnp.where(has_ended[0], 0, self.running)

        sums, counts = ended.sum(axis=0), jnp.full(2, rollout.done.sum())
        if info_names := sorted(self.totals.keys() - {TRAIN_RETURN, TRAIN_LENGTH}):
            sums = jnp.append(sums, jnp.nansum(rollout.info, axis=(0, 1)))
            counts = jnp.append(counts, (~jnp.isnan(rollout.info)).sum(axis=(0, 1)))
        added = zip((TRAIN_RETURN, TRAIN_LENGTH, *info_names), jnp.stack([sums, jnp.float32(counts)], 1), strict=True)
        return Tally(running, {name: jnp.where(afresh, 0, self.totals[name]) + new for name, new in added})
