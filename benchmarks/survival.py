"""Kill one run twenty times with SIGKILL, resume it each time, and compare it with an uninterrupted one."""

import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

from common import train_command

KILLS = 20
FLAGS = ["--tensorboard", "--seeds", 5, "--steps", 32_768, "--eval-every", 1024, "--checkpoint-seconds"]


def _scalars_in(run: Path) -> list[tuple]:
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

    return sorted(
        (file.parent.name, event.step, value.tag, value.simple_value)
        for file in run.glob("tensorboard/*/*tfevents*")
        for event in LegacyEventFileLoader(str(file)).Load()
        for value in event.summary.value
    )


def main() -> None:
    import jax
    import numpy as np

    import equijax as ej
    from equijax.runs.checkpoints import read
    from equijax.runs.layout import numbered

    chance, during_saves, stages = random.Random(0), 0, set()
    with tempfile.TemporaryDirectory() as root:
        whole, killed = Path(root, "whole"), Path(root, "killed")
        options = {"env": os.environ | {"JAX_COMPILATION_CACHE_DIR": f"{root}/cache"}, "stdout": subprocess.DEVNULL}
        subprocess.run(train_command(whole, *FLAGS, 1000), check=True, **options)
        command, saves = train_command(killed, *FLAGS, 0.01, "--resume", killed), killed / "checkpoint"
        for number in range(KILLS):
            with subprocess.Popen(command, **options) as process:
                # One kill in four falls in the start-up. The others wait for training to be under way.
                before = numbered(saves)[-1:]
                while number % 4 and numbered(saves)[-1:] == before and process.poll() is None:
                    time.sleep(0.005)
                time.sleep(chance.uniform(0, 0.5 if number % 4 else 4))
                if process.poll() is not None:
                    raise RuntimeError(f"The run ended with status {process.returncode} before kill {number + 1}.")
                process.kill()
            during_saves += number % 4 > 0 and any(saves.glob("*-tmp"))
            stages.add(tuple(numbered(saves)[-1:]))
        subprocess.run(command, check=True, **options)
        trees = [read(numbered(folder / "checkpoint")[-1]) for folder in (whole, killed)]
        same_states, same_best = (
            all(jax.tree.leaves(jax.tree.map(np.array_equal, *(own[part] for own in trees))))
            for part in ("states", "best")
        )
        same_events = (
            _scalars_in(killed) == _scalars_in(whole)
            and len(_scalars_in(whole)) == ej.load_metrics(whole).iloc[:, 3:-1].count(axis=0).sum()
        )
        same_metrics = (whole / "metrics.csv").read_bytes() == (killed / "metrics.csv").read_bytes()
    print(f"{KILLS} kills at {len(stages)} different checkpoints, {during_saves} of them during a save.")
    print(f"Bit for bit the same: metrics.csv {same_metrics}; parameters and all other state {same_states};")
    print(f"the best policies {same_best}; TensorBoard's values, each once, {same_events}.")


if __name__ == "__main__":
    main()
