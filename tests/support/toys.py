"""Small environments that are written in a line or two, each with a symmetry that it may or may not have."""

from types import SimpleNamespace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from gymnax.environments import environment, spaces
from jax import random

import equijax as ej


class Case(NamedTuple):
    env: Any
    symmetry: ej.Symmetry
    limit: int = 50

    @property
    def params(self):
        return environment.EnvParams(max_steps_in_episode=self.limit)

    def check(self, **options):
        return ej.check_symmetry(self.env, self.params, self.symmetry, **options)


@struct.dataclass
class ToyState(environment.EnvState):
    fields: dict


class Toy(environment.Environment):
    """Its functions see the state's fields and the time `t` as attributes, and in a step `action` and `key` too."""

    def __init__(self, start, move, show, reward, ends, space):
        self.start, self.move, self.show, self.reward, self.ends, self.space = start, move, show, reward, ends, space

    def reset_env(self, key, params):
        state = ToyState(0, jax.tree.map(jnp.asarray, self.start(key)))
        return self.get_obs(state), state

    def step_env(self, key, state, action, params):
        keys, old = random.split(key, 3), SimpleNamespace(**state.fields)
        changed = self.move(SimpleNamespace(**state.fields, t=state.time, action=action, key=keys[0]))
        fields = {name: jnp.asarray(changed.get(name, own), own.dtype) for name, own in state.fields.items()}
        seen = {**fields, "t": state.time + 1, "action": action, "old": old}
        reward, ends = (
            self.reward(SimpleNamespace(**seen, key=keys[1])),
            self.ends(SimpleNamespace(**seen, key=keys[2])),
        )
        state = ToyState(state.time + 1, fields)
        return self.get_obs(state), state, jnp.float32(reward), jnp.asarray(ends), {}

    def get_obs(self, state, params=None, key=None):
        return jnp.asarray(self.show(SimpleNamespace(**state.fields, t=state.time)), jnp.float32)

    def action_space(self, params):
        return self.space


def chance(s, probability):
    return random.uniform(random.fold_in(s.key, 1)) < probability


def noise(s, shape=()):
    return random.normal(random.fold_in(s.key, 2), shape)


def signs(obs, action=(-1,)):
    return ej.Symmetry.from_generators([np.diag(obs)], [np.diag(action)])


def puck(
    push=lambda s: s.action[0],
    kick=lambda s: 0,
    bonus=lambda s: 0,
    ends=lambda s: False,
    show=lambda s: [s.x, s.v, abs(s.v)],
    mirror=(-1, -1, 1),
    more=lambda key: {},
    then=lambda s, x, v: {},
    limit=50,
):
    """The puck of the manual. `more` adds fields to its state, and `then` changes any field after a step."""

    def start(key):
        return {"x": random.uniform(key, minval=-1, maxval=1), "v": 0.0, **more(random.fold_in(key, 1))}

    def move(s):
        v = 0.9 * s.v + 0.2 * push(s) + kick(s)
        return {"x": s.x + 0.2 * v, "v": v} | then(s, s.x + 0.2 * v, v)

    toy = Toy(start, move, show, lambda s: bonus(s) - abs(s.x), ends, spaces.Box(-1.0, 1.0, (1,)))
    return Case(toy, signs(mirror), limit)


def corridor(goal, step=lambda s: 2 * s.action - 1, one_hot=False, cells=7):
    """Integer cells, from the middle. The observation is the offset from there, or one-hot."""
    middle = cells // 2
    toy = Toy(
        lambda key: {"x": middle},
        lambda s: {"x": jnp.clip(s.x + step(s), 0, cells - 1)},
        (lambda s: jnp.zeros(cells).at[s.x].set(1)) if one_hot else (lambda s: [s.x - middle]),
        lambda s: jnp.where(goal(s), 1, -0.1),
        goal,
        spaces.Discrete(2),
    )
    return Case(toy, ej.Symmetry.from_generators([np.eye(cells)[::-1] if one_hot else [[-1]]], [np.eye(2)[::-1]]))


