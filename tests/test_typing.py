"""What editors, `help` and mypy tell a user about the package."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import equijax as ej

PROGRAM = """
import jax
import numpy as np
from flax import nnx

import equijax as ej
from equijax import Rep

r: Rep = 2 * ej.regular(ej.cyclic(2))
rngs, key, x = nnx.Rngs(0), jax.random.key(0), np.ones(4)

y: jax.Array = ej.nnx.Dense(r, r, use_bias=False, init="xavier", rngs=rngs)(x)
linen = ej.linen.Dense(r, r, False, init="xavier", dtype=np.float32, name="first")
linen.apply(linen.init(key, x), x)
image: ej.ImageRep = ej.linen.Conv(r, r, r, [3, 3], padding=[(1, 1), (1, 1)], init="he").image_out((4, 4))
ej.linen.MLP(r, r, [4, r], jax.nn.relu, kernel_init=jax.nn.initializers.lecun_normal())
nnx.RNN(ej.nnx.GRUCell(r, r, rngs=rngs))
pure = ej.functional.Dense(r, ej.nnx.Flatten(image).rep_out, precision="highest")
ej.testing.assert_equivariant(lambda x: pure.forward(pure.init_params(key), x), r, r)

ej.nnx.Dense(r, r, use_bais=False, rngs=rngs)  # call-arg
ej.linen.Dense(r, r, use_bais=False)  # call-arg
ej.functional.Dense(r, r, use_bais=False)  # call-arg
ej.linen.GlobalPool(r, init="he")  # call-arg
ej.linen.Dense(r, r, init="hee")  # arg-type
ej.nnx.Dense(4, r, rngs=rngs)  # arg-type
ej.nonexistent()  # attr-defined
ej.nnx.Nonexistent()  # attr-defined
"""

# Reading these libraries takes long, and no type in the program comes from them.
CONFIG = """
[mypy]
[mypy-matplotlib.*,orbax.*,PIL.*,rich.*,jax.experimental.*,jax._src.pallas.*,jaxlib.mlir.*,IPython.*,pytest.*]
follow_imports = skip
follow_imports_for_stubs = true
[mypy-numpy.*,scipy.*,pandas.*,gymnasium.*,gymnax.*,optax.*,distrax.*,chex.*,mujoco.*,onnx.*,treescope.*,etils.*]
follow_imports = skip
follow_imports_for_stubs = true
"""


def test_mypy_rejects_a_users_mistakes_and_nothing_else(tmp_path):
    """mypy treats a package on PYTHONPATH as installed, so it needs py.typed and reads the stub."""
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "mypy.ini").write_text(CONFIG)
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--cache-dir", os.devnull, "program.py"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(ej.__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    lines = enumerate(PROGRAM.splitlines(), start=1)
    expected = [(f"program.py:{number}", line.split("# ")[1]) for number, line in lines if "# " in line]
    assert re.findall(r"^(\S+): error: .*\[(.*)\]$", done.stdout, re.MULTILINE) == expected, done.stdout + done.stderr


def test_importing_the_package_loads_no_large_library():
    program = "import sys, equijax; assert not {'numpy', 'jax'} & set(sys.modules); equijax.Rep; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "numpy" in loaded and "jax" not in loaded


@pytest.mark.parametrize("interface", ["linen", "nnx"])
@pytest.mark.parametrize("name", ej.functional.__all__)
def test_a_module_has_the_arguments_of_its_functional_layer(interface, name):
    pure = inspect.signature(getattr(ej.functional, name)).parameters
    module = inspect.signature(getattr(getattr(ej, interface), name)).parameters
    assert {option: module[option] for option in pure} == pure
    positional = [option for option in pure if pure[option].kind is inspect.Parameter.POSITIONAL_OR_KEYWORD]
    assert list(module)[: len(positional)] == positional
    assert ("init" in module) == ("kernel_init" in pure)
    assert set(module) - set(pure) <= {"init", "rngs", "parent", "name", "deterministic", "rng_collection"}


def test_an_nnx_instance_has_the_signature_of_its_call():
    assert list(inspect.signature(ej.nnx.GlobalPool(ej.trivial(ej.cyclic(2)))).parameters) == ["x"]
