"""Measure the figures in docs/performance.md and docs/results.md. Run nothing else meanwhile.

uv run benchmarks/run.py [SECTION ...]
"""

import argparse
import os
import platform
from importlib import metadata

import accelerator
import bases
import checker
import command
import convolution
import dense
import learning
import library
import scaling
import survival
import throughput

_MODULES = (throughput, command, accelerator, scaling, survival, library, bases, dense, convolution, checker, learning)
SECTIONS = {module.__name__: module.main for module in _MODULES}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    sections = parser.parse_args().sections or list(SECTIONS)
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"unknown sections {sorted(unknown)}")
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, jax {metadata.version('jax')}")
    for name in sections:
        print(f"\n## {name}\n", flush=True)
        SECTIONS[name]()
