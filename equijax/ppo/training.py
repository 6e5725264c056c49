"""The training loop for one seed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from equijax.actions import ActionMap
from equijax.envs.contract import require_usable
from equijax.errors import InputError
from equijax.ppo.advantages import ReturnScale, explained_variance, generalized_advantages
from equijax.ppo.config import Hyperparameters, PPOConfig
from equijax.ppo.evaluation import play_episodes
from equijax.ppo.fit import require_fit
from equijax.ppo.learning import initial_optimizer_state, learn
from equijax.ppo.losses import Batch, LossMetrics, ppo_loss
from equijax.ppo.policy import Policy, actions_of
from equijax.ppo.rollout import EnvCarry, Simulator, Transition
from equijax.support.names import STATISTICS

Metrics = dict[str, jax.Array]
PolicyMeasure = Callable[[Callable[[jax.Array], Any], jax.Array], jax.Array]
"""From a policy, which maps observations to distributions, and a batch of observations to one number."""
HyperparameterOverrides = Mapping[str, Any] | Hyperparameters | None

DIAGNOSTICS = (*LossMetrics._fields, "explained_variance")
CUT_EPISODES = "cut_episodes"
_NO_MIRROR_LOSS = "mirror_loss weighs a function. Pass mirror_loss=ej.mirror_loss(symmetry, space) to make_ppo too."


class TrainState(NamedTuple):
    """All that one seed's training depends on."""

    variables: Any
    """The network's Flax collections."""
    optimizer_state: Any
    position: EnvCarry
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

    `rates` replaces any of the config's `Hyperparameters` for a call, as in `{"lr": 1e-3}`. It may be traced.
    """

    simulator: Simulator
    config: PPOConfig
    augment: Callable[[Batch, jax.Array], Batch] | None
    mirror_loss: PolicyMeasure | None
    monitors: Mapping[str, PolicyMeasure]

    def init(self, key: jax.Array) -> TrainState:
        """A fresh network, optimiser and set of environments."""
        network_key, reset_key, key = jax.random.split(key, 3)
        position = self.simulator.reset(reset_key, self.config.num_envs)
        (distribution, value), variables = self.simulator.network.init_with_output(network_key, position.obs)
        require_fit(self.simulator, position.obs, distribution, value)
        optimizer_state = initial_optimizer_state(variables["params"], self.config)
        return_scale = ReturnScale.initial(self.config.num_envs)
        return TrainState(variables, optimizer_state, position, return_scale, key, jnp.int32(0))

    def step(self, state: TrainState, rates: HyperparameterOverrides = None) -> tuple[TrainState, Metrics]:
        """One rollout and the epochs on it. Returns the new state and the `DIAGNOSTICS`.

        Under the linear schedule the learning rate is 0 from `config.steps` on.
        """
        config, network, variables = self.config, self.simulator.network, state.variables
        if isinstance(rates, Mapping) and "mirror_loss" in rates and not self.mirror_loss:
            raise InputError(_NO_MIRROR_LOSS)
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

        def loss(params: Any, minibatch: Batch) -> tuple[jax.Array, LossMetrics]:
            apply = partial(network.apply, {**variables, "params": params})
            distribution, value = apply(minibatch.obs)
            total, terms = ppo_loss(distribution, value, minibatch, rates, config.algorithm)
            if self.mirror_loss:
                total += rates.mirror_loss * self.mirror_loss(lambda obs: apply(obs)[0], minibatch.obs)
            return total, terms

        params, optimizer_state, terms = learn(
            loss, state.params, state.optimizer_state, batch, shuffle_key, config, rates, self.augment
        )
        # Statistics move only now, so that the first probability ratio is exactly 1.
        statistics = network.apply(variables, batch.obs, mutable=[STATISTICS])[1] if STATISTICS in variables else {}
        variables = {**variables, **statistics, "params": params}
        state = TrainState(variables, optimizer_state, position, return_scale, state.key, state.updates + 1)
        diagnostics = {**terms._asdict(), "explained_variance": explained_variance(values, targets)}
        return state, jax.tree.map(jnp.float32, diagnostics)

    def advance(
        self, state: TrainState, updates: Any, rates: HyperparameterOverrides = None
    ) -> tuple[TrainState, Metrics]:
        """That many steps, a number that may be traced. Returns the last one's diagnostics."""
        start = (state, dict.fromkeys(DIAGNOSTICS, jnp.float32(0)))
        return jax.lax.fori_loop(0, updates, lambda _, carry: self.step(carry[0], rates), start)

    def evaluate(self, state: TrainState, episodes: Any = None) -> Metrics:
        """`eval_return`, the mean return of whole episodes with sampled actions, and the monitors.

        Episodes run `eval_episodes` at a time, so their number may be traced, and is rounded up to a multiple.
        Those metrics are NaN if the network is not finite. `cut_episodes` counts the episodes that were cut at
        `MAX_EPISODE_STEPS`, and no further ones are started after those.
        """
        size, key = self.config.eval_episodes, _keys(state)[2]
        rounds = -(-(self.config.final_eval_episodes if episodes is None else episodes) // size)

        def unfinished(carry: Any) -> jax.Array:
            number, cut, _ = carry
            return (number < rounds) & (cut == 0)

        def play(carry: Any) -> Any:
            number, _, totals = carry
            played = play_episodes(self.simulator, state.variables, jax.random.fold_in(key, number), size)
            measured = {name: monitor(self.policy(state), played.obs) for name, monitor in self.monitors.items()}
            measured["eval_return"] = played.returns.mean()
            totals = {name: total + jnp.float32(measured[name]) for name, total in totals.items()}
            return number + 1, played.cut.sum(dtype=jnp.int32), totals

        totals = dict.fromkeys(("eval_return", *self.monitors), jnp.float32(0))
        number, cut, totals = jax.lax.while_loop(unfinished, play, (0, jnp.int32(0), totals))
        finite = jnp.isfinite(jnp.concatenate([leaf.ravel() for leaf in jax.tree.leaves(state.variables)])).all()
        means = {name: jnp.where(finite, total / number, jnp.nan) for name, total in totals.items()}
        return {**means, CUT_EPISODES: cut}

    def train(self, key: jax.Array, rates: HyperparameterOverrides = None) -> tuple[TrainState, Metrics]:
        """A whole run. Metrics have one entry per evaluation: `step`, the evaluation's and the `DIAGNOSTICS`."""

        def period(state: TrainState, plan: Any) -> tuple[TrainState, Metrics]:
            updates, episodes = plan
            state, diagnostics = self.advance(state, updates, rates)
            step = state.updates * self.config.batch_size
            return state, {"step": step, **self.evaluate(state, episodes), **diagnostics}

        return jax.lax.scan(period, self.init(key), np.array(self.config.periods, np.int32))

    def policy(self, state: TrainState) -> Policy:
        """The policy in one seed's state."""
        if state.updates.ndim:
            raise InputError("This state holds many seeds. Pick seed i with jax.tree.map(lambda x: x[i], states).")
        simulator, obs_shape = self.simulator, state.position.obs.shape[1:]
        return Policy(simulator.network, simulator.actions, state.variables, state.return_scale.scale, obs_shape)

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


def make_ppo(
    env: Any,
    env_params: Any,
    network: nn.Module,
    config: PPOConfig | None = None,
    *,
    actions: Any = None,
    augment: Callable[[Batch, jax.Array], Batch] | None = None,
    mirror_loss: PolicyMeasure | None = None,
    monitors: Mapping[str, PolicyMeasure] | None = None,
) -> PPO:
    """PPO for a gymnax environment and any Linen module that maps observations to (distribution, value).

    Args:
        actions: From samples to the environment's actions, such as a head's `actions`. By default the
            network's own `actions` if it has them, and otherwise clipping to the bounds.
        augment: Transforms each minibatch, given a key.
        mirror_loss: Added to the loss on each minibatch, times `config.mirror_loss`.
        monitors: Further metrics, measured at each evaluation on observations from its episodes.
    """
    config, env_params = config or PPOConfig(), env.default_params if env_params is None else env_params
    if not isinstance(config, PPOConfig):
        raise InputError(f"config must be a PPOConfig, got a {type(config).__name__}.")
    if config.mirror_loss and mirror_loss is None:
        raise InputError(_NO_MIRROR_LOSS)
    actions = actions or actions_of(network, env.action_space(env_params))
    if isinstance(actions, ActionMap):  # with a map of the user's own, the actions may be anything
        require_usable(env, env_params, type(env).__name__)
    return PPO(Simulator(env, env_params, network, actions), config, augment, mirror_loss, monitors or {})


def _keys(state: TrainState) -> jax.Array:
    """This update's keys for the rollout, the shuffle and an evaluation."""
    return jax.random.split(jax.random.fold_in(state.key, state.updates), 3)


def _merge_time_and_envs(x: jax.Array) -> jax.Array:
    return jax.lax.collapse(x, 0, 2)
