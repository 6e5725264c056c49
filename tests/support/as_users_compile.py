"""Trains three ways in the current directory, for test_as_users_compile.py."""

import pickle
import signal
from pathlib import Path
from unittest import mock

import jax

import equijax as ej
from commands import compiled_once
from equijax.experiments.config import resolve
from equijax.experiments.setup import set_up
from equijax.runs import checkpoints, layout

SETTINGS = {"seeds": 4, "steps": 4096, "eval_every": 2048}


def save_and_terminate(*arguments, save=checkpoints.save):
    save(*arguments)
    signal.raise_signal(signal.SIGTERM)


with compiled_once():  # the resumed run, below, makes programs of its own
    results = {"whole": ej.train("whole", **SETTINGS)}
    try:
        with mock.patch.object(checkpoints, "save", save_and_terminate):
            ej.train("stopped", checkpoint_seconds=0, **SETTINGS)
    except KeyboardInterrupt:
        results["stopped"] = checkpoints.read(layout.numbered(Path("stopped/checkpoint"))[-1])["states"]
results["resumed"] = ej.resume("stopped", checkpoint_seconds=60)

ppo, updates = set_up(resolve(**SETTINGS)).ppo, int(results["stopped"]["updates"][0])
alone = jax.jit(lambda key: ppo.advance(ppo.init(key), updates)[0].params)(jax.random.key(3))
Path("results.pickle").write_bytes(pickle.dumps(results | {"alone": jax.device_get(alone)}))
