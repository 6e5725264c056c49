"""Gymnasium and EnvPool against Stable-Baselines3, and Playground against Brax, at equal work. Needs all three extras.

The sides take turns, and each figure is a median.
"""

import json
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from common import HERE, header, measure, peer_python, row, summary_of, train_command

ROUNDS = 3
_SHAPE = {"num_envs": 16, "rollout_steps": 128, "epochs": 10, "minibatches": 32, "hidden": [64, 64]}
HOST = [{"env": "Ant-v5", "steps": 20_480, **_SHAPE}]
_BATCHES = {"rollout_steps": 32, "epochs": 4, "minibatches": 4, "hidden": [64, 64], "eval_episodes": 4}
PLAYGROUND = [{"env": "CartpoleBalance", "steps": 589_824, "num_envs": 256, **_BATCHES}]
BRAX_JAX = "0.9.2"
"""Brax's PPO calls a function that JAX 0.10 removed."""


def main() -> None:
    on_host()
    print()
    in_jit()


def sb3_python() -> str:
    versions = [f"{name}=={metadata.version(name)}" for name in ("gymnasium", "mujoco")]
    return peer_python("sb3", ["stable-baselines3", "imageio", *versions], jax=None)


def on_host() -> None:
    python = sb3_python()
    header("task", "side", "steps/s", "against SB3's faster", "of the physics alone")
    for work in HOST:
        sides = {
            "SB3, `DummyVecEnv`": _printed(python, "sb3_side.py", "dummy", json.dumps(work)),
            "SB3, `SubprocVecEnv`": _printed(python, "sb3_side.py", "subprocess", json.dumps(work)),
            "physics alone": _printed(sys.executable, "physics_side.py", work["env"], work["steps"]),
            "`gymnasium/`, 1 seed": _ours("gymnasium", work, 1),
            "`gymnasium/`, 4 seeds": _ours("gymnasium", work, 4),
            "`envpool/`, 1 seed": _ours("envpool", work, 1),
        }
        speeds = {name: figures[-1] for name, figures in _medians(sides).items()}
        best = max(speed for name, speed in speeds.items() if name.startswith("SB3"))
        for name, speed in speeds.items():
            row(work["env"], name, f"{speed:,.0f}", f"{speed / best:.2f}×", f"{speed / speeds['physics alone']:.0%}")


def in_jit() -> None:
    versions = [f"{name}=={metadata.version(name)}" for name in ("playground", "brax", "mujoco", "mujoco-mjx")]
    python, cores = peer_python("brax", versions, jax=BRAX_JAX), os.cpu_count()
    header("task", "side", "compilation, s", "steps/s")
    for work in PLAYGROUND:
        sides = {
            "Brax": _printed(python, "brax_side.py", 1, json.dumps(work)),
            "Brax, a device for each core": _printed(python, "brax_side.py", cores, json.dumps(work)),
            "equijax": _ours("playground", work, 1),
        }
        for name, (seconds, speed) in _medians(sides).items():
            row(work["env"], name, f"{seconds:.1f}", f"{speed:,.0f}")


def _medians(sides: dict[str, Callable[[], list[float]]]) -> dict[str, list[float]]:
    rounds = [{name: side() for name, side in sides.items()} for _ in range(ROUNDS)]
    return {name: [*map(statistics.median, zip(*(own[name] for own in rounds), strict=True))] for name in sides}


def _printed(python: str, script: str, *arguments: object) -> Callable[[], list[float]]:
    command = [python, HERE / script, *map(str, arguments)]
    return lambda: [float(word) for word in measure(command)[2].splitlines()[-1].split()]


def _ours(simulator: str, work: dict, seeds: int) -> Callable[[], list[float]]:
    """The command's own report of its seconds to compile, from a cold cache, and of its steps per second."""
    settings = {"eval_episodes": 1} | work | {"env": f"{simulator}/{work['env']}", "seeds": seeds, "network": "mlp"}
    settings |= {"recompute_advantages": False, "ignore_obs": []}  # as on the peers' side, whatever a preset says
    settings |= {"eval_every": 0, "final_eval_episodes": settings["eval_episodes"]}
    flags = [word for name, value in settings.items() for word in (f"--{name}", *_listed(value))]

    def run() -> list[float]:
        with tempfile.TemporaryDirectory() as folder:
            measure(train_command(out := Path(folder, "run"), *flags), Path(folder, "cache"))
            summary = summary_of(out)
        return [summary["compile_seconds"], summary["env_steps"] / summary["train_seconds"]]

    return run


def _listed(value: object) -> list:
    return value if isinstance(value, list) else [value]
