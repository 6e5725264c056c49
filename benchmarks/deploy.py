"""Whether an exported Walker2d policy earns its return where only onnxruntime and Gymnasium are installed.

uv run benchmarks/deploy.py [--out DIR]

It exports the first seed of the preset's run of robots.py, and trains that run if need be.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from common import HERE, header, peer_python, row
from robots import TASKS, parse_arguments, trained

import equijax as ej
from equijax.analysis.statistics import Estimate, mean_of

EPISODES = 32


def main(out: Path) -> None:
    run, python = trained("Walker2d", "preset", out), peer_python("onnx", ["onnxruntime", "gymnasium[mujoco]"], None)
    policy = ej.load_policy(run)
    with tempfile.TemporaryDirectory() as folder:
        ej.export_weights(graph := Path(folder, "policy.onnx"), policy)
        task, played = TASKS["Walker2d"][0].removeprefix("gymnasium/"), Path(folder, "played.npz")
        subprocess.run([python, HERE / "onnx_side.py", graph, task, str(EPISODES), played], check=True)
        obs, actions, returns = np.load(played).values()
    ours = ej.evaluate(run, TASKS["Walker2d"][1][:1], episodes=EPISODES, greedy=True).iloc[0]
    difference = np.abs(policy.actions(policy(obs).mode()) - actions).max()
    header("return in equijax", "return with onnxruntime", "steps", "largest difference of an action")
    row(f"{Estimate(*ours[:3]):,.0f}", f"{mean_of(returns):,.0f}", f"{len(obs):,}", f"{difference:.1e}")


if __name__ == "__main__":
    main(parse_arguments(__doc__).out)
