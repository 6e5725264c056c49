"""Print every figure in docs/performance.md, with the peer's beside it. Run nothing else meanwhile.

uv run --extra gymnasium --extra envpool --extra playground benchmarks/run.py [SECTION ...]
"""

import argparse
import os
import platform
import subprocess
import sys
from importlib import metadata
from pathlib import Path

SECTIONS = [
    *("throughput", "command", "simulators", "accelerator", "counts", "bfloat16", "scaling", "survival", "library"),
    *("bases", "dense", "convolution", "features", "checker", "verdicts", "discovery", "robot_discovery"),
]
BY_NAME = ["learning", "every_env", "recurrent"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"{', '.join(SECTIONS)} by default; also {', '.join(BY_NAME)}")
    sections = parser.parse_args().sections or SECTIONS
    if unknown := set(sections) - {*SECTIONS, *BY_NAME}:
        parser.error(f"unknown sections {sorted(unknown)}")
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, jax {metadata.version('jax')}")
    for name in sections:
        print(f"\n## {name}\n", flush=True)
        # Each in its own process: a child's peak memory counts that of its parent.
        subprocess.run([sys.executable, "-c", f"import {name}; {name}.main()"], cwd=Path(__file__).parent, check=True)
