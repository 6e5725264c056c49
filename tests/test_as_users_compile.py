"""Training under the compiler settings that users get. The other tests use quicker ones, from conftest.py."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Of four CartPole seeds, which two devices vmap in pairs."""
    folder = tmp_path_factory.mktemp("as_users")
    ours = ("XLA_FLAGS", "JAX_DEFAULT_MATMUL_PRECISION")
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"  # as the command has it
    script = Path(__file__).parent / "support/as_users_compile.py"
    subprocess.run([sys.executable, script], cwd=folder, env=environment, timeout=600, check=True)
    return pickle.loads((folder / "results.pickle").read_bytes())


def test_every_seed_learns(results):
    """Random play scores about 22."""
    assert results["whole"].final_returns.min() > 200


def test_a_vmapped_seed_agrees_with_a_lone_one(results):
    """After a few updates, since training amplifies differences in rounding."""
    vmapped = results["stopped"]["variables"]["params"]
    jax.tree.map(lambda rows, alone: np.testing.assert_allclose(rows[3], alone, atol=1e-3), vmapped, results["alone"])


def test_a_resumed_run_is_the_uninterrupted_one_bit_for_bit(results):
    whole, resumed = results["whole"], results["resumed"]
    assert 0 < results["stopped"]["updates"][0] < whole.updates
    jax.tree.map(np.testing.assert_array_equal, (resumed.states, resumed.metrics), (whole.states, whole.metrics))
