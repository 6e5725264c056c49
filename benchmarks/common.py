"""What the benchmarks share: the peer's environment, our command, and table rows."""

import json
import os
import subprocess
import sys
from functools import cache
from importlib import metadata
from pathlib import Path

HERE = Path(__file__).parent


@cache
def rejax_python() -> str:
    return peer_python("rejax", ["rejax==0.1.3", "gymnax==0.0.9"])


def peer_python(name: str, requirements: list[str]) -> str:
    """An interpreter with a peer, whose dependencies may clash with ours. It has our Python and our JAX."""
    jax = metadata.version("jax")
    environment = HERE / ".peers" / f"{name}-jax{jax}"
    python = environment / ("Scripts" if os.name == "nt" else "bin") / "python"
    plugins = {distribution.name.replace("_", "-") for distribution in metadata.distributions()}
    extra = "[cuda13]" if "jax-cuda13-plugin" in plugins else "[tpu]" if "libtpu" in plugins else ""
    subprocess.run(["uv", "venv", "-q", "--allow-existing", "--python", sys.executable, environment], check=True)
    packages = [*requirements, f"jax{extra}=={jax}"]
    subprocess.run(["uv", "pip", "install", "-q", "--compile-bytecode", "--python", python, *packages], check=True)
    return str(python)


def train_command(out: Path, *flags: object) -> list[str]:
    return [sys.executable, "-m", "equijax", "train", "--out", str(out), *map(str, flags)]


def summary_of(folder: Path) -> dict:
    return json.loads((folder / "summary.json").read_text())


def header(*names: str) -> None:
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
