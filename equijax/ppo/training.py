"""PPO for one seed, inside jit: collect a rollout, learn from it, and evaluate."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from equijax.actions import ActionMap
from equijax.envs.adapters import as_environment
from equijax.envs.contract import require_usable
from equijax.envs.environment import Environment
from equijax.envs.host.environment import HostEnvironment
from equijax.errors import InputError
from equijax.ppo.config import PPOConfig
from equijax.ppo.evaluation import is_finite, monitored, play_episodes
from equijax.ppo.host.training import HostPPO
from equijax.ppo.losses import Batch
from equijax.ppo.network import Agent, Network, actions_of
from equijax.ppo.optimizer import Optimizer
from equijax.ppo.policy import Policy
from equijax.ppo.rollout import Collector
from equijax.ppo.update import DIAGNOSTICS, Learner, Metrics, Overrides, PolicyMeasure, TrainState
from equijax.support.device_axis import DeviceAxis
from equijax.support.names import CUT_EPISODES


@dataclass(frozen=True, eq=False)
class PPO:
    """Pure functions for one seed, to jit and vmap as you like. Get one from `make_ppo`.

    `rates` replaces any of the config's `Hyperparameters` for a call, as in `{"lr": 1e-3}`. It may be traced, so
    changing a learning rate does not recompile.
    """

    collector: Collector
    learner: Learner
    monitors: Mapping[str, PolicyMeasure]

    diagnostic_names = DIAGNOSTICS
    """The keys of the metrics that `step` and `advance` return."""

    @property
    def config(self) -> PPOConfig:
        return self.learner.config

    @property
    def env(self) -> Environment:
        return self.collector.env

    def init(self, key: jax.Array) -> TrainState:
        """A fresh network, optimiser and set of environments."""
        network_key, reset_key, key = jax.random.split(key, 3)
        position = self.collector.reset(reset_key, self.config.num_envs)
        return self.learner.init(
            self.env, position, network_key, key, partial(self.collector.info_names, position=position)
        )

    def step(self, state: TrainState, rates: Overrides = None) -> tuple[TrainState, Metrics]:
        """One rollout and the epochs on it. Returns the new state and the update's diagnostics.

        Under the linear schedule the learning rate is 0 from `config.steps` on.
        """
        keys, steps, devices = state.keys, self.config.rollout_steps, self.learner.devices
        position, rollout = self.collector.unroll(state.variables, state.position, keys.rollout, steps, devices)
        return self.learner.update(state._replace(position=position), rollout, keys.shuffle, rates)

    def advance(self, state: TrainState, updates: Any, rates: Overrides = None) -> tuple[TrainState, Metrics]:
        """That many updates, a number that may be traced. Returns the state and the last one's diagnostics."""
        devices = self.learner.devices
        start = (state._replace(position=devices.own(state.position)), dict.fromkeys(DIAGNOSTICS, jnp.float32(jnp.nan)))
        state, diagnostics = jax.lax.fori_loop(0, updates, lambda _, carry: self.step(carry[0], rates), start)
        return state._replace(position=devices.joined(state.position)), diagnostics

    def evaluate(self, state: TrainState, episodes: Any = None) -> Metrics:
        """`eval_return`, the mean return of whole episodes with sampled actions, and the monitors.

        It also reads out what training has seen since the evaluation before: `train_return`, `train_length`, and the
        mean of each number that the environment reports, under `info/` and its name.

        Episodes run `eval_episodes` at a time, so their number may be traced, and is rounded up to a multiple.
        Their metrics are NaN if the network is not finite. `cut_episodes` counts the episodes that were cut at
        `MAX_EPISODE_STEPS`, and no further ones are started after those.
        """
        size, key = self.config.eval_episodes, state.keys.evaluation
        rounds = -(-(self.config.final_eval_episodes if episodes is None else episodes) // size)

        def unfinished(carry: Any) -> jax.Array:
            number, cut, _ = carry
            return (number < rounds) & (cut == 0)

        def play(carry: Any) -> Any:
            number, _, totals = carry
            played = play_episodes(self.collector, state.variables, jax.random.fold_in(key, number), size)
            measured = monitored(self.monitors, self.policy(state), played.obs) | {"eval_return": played.returns.mean()}
            totals = {name: total + jnp.float32(measured[name]) for name, total in totals.items()}
            return number + 1, played.cut.sum(dtype=jnp.int32), totals

        totals = dict.fromkeys(("eval_return", *self.monitors), jnp.float32(0))
        number, cut, totals = jax.lax.while_loop(unfinished, play, (0, jnp.int32(0), totals))
        finite = is_finite(state.variables)
        means = {name: jnp.where(finite, total / number, jnp.nan) for name, total in totals.items()}
        return {**means, **state.tally.means, CUT_EPISODES: cut}

    def train(self, key: jax.Array, rates: Overrides = None) -> tuple[TrainState, Metrics]:
        """A whole run. Metrics have one entry per evaluation: `step`, the evaluation's and the diagnostics."""

        def period(state: TrainState, plan: Any) -> tuple[TrainState, Metrics]:
            updates, episodes = plan
            state, diagnostics = self.advance(state, updates, rates)
            step = state.updates * self.config.batch_size
            return state, {"step": step, **self.evaluate(state, episodes), **diagnostics}

        return jax.lax.scan(period, self.init(key), np.array(self.config.periods, np.int32))

    def policy(self, state: TrainState) -> Policy:
        """The policy in one seed's state."""
        return self.learner.policy(state)

    @property
    def most_devices(self) -> int:
        """Any divisor of this many devices can share a seed: it divides the environments and each minibatch."""
        config = self.config
        rows = config.num_envs if self.collector.agent.is_recurrent else config.batch_size
        return math.gcd(config.num_envs, rows // config.minibatches)

    @property
    def is_slow(self) -> bool:
        return self.env.is_slow

    def on_devices(self, devices: DeviceAxis) -> "PPO":
        """The trainer whose `advance` divides its work over a mesh axis. It takes and returns the whole state."""
        return dataclasses.replace(self, learner=dataclasses.replace(self.learner, devices=devices))


def make_ppo(
    env: Any,
    env_params: Any,
    network: Network,
    config: PPOConfig | None = None,
    *,
    actions: Any = None,
    augment: Callable[[Batch, jax.Array], Batch] | None = None,
    mirror_loss: PolicyMeasure | None = None,
    monitors: Mapping[str, PolicyMeasure] | None = None,
    optimizer: Optimizer | None = None,
) -> PPO:
    """Build PPO for one seed, as pure functions that you jit and vmap yourself.

    Args:
        env: What `make_env` gives, an environment of gymnax, Gymnasium, EnvPool or Playground, an `Environment`, or
            a function that makes a Gymnasium environment.
        env_params: gymnax's parameters, Playground's domain randomiser, or None for the defaults.
        network: An `ActorCritic`, or any Linen module from a batch of observations to (distribution, value). A
            recurrent one has `initial_memory(batch_shape)`, and maps (obs, memory) to (distribution, value, memory).
        config: PPO's settings.
        actions: From samples to the environment's actions, such as a head's `actions`. By default the
            network's own `actions` if it has them, and otherwise clipping to the bounds.
        augment: Transforms each minibatch, given a key.
        mirror_loss: Added to the loss on each minibatch, times `config.mirror_loss`.
        monitors: Further metrics, measured at each evaluation on observations from its episodes.
        optimizer: In place of Adam. A function of the learning rate, such as `optax.adamw`, keeps the config's `lr`,
            `schedule` and `critic_lr_scale`. An optimiser such as `optax.adamw(3e-4)` replaces those too.

    Returns:
        A `PPO`, with `init`, `step`, `advance`, `evaluate`, `train` and `policy`. The metrics of `train` have the
        shape (evaluations,). Gymnasium and EnvPool step outside JAX, so their trainer is for `run_seeds` alone.

    Example:
        >>> import equijax as ej
        >>> env, params = ej.make_env("CartPole-v1")
        >>> network = ej.ActorCritic(ej.symmetry_of("CartPole-v1"), env.action_space(params))
        >>> ppo = make_ppo(env, params, network, ej.PPOConfig(steps=1024, eval_every=512))
        >>> jax.eval_shape(ppo.train, jax.random.key(0))[1]["eval_return"].shape
        (2,)
    """
    config, environment = config or PPOConfig(), as_environment(env, env_params)
    if not isinstance(config, PPOConfig):
        raise InputError(f"config must be a PPOConfig, got a {type(config).__name__}.")
    agent = Agent(network, actions or actions_of(network, environment.action_space))
    if isinstance(agent.actions, ActionMap):  # with a map of the user's own, the actions may be anything
        require_usable(environment, type(env).__name__)
    config = config.rationed(environment.max_steps) if environment.is_slow else config
    learner = Learner(agent, config, augment, mirror_loss, optimizer)
    if isinstance(environment, HostEnvironment):
        return HostPPO(environment, learner, monitors or {})  # type: ignore[return-value]
    return PPO(Collector(environment, agent), learner, monitors or {})
