"""What one update would do on an H100, counted in the program that XLA compiles for it. No GPU is needed.

These are counts, not timings. The first run installs JAX's CUDA plugin, about 5 GB, into two environments.
"""

import json

from common import HERE, header, measure, peer_python, rejax_python, row

EQUAL_WORK = {"env": "CartPole-v1", "seeds": 2048, "steps": 16_384}
EQUAL_WORK |= {"num_envs": 4, "rollout_steps": 128, "epochs": 4, "minibatches": 4}
WIDTHS = {"mlp": [64, 64], "equivariant": [32, 32]}
OTHERS = {
    "`relaxed`": {"network": "relaxed"},
    "`averaged`": {"network": "averaged"},
    "`nullspace`": {"network": "nullspace"},
    "`random`": {"network": "random"},
    "`equivariant` with a GRU": {"memory": 8},
    "`equivariant` on images": {"env": "PredatorPrey-v0"},
    "`cnn`": {"env": "PredatorPrey-v0", "network": "cnn"},
    "Playground's CartpoleBalance": {"env": "playground/CartpoleBalance", "network": "mlp"},
    "one seed on eight cards": {"seeds": 1, "devices_per_seed": 8, "num_envs": 1024},
}
"""With their presets and 64 seeds, unless they say otherwise."""


def counted(python: str, side: str, settings: dict) -> dict:
    return json.loads(measure([python, HERE / "counts_side.py", side, json.dumps(settings)])[2].splitlines()[-1])


def main() -> None:
    ours = peer_python("equijax", ["--editable", f"{HERE.parent}[playground]"], plugin="cuda13")
    theirs = counted(rejax_python(plugin="cuda13"), "rejax", EQUAL_WORK | {"units": WIDTHS["mlp"]})
    header("one update of 2,048 seeds", "kernel launches", "GB written", "loops of unknown length", "conditionals")
    row("rejax", f"{theirs['launches']:,}", f"{theirs['bytes'] / 1e9:.1f}", theirs["unbounded"], theirs["conditionals"])
    for dtype in ("float32", "bfloat16"):
        for network, hidden in WIDTHS.items():
            own = counted(ours, "equijax", EQUAL_WORK | {"network": network, "hidden": hidden, "dtype": dtype})
            launches = f"{own['launches']:,} ({own['launches'] / theirs['launches']:.2f}×)"
            written = f"{own['bytes'] / 1e9:.1f} ({own['bytes'] / theirs['bytes']:.2f}×)"
            row(f"`{network}`, {dtype}", launches, written, own["unbounded"], own["conditionals"])
    print()
    header("one update of", "kernel launches", "loops of unknown length", "conditionals")
    for name, settings in OTHERS.items():
        own = counted(ours, "equijax", {"seeds": 64} | settings)
        row(name, f"{own['launches']:,}", own["unbounded"], own["conditionals"])
