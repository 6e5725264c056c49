"""What training, evaluation and the checker need of a simulator."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import jax


class Outcome(NamedTuple):
    """What one step gives, with one row for each environment.

    Attributes:
        reward: (envs,), float32.
        terminated: (envs,), bool. The episode has really ended, so nothing more will be earned.
        truncated: (envs,), bool. The episode was cut off, as by a time limit, so its value is bootstrapped.
        final_obs: The observation that the step led to, before any reset.
        info: Optionally a dict of (envs,) numbers, such as reward terms. Training logs the mean of each.

    Example:
        >>> import numpy as np
        >>> Outcome(np.ones(2), np.zeros(2, bool), np.array([False, True]), np.zeros((2, 4))).done.tolist()
        [False, True]
    """

    reward: Any
    terminated: Any
    truncated: Any
    final_obs: Any
    info: Mapping[str, Any] | None = None

    @property
    def done(self) -> Any:
        """(envs,): whether the episode is over, for either reason."""
        return self.terminated | self.truncated


class Environment(Protocol):
    """A batch of environments, as pure JAX functions. To add a simulator, subclass it and write `reset` and `step`.

    An observation is one array or a dict of arrays, and a state is any pytree. Both have one row for each environment.
    Wherever equijax takes `(env, params)`, it also takes `(environment, None)`.

    Attributes:
        action_space: A Discrete, MultiDiscrete or Box space, of gymnax or Gymnasium.
        params: Whatever configures the environment. A run folder records it, and holds later commands to it.
        obs_classes: If not 0, the observation is one index below this number. For a dict, a dict of such numbers.
        max_steps: The time limit if there is one, so that the checker plays long enough to reach it.
        is_slow: Whether stepping costs more than learning does. Evaluation is then kept to a share of the run, and a
            seed may use several CPU cores.

    Example:
        >>> import jax.numpy as jnp
        >>> from gymnax.environments.spaces import Discrete
        >>> class Bandit(Environment):
        ...     action_space = Discrete(2)
        ...
        ...     def reset(self, key, num_envs):
        ...         return jnp.ones((num_envs, 1)), jnp.zeros(num_envs)
        ...
        ...     def step(self, state, actions, keys):
        ...         obs, ended = jnp.ones((len(state), 1)), jnp.ones(len(state), bool)
        ...         return obs, state, Outcome(1.0 * actions, ended, ~ended, obs)
    """

    action_space: Any
    params: Any = None
    obs_classes: Any = 0
    max_steps: int = 0
    is_slow: bool = False

    def reset(self, key: jax.Array, num_envs: int) -> tuple[Any, Any]:
        """Start an episode in each environment, and return the observations and the states."""

    def step(self, state: Any, actions: jax.Array, keys: Any) -> tuple[Any, Any, Outcome]:
        """Take one step in each environment, and start a new episode in those whose episode has ended.

        Args:
            state: From `reset`, or from the previous step.
            actions: (envs, ...), inside the action space.
            keys: One random key for each environment, or one step's row of what `draw` returned.

        Returns:
            The observations and the states to go on from, and the step's `Outcome`.
        """

    def draw(self, step_key: jax.Array, reset_key: jax.Array, shape: tuple[int, int]) -> Any:
        """The randomness for (steps, envs) steps. Override it to draw a rollout's resets at once, which is faster."""
        return jax.random.split(step_key, shape)

    def for_one_episode(self) -> "Environment":
        """The same environment for evaluation, which ignores all that follows the end of each first episode."""
        return self

    def observe(self, state: Any) -> Any:
        """The observation of one state, with no batch axis. It lets the checker judge states that were not visited."""
        reason = "the environment has no observe method"  # alone, the next line would make the method abstract
        raise NotImplementedError(reason)

    def render(self, state: Any) -> Any:
        """One state, with no batch axis, as an image (height, width, 3) or a Matplotlib figure. None draws nothing."""
        return None


def is_environment(env: object) -> bool:
    """Whether it subclasses `Environment`. A gymnax environment has methods of the same names, and does not."""
    return Environment in type(env).__mro__
