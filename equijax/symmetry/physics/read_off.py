"""The map on the state that a generator dictates, where the observation shows the state's coordinates as they are."""

from typing import Any

import numpy as np

from equijax.symmetry.affine_map import AffineMap
from equijax.symmetry.checker.flat_symmetry import Generator
from equijax.symmetry.physics.simulator import Play


def read_off(play: Play, generator: Generator, fallback: AffineMap, model: Any) -> tuple[AffineMap, bool]:
    """The map, which follows `fallback` where the observation says nothing, and whether it never has to."""
    obs_matrix, action_matrix = generator
    features, size = obs_matrix.shape[0], len(fallback.offset)
    obs, states = play.results[:, :features], play.results[:, -size:]
    shown = {column: line for column in range(size) if (line := _line_to_feature(states[:, column], obs))}
    # The features that show a coordinate, as an affine function of the state. The last column is the constant.
    from_state, is_known = np.zeros((features, size + 1)), np.zeros(features)
    for column, (feature, slope, intercept) in shown.items():
        from_state[feature], is_known[feature] = np.append(slope * (np.arange(size) == column), intercept), 1
    images, is_known = obs_matrix @ from_state, abs(obs_matrix) @ (1 - is_known) == 0

    rows, is_read = np.column_stack(fallback), np.zeros(size, bool)
    for column, (feature, slope, intercept) in shown.items():
        if is_known[feature]:
            rows[column], is_read[column] = (images[feature] - intercept * (np.arange(size + 1) == size)) / slope, True
    # Fitted slopes are slightly off where an observation was rounded to 32 bits.
    rows = np.where(np.abs(rows - rows.round()) < 1e-4, rows.round(), rows)
    if model is not None:
        # A hinge or slide that is hidden, or shown by a cosine and a sine, moves as its velocity does.
        scalar = np.bincount(model.dof_jntid, minlength=model.njnt) == 1
        positions, velocities = model.jnt_qposadr[scalar], model.nq + model.jnt_dofadr[scalar]
        for position, velocity in zip(positions, velocities, strict=True):
            if is_read[velocity] and not is_read[position]:
                rows[position] = 0
                rows[position, positions] = rows[velocity, velocities]
        # Likewise an actuator's activation moves as its action does.
        if model.na == model.nu == action_matrix.shape[0]:
            activations = model.nq + model.nv + np.arange(model.na)
            rows[np.ix_(activations, activations)] = action_matrix.toarray()
    return AffineMap(rows[:, :-1], rows[:, -1]), bool(is_read.all())


def _line_to_feature(values: np.ndarray, obs: np.ndarray) -> tuple[int, float, float] | None:
    """A feature, slope and intercept that give the feature from these values, if there is one."""
    # Only the middle half is used, since an observation may clip the extremes.
    low, high = np.quantile(values, [0.25, 0.75], method="nearest")
    if high - low < 1e-6 * (1 + abs(high)):
        return None
    middle = (values >= low) & (values <= high)
    slopes, intercepts = np.polyfit(values[middle], obs[middle], 1)
    misses = np.abs(obs[middle] - values[middle, None] * slopes - intercepts).max(axis=0)
    shares = (misses + 1e-12) / np.abs(slopes * (high - low)).clip(1e-300)
    best = int(shares.argmin())
    return (best, float(slopes[best]), float(intercepts[best])) if shares[best] < 1e-5 else None
