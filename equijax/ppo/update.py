"""Learning from a collected rollout. It needs no environment, so any way of collecting can share it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp

from equijax.errors import InputError
from equijax.ppo.advantages import ReturnScale, explained_variance, generalized_advantages
from equijax.ppo.config import Hyperparameters, PPOConfig
from equijax.ppo.epochs import Objective, learn
from equijax.ppo.fit import require_fit
from equijax.ppo.losses import Batch, LossMetrics, ppo_loss
from equijax.ppo.network import Agent
from equijax.ppo.optimizer import Optimizer, initial_optimizer_state, is_complete
from equijax.ppo.policy import Policy
from equijax.ppo.rollout import EnvCarry, Rollout
from equijax.ppo.tally import Tally
from equijax.support.compiling import for_accelerator
from equijax.support.device_axis import ONE_DEVICE, DeviceAxis
from equijax.support.names import EXPANDED, STATISTICS
from equijax.support.pytrees import first_row, merge_leading_axes, swap_leading_axes

Metrics = dict[str, jax.Array]
PolicyMeasure = Callable[[Callable[[Any], Any], Any], jax.Array]
"""From a policy, which maps observations to distributions, and a batch of observations to one number."""
Overrides = Mapping[str, Any] | Hyperparameters | None

DIAGNOSTICS = (*LossMetrics._fields, "explained_variance")
_NO_MIRROR_LOSS = "mirror_loss weighs a function. Pass mirror_loss=ej.mirror_loss(symmetry, space) to make_ppo too."


class UpdateKeys(NamedTuple):
    rollout: jax.Array
    shuffle: jax.Array
    evaluation: jax.Array


class TrainState(NamedTuple):
    """All that one seed's training depends on. The names of its fields are part of the checkpoints' format."""

    variables: Any
    """The network's Flax collections."""
    optimizer_state: Any
    position: EnvCarry
    return_scale: ReturnScale
    key: jax.Array
    """Never changes: each update and evaluation derives its own key from it."""
    updates: jax.Array
    tally: Tally
    memory_of_copies: Any = ()
    """With memory and augmentation, (envs, copies, ...): the memory of each transformed copy of the episode so far."""

    @property
    def params(self) -> Any:
        return self.variables["params"]

    @property
    def keys(self) -> UpdateKeys:
        """The keys of the next update."""
        return UpdateKeys(*jax.random.split(jax.random.fold_in(self.key, self.updates), 3))

    def learned(self) -> dict[str, Any]:
        """The fields that make the policy. This and the next method also serve states with a row for each seed."""
        return {"variables": self.variables, "return_scale": self.return_scale}

    def replaying(self, learned: dict[str, Any]) -> "TrainState":
        """The last state of a run, with an earlier policy and the keys of episodes that no evaluation has played."""
        return self._replace(**learned, updates=self.updates + 1)


