"""Print every figure in docs/performance.md, with the peer's beside it. Run nothing else meanwhile.

uv run benchmarks/run.py [SECTION ...]
"""

import argparse
import os
import platform
import subprocess
import sys
from importlib import metadata
from pathlib import Path

TIMINGS = "throughput command accelerator scaling survival library bases dense convolution checker features".split()  # noqa: SIM905
TIMINGS += ["discovery", "counts"]
BY_NAME = ["simulators", "robot_discovery", "learning", "every_env", "verdicts", "recurrent"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"{', '.join(TIMINGS)} by default; also {', '.join(BY_NAME)}")
    sections = parser.parse_args().sections or TIMINGS
    if unknown := set(sections) - {*TIMINGS, *BY_NAME}:
        parser.error(f"unknown sections {sorted(unknown)}")
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, jax {metadata.version('jax')}")
    for name in sections:
        print(f"\n## {name}\n", flush=True)
        # Each in its own process: a child's peak memory counts that of its parent.
        subprocess.run([sys.executable, "-c", f"import {name}; {name}.main()"], cwd=Path(__file__).parent, check=True)