def plane(turns=4, force=lambda s: 0, bonus=lambda s: 0, hide_velocity=False):
    """A point mass that is pushed in the plane, with a turn by a whole fraction of the circle."""
    angle = 2 * np.pi / turns
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])

    def move(s):
        v = 0.9 * s.v + 0.1 * (s.action + force(s))
        return {"p": s.p + 0.2 * v, "v": v}

    toy = Toy(
        lambda key: {"p": random.normal(key, (2,)), "v": jnp.zeros(2)},
        move,
        lambda s: s.p if hide_velocity else jnp.append(s.p, s.v),
        lambda s: bonus(s) - jnp.linalg.norm(s.p),
        lambda s: jnp.linalg.norm(s.p) > 4,
        spaces.Box(-np.inf, np.inf, (2,)),
    )
    return Case(toy, ej.Symmetry.from_generators([turn if hide_velocity else np.kron(np.eye(2), turn)], [turn]))


def pendulum(torque=lambda s: 0, bonus=lambda s: 0):
    """Its angle grows without bound, and shows as a cosine and a sine."""

    def move(s):
        w = 0.98 * s.w + 0.1 * (jnp.sin(s.angle) + s.action[0] + torque(s))
        return {"angle": s.angle + 0.2 * w, "w": w}

    toy = Toy(
        lambda key: {"angle": random.uniform(key, maxval=2 * np.pi), "w": 0.0},
        move,
        lambda s: [jnp.cos(s.angle), jnp.sin(s.angle), s.w],
        lambda s: jnp.cos(s.angle) + bonus(s),
        lambda s: False,
        spaces.Box(-1.0, 1.0, (1,)),
    )
    return Case(toy, signs([1, -1, -1]), 200)


MOVES = np.array([[-1, 0], [0, 1], [1, 0], [0, -1]])


def grid(size=5, walls=0.0, blocked=lambda s, cell: False, slips=lambda s: False, bonus=lambda s: 0, zoom=1):
    """A picture of an agent, a goal and random walls, in three channels. The symmetry is a quarter turn."""

    def start(key):
        keys = random.split(key, 3)
        cell, goal = (random.randint(own, (2,), 0, size) for own in keys[:2])
        board = {"board": random.bernoulli(keys[2], walls, (size, size)).astype(int)} if walls else {}
        return {"cell": cell, "goal": goal, **board}

    def move(s):
        cell = jnp.clip(s.cell + jnp.asarray(MOVES)[s.action], 0, size - 1)
        wall = s.board[cell[0], cell[1]] > 0 if walls else False
        return {"cell": jnp.where(wall | blocked(s, cell) | slips(s), s.cell, cell)}

    def show(s):
        pixels = np.arange(size * zoom) // zoom
        agent, goal = ((pixels[:, None] == own[0]) & (pixels == own[1]) for own in (s.cell, s.goal))
        return jnp.stack([agent, goal, s.board[pixels[:, None], pixels] if walls else 0 * goal], axis=-1)

    def arrived(s):
        return (s.cell == s.goal).all()

    toy = Toy(start, move, show, lambda s: arrived(s) + bonus(s), arrived, spaces.Discrete(4))
    turn = {"plane": [[[0, 1], [-1, 0]]], "shape": (size * zoom,) * 2}
    return Case(toy, ej.Symmetry.from_generators([np.eye(3)], [np.eye(4)[[3, 0, 1, 2]]], **turn))


def ring(springs=(1.0,) * 6):
    """Six masses, each tied to its neighbours and pushed by an action of its own. The symmetry shifts them round."""

    def move(s):
        v = 0.9 * s.v + 0.1 * (s.action + jnp.roll(s.x, 1) + jnp.roll(s.x, -1) - (2 + np.array(springs)) * s.x)
        return {"x": s.x + 0.2 * v, "v": v}

    toy = Toy(
        lambda key: {"x": random.normal(key, (6,)), "v": jnp.zeros(6)},
        move,
        lambda s: jnp.append(s.x, s.v),
        lambda s: -(s.x**2).sum(),
        lambda s: False,
        spaces.Box(-1.0, 1.0, (6,)),
    )
    shift = np.roll(np.eye(6), 1, axis=0)
    return Case(toy, ej.Symmetry.from_generators([np.kron(np.eye(2), shift)], [shift]))


def delayed(steps, mirror=(-1, -1, 1), action=(-1,)):
    """Each push waits in a queue that the observation hides."""
    case = puck(
        push=lambda s: s.queue[0],
        more=lambda key: {"queue": jnp.zeros(steps)},
        then=lambda s, x, v: {"queue": jnp.append(s.queue[1:], s.action)},
    )
    return case._replace(symmetry=signs(mirror, action))
