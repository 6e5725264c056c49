"""Steps of random play as variables, from an environment in JAX or on the host."""

import contextlib
from typing import NamedTuple

import numpy as np

from equijax.envs.host.environment import HostEnvironment
from equijax.envs.observations import ObservationSpec
from equijax.spaces import ACTION_MASK, ActionSpace, by_key
from equijax.symmetry.discovery.in_play.coordinates import Coordinates
from equijax.symmetry.play.transitions import Transitions, chosen_actions, random_wishes, require_finite

BATCHES = 64
_HOST_STEPS = 256


class Samples(NamedTuple):
    """One row for each step."""

    values: np.ndarray
    """The variables of the observation, and then those of the action."""
    changes: np.ndarray
    """What the step added to the variables of the observation."""
    rewards: np.ndarray
    terminated: np.ndarray
    batch: np.ndarray
    """Steps of different batches come from different episodes, and so are independent."""


def samples_in(played: Transitions, coordinates: Coordinates) -> Samples:
    """From the checker's own play, without the rare steps that it keeps in excess."""
    rows = slice(None) if played.is_typical.all() else played.is_typical
    outcomes, before = played.outcomes[rows], coordinates.measure(played.obs[rows])
    changes, values = coordinates.measure(outcomes[:, :-2]) - before, np.hstack([before, played.actions[rows]])
    return Samples(values, changes, outcomes[:, -2], outcomes[:, -1] % 2, played.episode[rows] % BATCHES)


def samples_on_host(
    env: HostEnvironment, spec: ObservationSpec, space: ActionSpace, coordinates: Coordinates, seed: int
) -> Samples:
    random, rows, steps = np.random.default_rng(seed), np.arange(BATCHES), []
    with contextlib.closing(env.open(random.integers(2**31, size=BATCHES))) as batch:
        obs = batch.reset(rows)
        for wishes in random_wishes(space, random, BATCHES, _HOST_STEPS).swapaxes(0, 1):
            vectors, actions = chosen_actions(space, wishes, by_key(obs).get(ACTION_MASK, 0))
            stepped = batch.step(rows, actions.reshape(BATCHES, *space.shape))
            before, after = (coordinates.measure(spec.flatten(own, (BATCHES,))) for own in (obs, stepped.final_obs))
            steps.append((np.hstack([before, vectors]), after - before, stepped.reward, stepped.terminated, rows))
            obs = stepped.obs
    samples = Samples(*map(np.concatenate, zip(*steps, strict=True)))
    require_finite("observation or reward", np.column_stack([samples.changes, samples.rewards]))
    return samples
