"""The symmetries of Gymnasium's robots, written out from the names of their joints."""

import numpy as np
from scipy.linalg import block_diag


def moved(sources, signs=1):
    return np.eye(len(sources))[sources] * np.reshape(signs, (-1, 1))


def signed(*signs):
    return np.diag(signs)


LEGS = moved([3, 4, 5, 0, 1, 2])
WALKER = block_diag(np.eye(2), LEGS, np.eye(3), LEGS), LEGS
SWIMMER = signed(-1, -1, -1, 1, -1, -1, -1, -1), -np.eye(2)
VECTOR, SPIN = signed(1, -1, 1), signed(-1, 1, -1)  # under y → −y


def ant(vector, legs, ankle_sign):
    """Legs 0 to 3 stand at (+, +), (−, +), (−, −) and (+, −). Their motors are listed from leg 3 on."""
    joints = np.kron(moved(legs), signed(-1, ankle_sign))
    forces = np.kron(block_diag(1, np.kron(moved(legs), np.eye(3))), block_diag(-vector, vector))
    motors = np.kron(moved([3, 0, 1, 2]), np.eye(2))
    return block_diag(np.eye(2), -vector, joints, vector, -vector, joints, forces), motors @ joints @ motors.T


def humanoid():
    limbs = block_diag(moved([4, 5, 6, 7, 0, 1, 2, 3]), moved([3, 4, 5, 0, 1, 2], [-1, -1, 1] * 2))
    joints, bodies = block_diag(signed(-1, 1, -1), limbs), moved([0, 1, 2, 6, 7, 8, 3, 4, 5, 11, 12, 9, 10])
    inertias, twists = (
        np.kron(bodies, signed(1, 1, 1, -1, 1, -1, 1, -1, 1, 1)),
        np.kron(bodies, block_diag(SPIN, VECTOR)),
    )
    obs = block_diag(np.eye(2), SPIN, joints, VECTOR, SPIN, joints, inertias, twists, joints, twists)
    return obs, block_diag(signed(1, -1, -1), limbs)


def reacher_turn():
    """A quarter turn of the table, which adds to the first angle and changes no action."""
    obs = block_diag(moved([2, 1, 0, 3], [-1, 1, 1, 1]), moved([1, 0], [-1, 1]), np.eye(2), moved([1, 0], [-1, 1]))
    return obs, np.eye(2)
