import numpy as np

from equijax.runner.best import improved


def test_each_seed_keeps_its_highest_finite_evaluation_and_the_later_of_equal_ones():
    returns = np.float32([[1, 3, 2], [5, 5, 4], [np.nan, -9, np.nan], [np.nan] * 3])
    best = None
    for step in range(3):
        best = improved(best, {"weights": np.full((4, 2), 10 * step)}, step, returns[:, step])
    assert best.steps.tolist() == [1, 1, 1, 0] and best.selected_returns.tolist() == [3, 5, -9, -np.inf]
    assert best.learned["weights"][:, 0].tolist() == [10, 10, 10, 0]
