"""Twelve small tasks with a mirror and without a preset, on which the default settings are tuned and then judged."""

from collections.abc import Callable
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments.spaces import Box, Discrete

import equijax as ej


@dataclass(eq=False)
class Task(ej.Environment):
    """`move(x, action, noise)` gives the next x, the reward and whether the episode has ended."""

    move: Callable
    centre: list[float]
    spread: list[float]
    """An episode starts uniformly within this much of the centre."""
    action_space: object
    max_steps: int = field()  # without the default of 0
    obs_mirror: list[int]
    action_mirror: list[int]
    """Where each feature's mirror image comes from, counting from 1. A minus negates it."""
    show: Callable = jnp.asarray

    @property
    def symmetry(self) -> ej.Symmetry:
        sides = ([np.abs(own) - 1, np.sign(own)] for own in (self.obs_mirror, self.action_mirror))
        return ej.Symmetry(*(ej.Rep.from_permutations(ej.cyclic(2), [order], [signs]) for order, signs in sides))

    def observe(self, state):
        return jnp.asarray(self.show(state["x"]))

    def reset(self, key, num_envs):
        state = jax.vmap(self._start)(jax.random.split(key, num_envs))
        return jax.vmap(self.observe)(state), state

    def draw(self, step_key, reset_key, shape):
        starts = jax.vmap(jax.vmap(self._start))(jax.random.split(reset_key, shape))
        return jax.random.normal(step_key, (*shape, 2)), starts

    def step(self, state, actions, keys):
        return jax.vmap(self._step)(state, actions, *keys)

    def _start(self, key):
        offset = jax.random.uniform(key, (len(self.centre),), minval=-1) * np.float32(self.spread)
        return {"x": np.float32(self.centre) + offset, "time": jnp.int32(0)}

    def _step(self, state, action, noise, start):
        x, reward, ended = self.move(state["x"], action, noise)
        state = {"x": jnp.stack(x), "time": state["time"] + 1}
        outcome = ej.Outcome(jnp.float32(reward), jnp.bool(ended), state["time"] >= self.max_steps, self.observe(state))
        state = jax.tree.map(lambda fresh, own: jnp.where(outcome.done, fresh, own), start, state)
        return self.observe(state), state, outcome


def puck(x, push, noise):
    """Hold a puck at the origin against gusts."""
    velocity = 0.95 * x[2:] + 0.1 * push + 0.08 * noise
    position = jnp.clip(x[:2] + 0.1 * velocity, -3, 3)
    return [*position, *velocity], -jnp.linalg.norm(position), False


def treasure(x, direction, noise):
    """Only finding the treasure pays, and the sooner the more."""
    position = jnp.clip(x[:2] + 0.1 * jnp.array([[1, 0], [-1, 0], [0, 1], [0, -1]])[direction] + 0.02 * noise, -1, 1)
    found = jnp.linalg.norm(position - x[2:]) < 0.12
    return [*position, *x[2:]], found, found


def tanks(x, pumps, noise):
    """Two pumps, which cannot run backwards, keep two joined tanks at their own levels."""
    levels = jnp.maximum(0, x[:2] + 0.04 * pumps - 0.02 * jnp.sqrt(x[:2]) + 0.01 * (x[1::-1] - x[:2]) + 0.003 * noise)
    return [*levels, *x[2:]], -100 * jnp.abs(levels - x[2:]).sum(), False


def crane(x, force, noise):
    """Bring a swinging load to rest under the middle of a long rail."""
    speed = 0.995 * x[1] + 0.02 * force[0]
    turning = x[3] - 0.02 * (4 * jnp.sin(x[2]) + force[0] * jnp.cos(x[2])) + 0.002 * noise[0]
    place, angle = jnp.clip(x[0] + 0.02 * speed, -6, 6), x[2] + 0.02 * turning
    return [place, speed, angle, turning], jnp.exp(-jnp.abs(place) - 4 * jnp.abs(angle) - jnp.abs(turning)), False


def swing_up(x, force, noise):
    """Swing a pole up on a cart, without running off the track."""
    speed, turning = x[1] + 0.3 * force[0], 0.995 * x[3] + 0.03 * (14 * jnp.sin(x[2]) - 14 * force[0] * jnp.cos(x[2]))
    place, angle = x[0] + 0.03 * speed, x[2] + 0.03 * turning
    return [place, speed, angle, turning], (1 + jnp.cos(angle)) / 2 * jnp.cos(place / 2), jnp.abs(place) > 3


def beam(x, tilt, noise):
    """Keep a ball on a beam that is turned by a torque."""
    turning = 0.95 * x[3] + 0.03 * (tilt - 1)
    angle = x[2] + 0.05 * turning
    speed = x[1] + 0.3 * jnp.sin(angle) + 0.02 * noise[0]
    return [x[0] + 0.05 * speed, speed, angle, turning], 1, jnp.abs(x[0]) > 1


def valley(x, push, noise):
    """A weak car must swing out of a valley, to either side. Each step costs 1."""
    speed = x[1] + 0.001 * (push - 1) - 0.0018 * jnp.sin(3 * x[0])
    return [x[0] + speed, speed], -1, jnp.abs(x[0]) > 0.9


