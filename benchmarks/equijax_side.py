"""Our side of the throughput comparison: compile, then time one run for each line of input.

equijax_side.py runner NETWORK [DTYPE] JSON   what `equijax train` runs; prints its train_seconds
equijax_side.py vmap NETWORK [DTYPE] JSON     a user's own jit(vmap(ppo.train))
"""

import json
import sys
import time

import jax
import numpy as np

from equijax.experiments.config import resolve
from equijax.experiments.setup import set_up
from equijax.runner.loop import Run
from equijax.runner.programs import Programs
from equijax.runner.sharding import SeedSharding, use_all_cores

mode, network, *dtype, work = sys.argv[1:]
work = json.loads(work) | {"dtype": dtype[0] if dtype else "float32"}
if mode == "runner":
    use_all_cores()
# Both tasks have a group of order 2, so half as many channels make an equally wide layer.
hidden = [units // (1 if network == "mlp" else 2) for units in work.pop("units")]
work["recompute_advantages"] = False  # a preset may, and rejax cannot
config = resolve(network=network, hidden=hidden, activation="tanh", trunk="separate", eval_every=0, lr=3e-4, **work)
ppo = set_up(config).ppo

if mode == "runner":
    programs = Programs(ppo, SeedSharding(config.seeds, max_group=config.chunk_seeds))
    for _ in sys.stdin:
        print(Run(programs, np.arange(config.seeds), {}).finish().train_seconds[-1], flush=True)
else:
    keys = jax.random.split(jax.random.key(0), config.seeds)
    # Returning only the state leaves out the evaluation, which rejax's side leaves out too.
    compiled = jax.jit(jax.vmap(lambda key: ppo.train(key)[0])).lower(keys).compile()
    for _ in sys.stdin:
        started = time.perf_counter()
        jax.block_until_ready(compiled(keys))
        print(time.perf_counter() - started, flush=True)
