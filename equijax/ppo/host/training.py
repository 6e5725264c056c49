"""PPO whose environments step on the host."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np

from equijax.envs.host.environment import MAX_HOST_ENVS, HostEnvironment
from equijax.errors import InputError
from equijax.ppo.config import PPOConfig
from equijax.ppo.evaluation import KEPT_STEPS, is_finite, monitored
from equijax.ppo.host.acting import Actors, Compile, stacked_over_time, with_leading_axis
from equijax.ppo.host.monitoring import MonitoredBatch
from equijax.ppo.policy import Policy
from equijax.ppo.rollout import EnvCarry, Rollout
from equijax.ppo.update import DIAGNOSTICS, Learner, Metrics, PolicyMeasure, TrainState
from equijax.support.names import CUT_EPISODES


@dataclass(frozen=True, eq=False)
class HostPPO:
    """What `make_ppo` gives for Gymnasium and EnvPool. They step outside JAX, so train it with `run_seeds`."""

    env: HostEnvironment
    learner: Learner
    monitors: Mapping[str, PolicyMeasure]

    diagnostic_names = DIAGNOSTICS

    @property
    def config(self) -> PPOConfig:
        return self.learner.config

    def init(self, key: jax.Array) -> TrainState:
        """A fresh network and optimiser for one seed. Its observations are zeros until it has been trained."""
        network_key, _, key = jax.random.split(key, 3)
        envs = self.config.num_envs
        obs = jax.tree.map(lambda x: jnp.zeros((envs, *x.shape), x.dtype), self.env.first_obs)
        position = EnvCarry(obs, (), self.learner.agent.initial_memory((envs,)))
        return self.learner.init(self.env, position, network_key, key, lambda _: self.env.info_names)

    def policy(self, state: TrainState) -> Policy:
        """The policy in one seed's state."""
        return self.learner.policy(state)

    def on_host(self, state: TrainState, seeds: int, rates: Any, compile: Compile) -> "HostLoop":
        """The loop for that many seeds, given the shapes of one seed's state and rates."""
        return HostLoop(self, state, seeds, rates, compile)

    def train(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            "Gymnasium's and EnvPool's environments step outside JAX, so this trainer cannot be jitted or vmapped. "
            "Train it with ej.run_seeds(ppo, seeds)."
        )


class HostLoop:
    """Collects for all seeds at once, and learns and evaluates with compiled functions. States have a row a seed."""

    def __init__(self, ppo: HostPPO, state: TrainState, seeds: int, rates: Any, compile: Compile) -> None:
        config, learner = ppo.config, ppo.learner
        self.env, self._count = ppo.env, seeds
        at_once = min(config.eval_episodes, max(episodes for _, episodes in config.periods))
        if (total := seeds * (config.num_envs + at_once)) > MAX_HOST_ENVS:
            raise InputError(
                f"{seeds:,} seeds need {total:,} environments for training and evaluation, and one process steps at "
                f"most {MAX_HOST_ENVS:,}. Use fewer seeds or --num-envs, or split the seeds over runs with --seed."
            )
        self._steps, shapes = config.rollout_steps, (learner.agent, state.variables, ppo.env)
        self._training = Actors(*shapes, config.num_envs, self._steps, compile)
        self._evaluating = Actors(*shapes, at_once, self._steps, compile)

        def update(state: TrainState, rollout: Rollout, obs: Any, rates: Any) -> tuple[TrainState, Metrics]:
            memory = learner.agent.forget(rollout.done[-1], jax.tree.map(lambda x: x[-1], rollout.next_memory))
            return learner.update(
                state._replace(position=EnvCarry(obs, (), memory)), rollout, state.keys.shuffle, rates
            )

        def keys(state: TrainState, number: jax.Array) -> tuple[jax.Array, jax.Array]:
            return state.keys.rollout, jax.random.fold_in(state.keys.evaluation, number)

        def measure(state: TrainState, obs: Any) -> tuple[Metrics, jax.Array, Metrics]:
            return monitored(ppo.monitors, learner.policy(state), obs), is_finite(state.variables), state.tally.means

        rollout = with_leading_axis(self._training.step_like, self._steps)
        self._update = compile(update, state, rollout, self._training.obs_like, rates)
        self._measure = compile(measure, state, with_leading_axis(self._evaluating.obs_like, KEPT_STEPS))
        self._keys, self._restart = compile(keys, state, np.int32(0)), compile(learner.with_new_episodes, state)

    @contextlib.contextmanager
    def running(self, seeds: np.ndarray, rows: int, updates: int, observer: Any) -> Iterator[None]:
        """Open the environments of these seeds, which have made that many updates. States have `rows` rows."""
        # An environment's seed depends on nothing but its own seed's number, its place and the point of resuming.
        env_seeds = [
            np.random.SeedSequence([seed, updates, role]).generate_state(actors.envs) >> 1
            for role, actors in enumerate((self._training, self._evaluating))
            for seed in seeds.tolist()
        ]
        owners = np.repeat(np.tile(seeds, 2), [len(own) for own in env_seeds])
        with contextlib.closing(
            MonitoredBatch(self.env.open(np.concatenate(env_seeds)), owners, observer.notify)
        ) as batch:
            self._rows, self._is_new, self._stop_signal = rows, True, observer.stop_signal
            self._position = self._training.reset(batch, self._first(self._training.envs, self._training.envs))
            yield

    def advance(self, states: TrainState, updates: int, rates: Any) -> tuple[TrainState, Metrics]:
        if self._is_new:
            states, self._is_new = self._restart(states), False
        for _ in range(updates):
            keys, _ = self._keys(states, np.zeros(self._rows, np.int32))
            steps = list(itertools.islice(self._training.play(self._position, states.variables, keys), self._steps))
            rollout = stacked_over_time(jax.device_get(steps))
            states, diagnostics = self._update(states, rollout, self._position.obs, rates)
        return states, diagnostics

    def evaluate(self, states: TrainState, episodes: int) -> dict[str, np.ndarray]:
        """As `PPO.evaluate`, for exactly that many episodes. The monitors see the last batch of them."""
        actors, first_row = self._evaluating, self._count * self._training.envs
        totals = np.zeros(self._rows)
        for started in range(0, episodes, actors.envs):
            running = self._first(count := min(actors.envs, episodes - started), actors.envs)
            _, keys = self._keys(states, np.full(self._rows, started, np.int32))
            played = actors.play_episodes(
                actors.reset(self._position.batch, running, first_row), states.variables, keys, self._stop_signal
            )
            totals += played.returns.sum(axis=1)
            if played.cut.any():
                break
        seen = jax.tree.map(lambda x: x[:, :, np.arange(actors.envs) % count], played.obs)
        measured, finite, trained = jax.device_get(self._measure(states, seen))
        means = {"eval_return": totals / (started + count), **measured}
        metrics = {name: np.where(finite, mean, np.nan).astype(np.float32) for name, mean in means.items()}
        return metrics | trained | {CUT_EPISODES: played.cut.sum(axis=1)}

    def _first(self, count: int, envs: int) -> np.ndarray:
        """(rows, envs): the first `count` environments of each seed. Rows that only fill the devices have none."""
        return (np.arange(self._rows) < self._count)[:, None] & (np.arange(envs) < count)
