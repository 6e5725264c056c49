"""What the benchmarks share: the peer's environment, our command, and table rows."""

import json
import os
import subprocess
import sys
import time
from functools import cache
from importlib import metadata
from pathlib import Path

HERE = Path(__file__).parent


@cache
def rejax_python(plugin: str = "") -> str:
    return peer_python("rejax", ["rejax==0.1.3", "gymnax==0.0.9"], plugin=plugin)


def peer_python(name: str, requirements: list[str], jax: str | None = metadata.version("jax"), plugin: str = "") -> str:
    """An interpreter with a peer, whose dependencies may clash with ours. It has our Python, and by default our JAX."""
    environment = HERE / ".peers" / (f"{name}-jax{jax}{plugin}" if jax else name)
    python = environment / ("Scripts" if os.name == "nt" else "bin") / "python"
    installed = {distribution.name.replace("_", "-") for distribution in metadata.distributions()}
    plugin = plugin or ("cuda13" if "jax-cuda13-plugin" in installed else "tpu" if "libtpu" in installed else "")
    extra = f"[{plugin}]" if plugin else ""
    subprocess.run(["uv", "venv", "-q", "--allow-existing", "--python", sys.executable, environment], check=True)
    packages = [*requirements, f"jax{extra}=={jax}"] if jax else requirements
    subprocess.run(["uv", "pip", "install", "-q", "--compile-bytecode", "--python", python, *packages], check=True)
    return str(python)


def train_command(out: Path, *flags: object, command: str = "train") -> list[str]:
    return [sys.executable, "-m", "equijax", command, "--out", str(out), *map(str, flags)]


def finish(out: Path, *flags: object, command: str = "train") -> None:
    """Start a run or a sweep, or continue the one in that folder. Its progress goes to stderr."""
    out = out.resolve()
    subprocess.run(train_command(out, "--resume", out, *flags, command=command), check=True, cwd=HERE, stdout=2)


def measure(command: list, cache: Path | None = None, expected_status: int = 0) -> tuple[float, float, str]:
    """Seconds, peak memory in GiB, and output."""
    environment = {**os.environ, "PYTHONWARNINGS": "ignore", "JAX_COMPILATION_CACHE_DIR": str(cache or "")}
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != expected_status:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - started, usage.ru_maxrss / 2**20, output


def summary_of(folder: Path) -> dict:
    return json.loads((folder / "summary.json").read_text())


def header(*names: str) -> None:
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