@dataclass(frozen=True, eq=False)
class Learner:
    """The learning half of PPO.

    `augment` transforms a minibatch. To serve a recurrent network, it may also have `copies(obs, batch_ndim)`, which
    stacks the observations of every copy that it can make.
    """

    agent: Agent
    config: PPOConfig
    augment: Any = None
    mirror_loss: PolicyMeasure | None = None
    optimizer: Optimizer | None = None
    devices: DeviceAxis = ONE_DEVICE
    """With several, a rollout holds this device's environments, and all else in the state is the same on each."""

    def __post_init__(self) -> None:
        config = self.config
        if config.mirror_loss and self.mirror_loss is None:
            raise InputError(_NO_MIRROR_LOSS)
        if not (self.optimizer is None or is_complete(self.optimizer) or callable(self.optimizer)):
            raise InputError(
                f"optimizer must be like optax.adamw(3e-4), or a function such as optax.adamw, got {self.optimizer!r}."
            )
        if self.agent.is_recurrent and config.num_envs % config.minibatches:
            raise InputError(
                f"With memory, a minibatch holds whole sequences, so minibatches ({config.minibatches}) must divide "
                f"num_envs ({config.num_envs}). Use fewer minibatches or more environments."
            )

    def init(
        self,
        env: Any,
        position: EnvCarry,
        network_key: jax.Array,
        key: jax.Array,
        info_names: Callable[[Any], Iterable[str]],
    ) -> TrainState:
        """A fresh network and optimiser. A network that does not fit the environment is refused.

        `info_names(variables)` lists the numbers that the environment reports.
        """
        outputs, variables = self.agent.init(network_key, position.obs, position.memory)
        require_fit(env, self.agent, position, outputs)
        memory_of_copies = self._first_memory_of_copies(position)
        optimizer_state = initial_optimizer_state(variables["params"], self.config, self.optimizer)
        return_scale = ReturnScale.initial(self.config.num_envs)
        tally = Tally.initial(self.config.num_envs, info_names(variables))
        return TrainState(
            variables, optimizer_state, position, return_scale, key, jnp.int32(0), tally, memory_of_copies
        )

    def with_new_episodes(self, state: TrainState) -> TrainState:
        """The state without what it has gathered of the episodes in progress."""
        return_scale = state.return_scale._replace(returns=jnp.zeros_like(state.return_scale.returns))
        tally = state.tally._replace(running=jnp.zeros_like(state.tally.running))
        memory_of_copies = self._first_memory_of_copies(state.position)
        return state._replace(return_scale=return_scale, tally=tally, memory_of_copies=memory_of_copies)

    def policy(self, state: TrainState) -> Policy:
        if state.updates.ndim:
            raise InputError("This state holds many seeds. Pick seed i with jax.tree.map(lambda x: x[i], states).")
        obs_shape = jax.tree.map(lambda x: x.shape[1:], state.position.obs)
        return Policy(self.agent.network, self.agent.actions, state.variables, state.return_scale.scale, obs_shape)

    def update(
        self, state: TrainState, rollout: Rollout, key: jax.Array, rates: Overrides = None
    ) -> tuple[TrainState, Metrics]:
        """The epochs on a rollout that the state's own variables collected. Returns the state and the `DIAGNOSTICS`."""
        config, variables = self.config, state.variables
        chex.assert_tree_shape_prefix(rollout, (config.rollout_steps, config.num_envs // self.devices.size))
        if isinstance(rates, Mapping) and "mirror_loss" in rates and not self.mirror_loss:
            raise InputError(_NO_MIRROR_LOSS)
        if isinstance(rates, Mapping) and rates.keys() & {"lr", "critic_lr_scale"} and is_complete(self.optimizer):
            raise InputError(
                "This optimizer has its own learning rate, which rates cannot change. Give make_ppo a function of "
                "the learning rate in its place, as in optimizer=optax.adamw."
            )
        # Statistics, advantages and minibatches come from all environments, so no result depends on the devices.
        own_rollout, rollout = rollout, self.devices.joined(rollout, axis=1)
        hyperparameters, return_scale = config.rates(rates), state.return_scale
        if config.normalize_rewards:
            return_scale = return_scale.update(rollout.reward, rollout.done, hyperparameters.gamma)

        def estimated(params: Any) -> tuple[jax.Array, jax.Array, jax.Array]:
            """(time, envs) values, advantages and targets, by the critic with these parameters."""
            own = self._values({**variables, "params": params}, own_rollout)
            values, next_values = self.devices.joined(own, axis=1)
            advantages = generalized_advantages(
                rollout.reward / return_scale.scale,
                values,
                next_values,
                rollout.terminated,
                rollout.truncated,
                hyperparameters.gamma,
                hyperparameters.gae_lambda,
            )
            targets = values + advantages
            if config.normalize_advantages and config.batch_size > 1:
                advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
            return values, advantages, targets

        values, advantages, targets = estimated(state.params)
        batch, state = self._batch(state, rollout, advantages, targets)

        def refreshed(params: Any) -> Batch:
            advantages, targets = self._as_rows(estimated(params)[1:])
            return batch._replace(advantage=advantages, target=targets)

        def loss(params: Any, weights: Any, minibatch: Batch) -> tuple[jax.Array, LossMetrics]:
            return self._loss({**variables, **weights, "params": params}, minibatch, hyperparameters)

        def expanded(params: Any) -> Any:
            if self.agent.is_recurrent:  # its loss expands them before it scans over time
                return {}
            obs = jax.tree.map(lambda x: x[: config.batch_size // config.minibatches], batch.obs)
            updated = self.agent.updated(EXPANDED, {**variables, "params": params}, obs, ())[1]
            return {EXPANDED: updated[EXPANDED]} if EXPANDED in updated else {}

        objective = Objective(loss, expanded, refreshed, self.augment, self.agent.parameter_labels(state.params))
        params, optimizer_state, metrics = learn(
            objective,
            state.params,
            state.optimizer_state,
            batch,
            key,
            config,
            hyperparameters,
            self.devices,
            self.optimizer,
        )
        if STATISTICS in variables:  # they move only now, so that the first probability ratio is exactly 1
            _, variables = self.agent.updated(STATISTICS, variables, *merge_leading_axes((rollout.obs, rollout.memory)))
        state = state._replace(
            variables={**variables, "params": params},
            optimizer_state=optimizer_state,
            return_scale=return_scale,
            updates=state.updates + 1,
            tally=state.tally.update(rollout, afresh=config.is_evaluated_after(state.updates)),
        )
        diagnostics = {**metrics._asdict(), "explained_variance": explained_variance(values, targets)}
        return state, jax.tree.map(jnp.float32, diagnostics)

    @property
    def _remembers_copies(self) -> bool:
        return self.agent.is_recurrent and hasattr(self.augment, "copies")

    def _first_memory_of_copies(self, position: EnvCarry) -> Any:
        if not self._remembers_copies:
            return ()
        copies = jax.eval_shape(lambda obs: self.augment.copies(obs, 1), position.obs)
        return self.agent.initial_memory(jax.tree.leaves(copies)[0].shape[1::-1])

    def _as_rows(self, by_time: Any) -> Any:
        """From (time, envs, ...) to one row for each step, or with memory one for each environment's sequence."""
        return swap_leading_axes(by_time) if self.agent.is_recurrent else merge_leading_axes(by_time)

    def _batch(
        self, state: TrainState, rollout: Rollout, advantages: jax.Array, targets: jax.Array
    ) -> tuple[Batch, TrainState]:
        batch = Batch(rollout.obs, rollout.sample, rollout.log_prob, advantages, targets)
        if not self.agent.is_recurrent:
            return self._as_rows(batch), state
        batch = self._as_rows(batch._replace(done=rollout.done))
        if not self._remembers_copies:
            return batch._replace(memory=first_row(rollout.memory)), state

        # A plain network's memory of a mirrored episode is no mirror image of its memory, so each copy has its own.
        def follow(obs: Any, memory: Any) -> Any:
            return self.agent.remember(state.variables, obs, batch.done, memory)[1]

        following = jax.vmap(follow, (0, 1), 1)(self.augment.copies(batch.obs, 2), state.memory_of_copies)
        return batch._replace(memory=state.memory_of_copies), state._replace(memory_of_copies=following)

    def _loss(self, variables: Any, batch: Batch, hyperparameters: Hyperparameters) -> tuple[jax.Array, LossMetrics]:
        done, memory = batch.done, batch.memory

        def outputs(obs: Any, memory: Any = None) -> Any:
            return self.agent(variables, obs) if done is None else self.agent.on_sequences(variables, obs, done, memory)

        if done is not None:
            batch = merge_leading_axes(batch._replace(memory=()))
        distribution, value, _ = outputs(batch.obs, memory)
        total, metrics = ppo_loss(distribution, value, batch, hyperparameters, self.config.algorithm)
        if self.mirror_loss:  # with memory, a sequence and its mirror image both start from an empty one
            total += hyperparameters.mirror_loss * self.mirror_loss(lambda obs: outputs(obs).distribution, batch.obs)
        return total + hyperparameters.free_penalty * self.agent.free_squares(variables["params"]), metrics

    def _values(self, variables: Any, rollout: Rollout) -> tuple[jax.Array, ...]:
        """(time, envs) values of each step's observation and of what it led to."""
        seen, following = (rollout.obs, rollout.memory), (rollout.next_obs, rollout.next_memory)
        steps, envs = rollout.reward.shape
        if for_accelerator():  # the loop below would make the device wait for the host
            both = jax.tree.map(lambda *own: jnp.concatenate(own), seen, following)
            return jnp.unstack(self.agent(variables, *merge_leading_axes(both)).value.reshape(2, steps, envs))
        everything = jax.tree.map(lambda own, last: jnp.concatenate([own, last[-1:]]), seen, following)
        values = self.agent(variables, *merge_leading_axes(everything)).value.reshape(steps + 1, envs)

        # A step leads to the next row except at a time limit. Those are rare, so visit them one by one.
        def bootstrap(carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            next_values, pending = carry
            times = pending.argmax(axis=0)
            due = pending & (jnp.arange(steps)[:, None] == times[None])
            value = self.agent(variables, *jax.tree.map(lambda x: x[times, jnp.arange(envs)], following)).value
            return jnp.where(due, value[None], next_values), pending & ~due

        start = (values[1:], rollout.truncated & ~rollout.terminated)
        return values[:-1], jax.lax.while_loop(lambda carry: carry[1].any(), bootstrap, start)[0]