def unicycle(x, control, noise):
    """Drive to a goal without a reverse gear. The state is the goal as the driver sees it."""
    turn, ahead = 0.15 * control[1] + 0.05 * noise[0], x[0] - 0.05 * control[0]
    goal = jnp.array([ahead * jnp.cos(turn) + x[1] * jnp.sin(turn), x[1] * jnp.cos(turn) - ahead * jnp.sin(turn)])
    arrived = jnp.linalg.norm(goal) < 0.1
    return [*goal], 10 * arrived - 0.02 * jnp.linalg.norm(goal), arrived


def quadrotor(x, thrusts, noise):
    """Hover at the origin on two rotors."""
    lift = 9.81 * thrusts.sum()
    pull = jnp.array([-lift * jnp.sin(x[2]), lift * jnp.cos(x[2]) - 9.81, 25 * (thrusts[1] - thrusts[0])])
    velocity = 0.99 * x[3:] + 0.03 * pull
    pose = x[:3] + 0.03 * velocity
    distance = jnp.linalg.norm(pose[:2])
    return (
        [*pose, *velocity],
        jnp.exp(-distance) - 0.02 * jnp.abs(velocity[2]),
        (distance > 3) | (jnp.abs(pose[2]) > 1.5),
    )


def lander(x, engine, noise):
    """Only the touchdown pays, by how soft and how central it is."""
    velocity = x[2:] + 0.1 * (jnp.array([[0, 0], [-1, 0], [1, 0], [0, 2]])[engine] + jnp.array([0.3 * noise[0], -0.8]))
    position = x[:2] + 0.1 * velocity
    landed, lost = position[1] < 0, jnp.abs(position).max() > 4
    return (
        [*position, *velocity],
        100 * landed * jnp.exp(-jnp.abs(position[0]) - jnp.linalg.norm(velocity)),
        landed | lost,
    )


def lane(x, steering, noise):
    """Follow a road that bends at random, with a wheel that turns slowly."""
    wheel, bend = jnp.clip(x[2] + 0.03 * steering[0], -0.5, 0.5), 0.99 * x[3] + 0.02 * noise[0]
    heading = x[1] + 0.1 * (wheel - bend)
    offset = x[0] + 0.4 * jnp.sin(heading)
    return [offset, heading, wheel, bend], 1 - jnp.abs(offset) - 0.1 * steering[0] ** 2, jnp.abs(offset) > 1


def arm(x, torques, noise):
    """An arm of two links is paid only while its hand is near the target."""
    turning = 0.8 * x[2:4] + 0.05 * torques + 0.005 * noise
    angles = x[:2] + turning
    return [*angles, *turning, *x[4:]], jnp.linalg.norm(_hand(angles) - x[4:]) < 0.25, False


def _hand(angles):
    return 0.5 * jnp.array([jnp.cos(jnp.cumsum(angles)).sum(), jnp.sin(jnp.cumsum(angles)).sum()])


def _arm_shown(x):
    return [*jnp.cos(x[:2]), *jnp.sin(x[:2]), *x[2:], *(_hand(x[:2]) - x[4:])]


def _pole_shown(x):
    return [x[0], x[1], jnp.sin(x[2]), jnp.cos(x[2]), x[3]]


_ONE, _TWO, _ONE_SIDED = Box(-1.0, 1.0, (1,)), Box(-1.0, 1.0, (2,)), Box(0.0, 1.0, (2,))
_NEGATED = [-1, -2, -3, -4]
TUNING = {
    "puck": Task(puck, [0] * 4, [2, 2, 0, 0], _TWO, 100, [-1, 2, -3, 4], [-1, 2]),
    "treasure": Task(treasure, [0] * 4, [1] * 4, Discrete(4), 40, [-1, 2, -3, 4], [2, 1, 3, 4]),
    "tanks": Task(tanks, [1] * 4, [1, 1, 0.7, 0.7], _ONE_SIDED, 300, [2, 1, 4, 3], [2, 1]),
    "crane": Task(crane, [0] * 4, [4, 0, 0.5, 0], _ONE, 1000, _NEGATED, [-1]),
    "swing_up": Task(swing_up, [0, 0, np.pi, 0], [0.2] * 4, _ONE, 400, [-1, -2, -3, 4, -5], [-1], _pole_shown),
    "beam": Task(beam, [0] * 4, [0.5, 0.2, 0.05, 0], Discrete(3), 1000, _NEGATED, [3, 2, 1]),
    "valley": Task(valley, [0, 0], [0.5, 0.01], Discrete(3), 400, [-1, -2], [3, 2, 1]),
    "unicycle": Task(unicycle, [0, 0], [2, 2], Box(np.array([0.0, -1]), np.ones(2), (2,)), 150, [1, -2], [1, -2]),
}
HELD_OUT = {
    "quadrotor": Task(quadrotor, [0] * 6, [1, 1, 0.3, 0, 0, 0], _ONE_SIDED, 250, [-1, 2, -3, -4, 5, -6], [2, 1]),
    "lander": Task(lander, [0, 2, 0, 0], [1.5, 0.5, 0.3, 0.3], Discrete(4), 200, [-1, 2, -3, 4], [1, 3, 2, 4]),
    "lane": Task(lane, [0] * 4, [0.3, 0.05, 0, 0.1], _ONE, 1000, _NEGATED, [-1]),
    "arm": Task(
        arm,
        [0] * 6,
        [np.pi, np.pi, 0, 0, 0.65, 0.65],
        _TWO,
        60,
        [1, 2, -3, -4, -5, -6, 7, -8, 9, -10],
        [-1, -2],
        _arm_shown,
    ),
}
