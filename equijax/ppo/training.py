"""The training loop for one seed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from equijax.errors import InputError
from equijax.flax_collections import STATISTICS
from equijax.ppo.advantages import ReturnScale, explained_variance, generalized_advantages
from equijax.ppo.config import PPOConfig, Rates
from equijax.ppo.evaluation import episode_returns
from equijax.ppo.learning import initial_optimizer_state, learn
from equijax.ppo.losses import Batch, Terms, ppo_loss
from equijax.ppo.policy import Policy
from equijax.ppo.rollout import Position, Simulator, Transition

Metrics = dict[str, jax.Array]
RateOverrides = Mapping[str, Any] | Rates | None

DIAGNOSTICS = (*Terms._fields, "explained_variance")


class TrainState(NamedTuple):
    """All that one seed's training depends on."""

    variables: Any
    """The network's Flax collections."""
    optimizer_state: Any
    position: Position
    return_scale: ReturnScale
    key: jax.Array
    """Never changes: each update and evaluation derives its own key from it."""
    updates: jax.Array

    @property
    def params(self) -> Any:
        return self.variables["params"]


@dataclass(frozen=True, eq=False)
class PPO:
    """Pure functions for one seed, to jit and vmap as you like. Get one from `make_ppo`.

    `rates` replaces any of the config's `Rates` for a call, as in `{"lr": 1e-3}`. It may be traced.
    """

    simulator: Simulator
    config: PPOConfig

    def init(self, key: jax.Array) -> TrainState:
        """A fresh network, optimiser and set of environments."""
        network_key, reset_key, key = jax.random.split(key, 3)
        position = self.simulator.reset(reset_key, self.config.num_envs)
        (distribution, value), variables = self.simulator.network.init_with_output(network_key, position.obs)
        # Wrong shapes would broadcast in the loss without a word.
        if not value.shape == tuple(distribution.batch_shape) == (self.config.num_envs,):
            raise InputError(
                f"For observations of shape {position.obs.shape}, the network gave a value of shape {value.shape} and "
                f"a distribution with batch shape {distribution.batch_shape}; both must be ({self.config.num_envs},). "
                "Squeeze the value, wrap per-axis distributions in distrax.Independent, or set ActorCritic's obs_ndim."
            )
        optimizer_state = initial_optimizer_state(variables["params"], self.config)
        return_scale = ReturnScale.initial(self.config.num_envs)
        return TrainState(variables, optimizer_state, position, return_scale, key, jnp.int32(0))

    def step(self, state: TrainState, rates: RateOverrides = None) -> tuple[TrainState, Metrics]:
        """One rollout and the epochs on it. Returns the new state and the `DIAGNOSTICS`."""
        config, network, variables = self.config, self.simulator.network, state.variables
        rates = config.rates(rates)
        rollout_key, shuffle_key, _ = _keys(state)
        position, steps = self.simulator.unroll(variables, state.position, rollout_key, config.rollout_steps)

        return_scale = state.return_scale
        if config.normalize_rewards:
            return_scale = return_scale.update(steps.reward, steps.done, rates.gamma)
        values, next_values = self._values(variables, steps)
        advantages = generalized_advantages(
            steps.reward / return_scale.scale,
            values,
            next_values,
            steps.terminated,
            steps.truncated,
            rates.gamma,
            rates.gae_lambda,
        )
        targets = values + advantages
        if config.normalize_advantages and config.batch_size > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        batch = Batch(*map(_merge_time_and_envs, (steps.obs, steps.sample, steps.log_prob, advantages, targets)))

        def loss(params: Any, minibatch: Batch) -> tuple[jax.Array, Terms]:
            distribution, value = network.apply({**variables, "params": params}, minibatch.obs)
            return ppo_loss(distribution, value, minibatch, rates)

        params, optimizer_state, terms = learn(
            loss, state.params, state.optimizer_state, batch, shuffle_key, config, rates
        )
        # Statistics move only now, so that the first probability ratio is exactly 1.
        statistics = network.apply(variables, batch.obs, mutable=[STATISTICS])[1] if STATISTICS in variables else {}
        variables = {**variables, **statistics, "params": params}
        state = TrainState(variables, optimizer_state, position, return_scale, state.key, state.updates + 1)
        return state, {**terms._asdict(), "explained_variance": explained_variance(values, targets)}

    def advance(self, state: TrainState, updates: Any, rates: RateOverrides = None) -> tuple[TrainState, Metrics]:
        """That many steps, a number that may be traced. Returns the last one's diagnostics."""
        start = (state, dict.fromkeys(DIAGNOSTICS, jnp.zeros(())))
        return jax.lax.fori_loop(0, updates, lambda _, carry: self.step(carry[0], rates), start)

    def evaluate(self, state: TrainState, episodes: Any = None) -> Metrics:
        """`eval_return`, the mean return of whole episodes with sampled actions; NaN if the network is not finite.

        Episodes run `eval_episodes` at a time, so their number may be traced, and is rounded up to a multiple.
        """
        size, key = self.config.eval_episodes, _keys(state)[2]
        rounds = -(-(self.config.final_eval_episodes if episodes is None else episodes) // size)

        def play(number: jax.Array, total: jax.Array) -> jax.Array:
            return (
                total + episode_returns(self.simulator, state.variables, jax.random.fold_in(key, number), size).mean()
            )

        mean = jax.lax.fori_loop(0, rounds, play, jnp.float32(0)) / rounds
        finite = jnp.isfinite(jnp.concatenate([leaf.ravel() for leaf in jax.tree.leaves(state.variables)])).all()
        return {"eval_return": jnp.where(finite, mean, jnp.nan)}

    def train(self, key: jax.Array, rates: RateOverrides = None) -> tuple[TrainState, Metrics]:
        """A whole run. Metrics have one entry per evaluation: `step`, the evaluation's and the `DIAGNOSTICS`."""

        def period(state: TrainState, plan: Any) -> tuple[TrainState, Metrics]:
            updates, episodes = plan
            state, diagnostics = self.advance(state, updates, rates)
            step = state.updates * self.config.batch_size
            return state, {"step": step, **self.evaluate(state, episodes), **diagnostics}

        return jax.lax.scan(period, self.init(key), np.array(self.config.periods, np.int32))

    def policy(self, state: TrainState) -> Policy:
        """The policy in one seed's state."""
        return Policy(self.simulator.network, state.variables, state.return_scale.scale)

    def _values(self, variables: Any, steps: Transition) -> tuple[jax.Array, jax.Array]:
        """(time, envs) values of each step's observation and of what it led to."""

        def value(obs: jax.Array) -> jax.Array:
            return self.simulator.network.apply(variables, obs)[1]

        obs = jnp.concatenate([steps.obs, steps.next_obs[-1:]])
        values = value(_merge_time_and_envs(obs)).reshape(obs.shape[:2])
        envs = jnp.arange(obs.shape[1])

        # A step leads to the next row except at a time limit. Those are rare, so visit them one by one.
        def bootstrap(carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            next_values, pending = carry
            times = pending.argmax(axis=0)
            due = pending & (jnp.arange(len(pending))[:, None] == times[None])
            return jnp.where(due, value(steps.next_obs[times, envs])[None], next_values), pending & ~due

        start = (values[1:], steps.truncated & ~steps.terminated)
        return values[:-1], jax.lax.while_loop(lambda carry: carry[1].any(), bootstrap, start)[0]


def make_ppo(env: Any, env_params: Any, network: nn.Module, config: PPOConfig | None = None) -> PPO:
    """PPO for a gymnax environment and any Linen module that maps observations to (distribution, value)."""
    return PPO(Simulator(env, env_params, network), config or PPOConfig())


def _keys(state: TrainState) -> jax.Array:
    """This update's keys for the rollout, the shuffle and an evaluation."""
    return jax.random.split(jax.random.fold_in(state.key, state.updates), 3)


def _merge_time_and_envs(x: jax.Array) -> jax.Array:
    return jax.lax.collapse(x, 0, 2)
