"""rejax's side of a comparison. Runs in the peer's environment.

rejax_side.py tuned SEEDS    its tuned CartPole run, from start to end
rejax_side.py whole JSON     one run and its last evaluation, from start to end
rejax_side.py vmap JSON      compile, then time one run for each line of input
rejax_side.py sharded JSON   the same with one device per core, which rejax does not do by itself
"""

import json
import os
import sys
import time

import jax

mode, argument = sys.argv[1:]
if mode == "sharded":
    jax.config.update("jax_num_cpu_devices", os.cpu_count())

import rejax  # noqa: E402  (the import starts the backend)


def tuned(seeds: int) -> None:
    ppo = rejax.PPO.create(
        env="CartPole-v1",
        agent_kwargs={"activation": "tanh"},
        num_envs=5,
        num_steps=100,
        num_epochs=5,
        num_minibatches=5,
        learning_rate=7.5e-4,
        max_grad_norm=0.5,
        total_timesteps=100_000,
        eval_freq=100_000,  # once, at the end; its own config evaluates 100 times
        skip_initial_evaluation=True,
    )
    keys = jax.random.split(jax.random.PRNGKey(0), seeds)
    _, (_, returns) = jax.jit(jax.vmap(ppo.train))(keys) if seeds > 1 else jax.jit(ppo.train)(keys[0])
    print(float((returns.mean(axis=-1)[..., -1] >= 475).mean()))


def at_equal_work(work: dict) -> rejax.PPO:
    return rejax.PPO.create(
        env=work["env"],
        agent_kwargs={"activation": "tanh", "hidden_layer_sizes": work["units"]},
        num_envs=work["num_envs"],
        num_steps=work["rollout_steps"],
        num_epochs=work["epochs"],
        num_minibatches=work["minibatches"],
        max_grad_norm=0.5,
        total_timesteps=work["steps"],
        eval_freq=work["steps"],
        skip_initial_evaluation=True,
    )


def whole(work: dict) -> None:
    def evaluate(ppo, state, key):
        return rejax.evaluate.evaluate(ppo.make_act(state), key, ppo.env, ppo.env_params, work["episodes"], 500)

    ppo = at_equal_work(work).replace(eval_callback=evaluate)
    jax.block_until_ready(jax.jit(jax.vmap(ppo.train))(jax.random.split(jax.random.PRNGKey(0), work["seeds"])))


def serve(work: dict) -> None:
    ppo = at_equal_work(work).replace(eval_callback=lambda *_: ())
    train = jax.vmap(lambda key: jax.tree.leaves(ppo.train(key)[0]))
    if mode == "sharded":
        devices = jax.devices()[: max(n for n in range(1, jax.device_count() + 1) if work["seeds"] % n == 0)]
        mesh, spec = jax.sharding.Mesh(devices, "seeds"), jax.P("seeds")
        train = jax.shard_map(train, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False)
    keys = jax.random.split(jax.random.PRNGKey(0), work["seeds"])
    compiled = jax.jit(train).lower(keys).compile()
    for _ in sys.stdin:
        started = time.perf_counter()
        jax.block_until_ready(compiled(keys))
        print(time.perf_counter() - started, flush=True)


if __name__ == "__main__":
    {"tuned": tuned, "whole": whole}.get(mode, serve)(json.loads(argument))
