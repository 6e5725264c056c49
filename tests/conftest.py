import gc
import os
import socket

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each worker has a core, and idle threads would spin on the others'

import jax
import pytest
from hypothesis import settings

# Tests spend most of their time compiling. The commands that they start inherit this too.
# test_as_users_compile.py, the notebooks and the installed command compile as they do for users.
QUICK = [
    "--xla_backend_optimization_level=0",
    "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters=true",
    "--xla_cpu_parallel_codegen_split_count=1",
    "--xla_cpu_multi_thread_eigen=false",
]
os.environ["XLA_FLAGS"] = " ".join([os.environ.get("XLA_FLAGS", ""), *QUICK])
os.environ |= {"JAX_NUM_CPU_DEVICES": "2", "JAX_DEFAULT_MATMUL_PRECISION": "highest"}
jax.config.update("jax_traceback_in_locations_limit", 0)
gc.set_threshold(200_000, 50, 1_000)
jax.config.update("jax_num_cpu_devices", 2)
jax.config.update("jax_default_matmul_precision", "highest")

# support holds a script, which collecting doctests would run. simulators needs the extras, so .ci/run names it.
collect_ignore = ["support", "simulators"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The files that run whole commands come first, so that the workers finish together."""
    items.sort(key=lambda item: item.path.parent.name not in ("tests", "cli", "symmetry", "runs", "experiments"))


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(tmp_path_factory):
    """One cache for this process and the commands that it starts, away from the user's own."""
    folder = str(tmp_path_factory.mktemp("compiled"))
    os.environ["JAX_COMPILATION_CACHE_DIR"] = folder
    jax.config.update("jax_compilation_cache_dir", folder)


@pytest.fixture(autouse=True)
def cache_only_slow_compilations():
    """Set for each test, because a command that runs in this process asks to cache everything."""
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


@pytest.fixture(autouse=True)
def no_rank_promotion(request):
    """An error in the layers' tests. Above them, distrax and gymnax rely on it."""
    strict = request.path.parent.name in ("algebra", "functional", "linen")
    with jax.numpy_rank_promotion("raise" if strict else "allow"):
        yield


@pytest.fixture
def brief_play(monkeypatch):
    """A tenth of the checker's work, for tests whose verdicts need no rare events."""
    monkeypatch.setattr("equijax.symmetry.play.transitions.MAX_STEPS", 2**13)
    monkeypatch.setattr("equijax.symmetry.play.programs.MAX_ENTRIES", 2**21)
    monkeypatch.setattr("equijax.symmetry.checker.comparison._MAX_DRAWS", 2**14)


@pytest.fixture
def free_port():
    with socket.create_server(("localhost", 0)) as server:
        return server.getsockname()[1]
