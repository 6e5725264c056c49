import csv
import json

import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import equijax as ej
from equijax.experiments.config import resolve
from equijax.experiments.setup import set_up
from equijax.runner import programs
from equijax.runner.loop import Run
from equijax.runner.sharding import SeedSharding
from examples import quick_config
from probes import Probe, ProbeState, Timeless


@pytest.mark.parametrize(("seeds", "max_group"), [(1, None), (5, None), (5, 2), (37, None), (37, 99)])
def test_a_sharding_returns_each_seed_once_in_order(seeds, max_group):
    sharding = SeedSharding(seeds, max_group=max_group)
    scale = sharding.jit(lambda seed, factor: {"scaled": seed * factor})
    gathered = sharding.gather([scale(chunk, (3,)) for chunk in sharding.scatter(np.arange(seeds))])
    assert gathered["scaled"].tolist() == list(range(0, 3 * seeds, 3))


def test_a_seed_depends_on_its_number_and_its_rates_alone():
    ppo = set_up(resolve(steps=384, eval_every=256, hidden=(4,))).ppo
    result = ej.run_seeds(ppo, [10, 11, 14, 13, 14], {"lr": [0.003, 0.003, 0.001, 0.003, 0.01]}, chunk_seeds=2)
    state, metrics = jax.jit(ppo.train)(jax.random.key(14), {"lr": np.float32(0.01)})
    for name, values in result.metrics.items():
        np.testing.assert_allclose(values[4], metrics[name], rtol=0.02, atol=1e-3, err_msg=name)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a[4], b, atol=1e-3), result.states.params, state.params)
    assert len(set(result.final_returns)) == 5


def test_the_accelerator_path_takes_all_seeds_at_once_or_as_many_as_fit(monkeypatch):
    """On one CPU device, which stands in for a GPU of a given memory."""
    env = Probe(lambda state, action: 1.0 * action)
    network = ej.ActorCritic(None, env.action_space(None), kind="mlp", hidden=(16,))
    ppo, seeds = ej.make_ppo(env, None, network, quick_config(steps=256, epochs=1)), np.arange(24)
    monkeypatch.setattr(SeedSharding, "on_cpu", False)

    def run(memory):
        monkeypatch.setattr(programs, "_device_bytes", lambda *_: memory)
        compiled = programs.Programs(ppo, SeedSharding(len(seeds), jax.devices()[:1]))
        assert "callback" not in compiled.advance.as_text()
        return compiled, Run(compiled, seeds, {})

    (roomy, whole), scratch = (first := run(2**40)), first[0].advance.memory_analysis().temp_size_in_bytes
    tight, chunked = run(scratch / 2)
    assert (roomy.sharding.chunks, roomy.sharding.group) == (1, 24) and tight.sharding.chunks > 1
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), whole.finish().states, chunked.finish().states
    )
    assert isinstance(whole.chunks[0].state.key, jax.Array) and isinstance(chunked.chunks[0].state.key, np.ndarray)


def test_a_program_with_many_constants_compiles_for_two_devices():
    """With the constants as arguments of shard_map, this one crashed XLA."""
    experiment = set_up(resolve(env="SpaceInvaders-MinAtar", network="mlp", hidden=()))
    sharding = experiment.sharding(2)
    chunk = sharding.jit(lambda seed: experiment.ppo.init(jax.random.key(seed)))(sharding.scatter(np.arange(2))[0], ())
    assert (np.array(sharding.jit(experiment.ppo.evaluate)(chunk, (16,))["eval_return"]) > 0).all()


def test_a_non_finite_seed_is_reported_and_spares_the_others(tmp_path, capsys):
    class Unlucky(Probe):
        """One start in 200 pays NaN, so some of the seeds meet one."""

        def reset_env(self, key, params):
            obs, state = super().reset_env(key, params)
            return obs, state.replace(side=jnp.where(jax.random.uniform(key) < 0.005, jnp.nan, 1.0))

    gymnax.register("Unlucky", lambda: Unlucky(lambda state, action: state.side))
    sizes = {"steps": 64, "num_envs": 4, "rollout_steps": 16, "final_eval_episodes": 16}
    ej.train(tmp_path, env="Unlucky", network="mlp", hidden=(), seeds=12, **sizes)
    summary = json.loads((tmp_path / "summary.json").read_text())
    failed = summary["failed_seeds"]
    assert 0 < len(failed) < 12
    assert summary["final_returns"] == [None if seed in failed else 1 for seed in range(12)]
    assert f"{len(failed)} of 12 seeds turned non-finite" in capsys.readouterr().out
    rows = csv.DictReader((tmp_path / "metrics.csv").read_text().splitlines())
    assert [int(row["seed"]) for row in rows if row["eval_return"] == "nan"] == failed
    with pytest.raises(ej.InputError, match="non-finite"):
        ej.load_policy(tmp_path, failed[0])


def test_a_run_beyond_the_memory_is_refused_and_leaves_nothing(tmp_path):
    with pytest.raises(ej.InputError, match="GiB of memory"):
        ej.train(tmp_path / "run", network="mlp", hidden=(2048, 2048), seeds=1_000_000)
    assert not list(tmp_path.iterdir())


def test_a_state_with_a_typed_key_and_an_empty_array_is_saved(tmp_path):
    class Cluttered(Probe):
        def reset_env(self, key, params):
            return jnp.zeros(2), ProbeState(time=0, side=(jax.random.key(0), jnp.zeros((0, 2))))

        def get_obs(self, state):
            return jnp.zeros(2)

    gymnax.register("Cluttered", lambda: Cluttered(lambda state, action: 1.0))
    first = ej.train(tmp_path, env="Cluttered", network="mlp", hidden=(), seeds=2, steps=1)
    jax.tree.map(np.testing.assert_array_equal, ej.resume(tmp_path).states, first.states)
    assert ej.load_policy(tmp_path, 1).value(jnp.zeros(2)) > 0


def test_a_run_of_endless_episodes_finishes_and_says_so(tmp_path, capsys):
    gymnax.register("Timeless", Timeless)
    result = ej.train(tmp_path, env="Timeless", network="mlp", hidden=(), seeds=1, steps=1)
    assert result.final_returns.tolist() == [100_000] and "cut_episodes" not in result.metrics
    assert "adds 1 to state.time" in capsys.readouterr().out
