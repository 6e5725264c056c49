"""PPO's settings. Imports no JAX."""

import dataclasses
import functools
import itertools
import math
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, get_args

from equijax.errors import InputError, require_bool, require_choice, require_integer, require_number

Algorithm = Literal["ppo", "a2c"]
Schedule = Literal["linear", "constant"]

MAX_BATCH = 2**24
MAX_STEPS = 2**31 - 1 - MAX_BATCH

EVALUATION_SETTINGS = ("eval_every", "early_evaluations", "eval_episodes", "final_eval_episodes")
EVAL_SHARE = 0.1
_EVAL_STEP_COST = 1.5
"""In steps of training. Fewer environments run side by side, so each step bears more of a call's overhead."""
_USUAL_TIME_LIMIT = 1000


class Hyperparameters(NamedTuple):
    """The settings that change no array's shape. Changing one does not recompile, and they can be vmapped."""

    lr: Any
    critic_lr_scale: Any
    gamma: Any
    gae_lambda: Any
    clip: Any
    value_coef: Any
    entropy_coef: Any
    mirror_loss: Any
    free_penalty: Any
    max_grad_norm: Any


@dataclass(frozen=True, kw_only=True)
class PPOConfig:
    """PPO's settings. The defaults are tuned on varied small tasks, and serve any environment without a preset.

    Attributes:
        steps: Environment steps per seed.
        num_envs, rollout_steps: Each update learns from that many environments, for that many steps.
        epochs, minibatches: The passes over a rollout, and the gradient steps in each.
        lr, gamma, gae_lambda, clip, entropy_coef: As usual in PPO. `equijax train --help` describes all the others.

    Example:
        >>> PPOConfig(steps=1000, num_envs=4, rollout_steps=32).updates
        8
    """

    algorithm: Algorithm = "ppo"
    """a2c takes one unclipped gradient step on each rollout, so it sets epochs and minibatches to 1."""
    steps: int = 262_144
    """Environment steps per seed, rounded up to whole updates."""
    num_envs: int = 8
    """Environments that each seed runs side by side."""
    rollout_steps: int = 64
    """Steps of each environment per update."""
    epochs: int = 8
    """Passes over each rollout."""
    minibatches: int = None  # type: ignore[assignment]
    """Gradient steps per pass. Must divide num_envs × rollout_steps. By default 2, or 1 if that is odd."""
    lr: float = 0.0042
    """Adam's learning rate."""
    critic_lr_scale: float = 1.4
    """Multiplies the learning rate of the layers that only the value uses."""
    schedule: Schedule = "linear"
    """Whether the learning rate falls linearly to 0 over the run."""
    gamma: float = 0.988
    """The discount."""
    gae_lambda: float = 0.944
    """GAE's λ."""
    clip: float = 0.2
    """How far the probability ratio may move from 1 and still earn a gradient."""
    value_coef: float = 0.5
    """The weight of the value loss, which is half the mean squared error."""
    entropy_coef: float = 0.012
    """The weight of the entropy bonus."""
    mirror_loss: float = 0.0
    """The weight of the mirror loss, which pulls a policy towards its symmetry."""
    free_penalty: float = 0.001
    """The weight of the sum of squares of a relaxed network's free parameters."""
    max_grad_norm: float = 0.5
    """Longer gradients are scaled down to this norm."""
    adam_eps: float = 1e-5
    """Adam's epsilon. A gradient far below it barely moves its parameter."""
    normalize_advantages: bool = True
    """Standardise the advantages of each rollout."""
    recompute_advantages: bool = False
    """Estimate the advantages and the critic's targets anew before each epoch, with the critic as it then is."""
    normalize_rewards: bool = True
    """Divide rewards by the running root mean square of the discounted return."""
    eval_every: int = 0
    """Steps between evaluations, each at the end of an update. 0 evaluates only at the end. The command takes a
    sixteenth of the steps."""
    early_evaluations: int = 0
    """Evaluations before the first of those: one at step 0, and the others at a half, a quarter and so on of the way
    to it. The command makes 4, or 1 if you give --eval-every, or none if that is 0."""
    eval_episodes: int = 16
    """Episodes in each evaluation but the last. They run side by side."""
    final_eval_episodes: int = 128
    """Episodes in the last evaluation, rounded up to a multiple of eval_episodes."""
    eval_share: float | None = None
    """On Gymnasium, EnvPool and Playground, evaluation is thinned to this share of the run; 1 leaves it as it is. By
    default it is 0.1, unless you choose one of the four settings above."""

    def __post_init__(self) -> None:
        require_choice("algorithm", self.algorithm, get_args(Algorithm))
        if self.algorithm == "a2c":
            for name in ("epochs", "minibatches"):
                object.__setattr__(self, name, 1)
        require_integer("steps", self.steps, most=MAX_STEPS)
        require_integer("eval_every", self.eval_every, least=0, most=MAX_STEPS)
        require_integer("early_evaluations", self.early_evaluations, least=0, most=32)
        for name in ("num_envs", "rollout_steps", "epochs"):
            require_integer(name, getattr(self, name), most=MAX_BATCH)
        if self.minibatches is None:
            object.__setattr__(self, "minibatches", math.gcd(2, self.batch_size))
        require_integer("minibatches", self.minibatches, most=MAX_BATCH)
        require_integer("num_envs × rollout_steps", self.batch_size, most=MAX_BATCH)
        require_integer("eval_episodes", self.eval_episodes, most=2**16)
        require_integer("final_eval_episodes", self.final_eval_episodes, most=2**16)
        for name in ("lr", "critic_lr_scale", "value_coef", "entropy_coef", "mirror_loss", "free_penalty"):
            require_number(name, getattr(self, name), 0)
        for name in ("clip", "max_grad_norm", "adam_eps"):
            require_number(name, getattr(self, name), 0, strict=True)
        for name in ("gamma", "gae_lambda"):
            require_number(name, getattr(self, name), 0, 1)
        if self.eval_share is not None:
            require_number("eval_share", self.eval_share, 0, 1, strict=True)
        for name in ("normalize_advantages", "recompute_advantages", "normalize_rewards"):
            require_bool(name, getattr(self, name))
        require_choice("schedule", self.schedule, get_args(Schedule))
        if self.batch_size % self.minibatches:
            divisors = [str(n) for n in range(1, 129) if self.batch_size % n == 0]
            raise InputError(
                f"minibatches ({self.minibatches}) must divide the batch of num_envs × rollout_steps = "
                f"{self.num_envs} × {self.rollout_steps} = {self.batch_size}. Try {', '.join(divisors)}."
            )

    @property
    def batch_size(self) -> int:
        """Environment steps per update."""
        return self.num_envs * self.rollout_steps

    @property
    def updates(self) -> int:
        return math.ceil(self.steps / self.batch_size)

    @property
    def eval_updates(self) -> list[int]:
        """When to evaluate: early, after the first update to reach each multiple of `eval_every`, and at the end."""
        due = range(self._eval_interval, (self.updates - 1) * self.batch_size + 1, self._eval_interval)
        return [*self._early_updates, *(math.ceil(step / self.batch_size) for step in due), self.updates]

    def is_evaluated_after(self, updates: Any) -> Any:
        """Whether a number of updates, which may be traced, is one of `eval_updates` other than the last."""
        due = updates * self.batch_size % self._eval_interval < self.batch_size
        return functools.reduce(operator.or_, (updates == early for early in self._early_updates), due)

    @property
    def _eval_interval(self) -> int:
        return max(self.eval_every or MAX_STEPS, self.batch_size)

    @property
    def _early_updates(self) -> list[int]:
        first = min(math.ceil(self._eval_interval / self.batch_size), self.updates)
        return sorted({0, *(first >> halvings for halvings in range(1, self.early_evaluations))})[
            : self.early_evaluations
        ]

    @property
    def periods(self) -> list[tuple[int, int]]:
        """For each evaluation: the updates since the one before, and its episodes."""
        return [
            (end - start, self.final_eval_episodes if end == self.updates else self.eval_episodes)
            for start, end in itertools.pairwise([0, *self.eval_updates])
        ]

    def rationed(self, time_limit: int) -> Self:
        """With fewer evaluations and episodes, so that they keep to `eval_share` even if each lasts to the time limit.

        One episode at the end is the least. The plan counts steps and not seconds, so that a run repeats exactly.
        """
        untouched = all(getattr(self, name) == getattr(PPOConfig, name) for name in EVALUATION_SETTINGS)
        share = self.eval_share or (EVAL_SHARE if untouched else 1)
        if share == 1:
            return self
        steps = self.updates * self.batch_size
        affordable = max(1, int(steps * share / (1 - share) / _EVAL_STEP_COST / (time_limit or _USUAL_TIME_LIMIT)))
        # A batch of episodes that is far smaller than training's leaves the hardware idle, and saves nothing.
        regular, least_cost = len(self.eval_updates) - len(self._early_updates) - 1, max(4, self.num_envs // 4)
        size = min(self.eval_episodes, affordable, max(least_cost, affordable // (2 * regular or 1)))
        batches = max(1, affordable // max(size, least_cost))
        early = min(self.early_evaluations, 1) if batches >= 3 else 0
        kept = min(regular, max(0, min(batches * 3 // 5, batches - 2) - early))
        every = self.eval_every if kept == regular else math.ceil(self.updates / (kept + 1)) * self.batch_size
        # After any earlier evaluation, the best policy plays as many episodes as the last one.
        final = min(self.final_eval_episodes, max(1, (batches - kept - early) // (2 if kept + early else 1)) * size)
        return dataclasses.replace(
            self, eval_every=every, early_evaluations=early, eval_episodes=size, final_eval_episodes=final, eval_share=1
        )

    def rates(self, overrides: Mapping[str, Any] | Hyperparameters | None = None) -> Hyperparameters:
        """These settings' rates, with some of them replaced."""
        if isinstance(overrides, Hyperparameters):
            return overrides
        if not isinstance(overrides, Mapping | None):
            raise InputError(f'rates must be a dict such as {{"lr": 1e-3}}, got {type(overrides).__name__}.')
        for name, value in (overrides or {}).items():
            require_choice("rate", name, Hyperparameters._fields)
            if getattr(value, "shape", ()) != ():
                raise InputError(f"The rate {name} must be one number, got shape {value.shape}. Sweep it with vmap.")
            if not hasattr(value, "shape"):  # an array may be traced, and so cannot be checked
                dataclasses.replace(self, **{name: value})
        return Hyperparameters(*(getattr(self, name) for name in Hyperparameters._fields))._replace(**overrides or {})
