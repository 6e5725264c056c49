"""EMLP's side of bases.py. Runs in the peer's environment, and solves for one pair of channels of each layer.

emlp_side.py FOLDER SECONDS    reads generators.npz, writes bases.npz and prints its seconds, or why not
"""

import os
import sys
import threading
import time
from pathlib import Path

os.environ["TQDM_DISABLE"] = "1"  # the progress bar of its iterative solver crashes on a float32

import numpy as np
from emlp.groups import Group
from emlp.reps import V
from emlp.reps.representation import ConvergenceError


class Generated(Group):
    def __init__(self, generators: np.ndarray, name: int) -> None:
        self.discrete_generators = generators
        super().__init__(name)


def basis(number: int, on_input: np.ndarray, on_output: np.ndarray) -> np.ndarray:
    """(weights, rank). All these matrices are orthogonal."""
    if np.array_equal(on_input, on_output):
        group = Generated(on_input, number)
        solved = (V(group) >> V(group)).equivariant_basis()
    else:
        solved = V(Generated(np.array(list(map(np.kron, on_output, on_input))), number)).equivariant_basis()
    return np.array(solved @ np.eye(solved.shape[1]))


def run_out() -> None:
    print(f"over {sys.argv[2]} s", flush=True)
    os._exit(0)


folder, generators = Path(sys.argv[1]), list(np.load(Path(sys.argv[1], "generators.npz")).values())
limit = threading.Timer(float(sys.argv[2]), run_out)
limit.daemon = True  # so that a crash is not taken for running out of time
limit.start()
started = time.perf_counter()
try:
    bases = list(map(basis, range(len(generators)), generators[::2], generators[1::2]))
except (AssertionError, ConvergenceError):  # how its iterative solver gives up
    print("does not converge")
    sys.exit()
print(time.perf_counter() - started)
limit.cancel()
np.savez(folder / "bases", *bases)
