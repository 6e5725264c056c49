"""False and true symmetries for the checker. The tests try a sample of them, and benchmarks/verdicts.py all."""

import jax.numpy as jnp
import numpy as np
from jax import random

from toys import chance, corridor, delayed, grid, noise, pendulum, plane, puck, ring


def at_either_end(s):
    return (s.x == 0) | (s.x == 6)


def bouncing(left, right):
    """Walls at ±2 that give back this share of the speed."""
    return lambda s, x, v: {"x": jnp.clip(x, -2, 2), "v": jnp.where(x < -2, -left * v, jnp.where(x > 2, -right * v, v))}


def random_sign(key):
    return random.rademacher(key, (), jnp.float32)


def cued(mirror):
    """A colour shows which side pays, and the state holds that side too."""
    return puck(
        more=lambda key: dict.fromkeys(["colour", "side"], random_sign(key)),
        show=lambda s: [s.x, s.v, s.colour],
        bonus=lambda s: s.side * s.x,
        mirror=mirror,
    )


def thermostat(drift):
    """Its state is a temperature in kelvin, and its observation the difference from the set point."""
    return puck(
        more=lambda key: {"kelvin": 293.15 + random.normal(key)},
        then=lambda s, x, v: {"kelvin": s.kelvin + 0.02 * s.action[0] + drift},
        show=lambda s: [s.x, s.v, s.kelvin - 293.15],
        mirror=(-1, -1, -1),
    )


FALSE = {
    "a motor that is 2% weaker to the left": puck(push=lambda s: s.action[0] * jnp.where(s.action[0] < 0, 0.98, 1)),
    "a dead zone for small pushes to the right": puck(
        push=lambda s: jnp.where((s.action[0] > 0) & (s.action[0] < 0.002), 0.5, s.action[0])
    ),
    "a motor that stalls at full power to the right": puck(push=lambda s: s.action[0] * (s.action[0] < 1)),
    "friction that depends on the direction": puck(kick=lambda s: -0.01 * jnp.maximum(s.v, 0)),
    "a narrow patch of mud": puck(kick=lambda s: -0.05 * s.v * (abs(s.x - 3) < 0.004)),
    "one wall is softer": puck(then=bouncing(0.8, 0.75)),
    "a teleporter": puck(then=lambda s, x, v: {"x": jnp.where(abs(x - 2) < 0.003, 0, x)}),
    "a small fee for turning round to the left": puck(bonus=lambda s: -0.02 * ((s.old.v > 0) & (s.v < 0))),
    "a hole that ends the episode": puck(ends=lambda s: abs(s.x + 4) < 0.005),
    "a fee for resting against the right wall": puck(then=bouncing(0, 0), bonus=lambda s: -1.0 * (s.old.x >= 2)),
    "a gust at one moment": puck(kick=lambda s: 0.1 * (s.t == 17)),
    "a prize on the right after 900 steps": puck(bonus=lambda s: 1.0 * ((s.t > 900) & (s.x > 0)), limit=1000),
    "a slope that grows with the time": puck(kick=lambda s: 1e-4 * s.t),
    "noise that is a fifth stronger on the right": puck(kick=lambda s: 0.1 * noise(s) * (1 + 0.2 * (s.x > 0))),
    "noise with a tenth of its size as bias": puck(kick=lambda s: 0.1 * (noise(s) + 0.1)),
    "noise whose upper tail is cut": puck(kick=lambda s: 0.1 * jnp.minimum(noise(s), 2.5)),
    "a narrow bump under noise": puck(kick=lambda s: 0.1 * noise(s) + 0.05 * (abs(s.x - 1) < 0.003)),
    "a kick in 4,000 steps under noise": puck(kick=lambda s: 0.05 * noise(s) + chance(s, 1 / 4000)),
    "a rare kick among larger even ones": puck(
        kick=lambda s: 3 * chance(s, 0.01) * jnp.sign(noise(s)) + 0.5 * (noise(s) > 3.1)
    ),
    "a random end that is likelier on the left": puck(ends=lambda s: chance(s, jnp.where(s.x < 0, 0.02, 0.01))),
    "a jackpot in 2,000 steps on the left": puck(bonus=lambda s: 50.0 * (chance(s, 1 / 2000) & (s.x < 0))),
    "a reward whose noise is larger on the left": puck(bonus=lambda s: noise(s) * jnp.where(s.x < 0, 1.5, 1)),
    "a shown clock, and a late fee on the right": puck(
        show=lambda s: [s.x, s.v, s.t / 50], bonus=lambda s: -1.0 * ((s.t > 45) & (s.x > 1))
    ),
    "a speedometer that reads 1% high to the right": puck(
        show=lambda s: [s.x, s.v, abs(s.v) + 0.01 * jnp.maximum(s.v, 0)]
    ),
    "a position that is clipped unevenly": puck(show=lambda s: [jnp.clip(s.x, -4, 5), s.v, abs(s.v)]),
    "a hidden mass, and a slope": puck(
        push=lambda s: s.action[0] / s.mass,
        more=lambda key: {"mass": 1 + 0.1 * random.uniform(key)},
        kick=lambda s: 0.1,
    ),
    "a hidden tally of steps on the right": puck(
        more=lambda key: {"tally": 0},
        then=lambda s, x, v: {"tally": s.tally + (x > 0)},
        bonus=lambda s: s.old.tally == 30,
    ),
    "pushes that wait 8 steps, declared unchanged": delayed(8, action=(1,)),
    "a cue that is declared unchanged": cued((-1, -1, 1)),
    "a slow drift far from zero": thermostat(0.003),
    "a corridor that slips more to the left": corridor(
        at_either_end, lambda s: (2 * s.action - 1) * ~chance(s, jnp.where(s.action == 0, 0.12, 0.1))
    ),
    "a one-hot corridor with a shortcut": corridor(
        at_either_end, lambda s: (2 * s.action - 1) * jnp.where((s.x == 4) & (s.action == 1), 2, 1), one_hot=True
    ),
    "a grid with one blocked cell": grid(blocked=lambda s, cell: (cell[0] == 1) & (cell[1] == 3)),
    "a grid where only moves up can slip": grid(slips=lambda s: (s.action == 0) & chance(s, 0.05)),
    "a maze that pays in one corner": grid(9, walls=0.2, bonus=lambda s: 0.1 * (s.cell == 0).all()),
    "a plane with more drag along one axis": plane(force=lambda s: -0.05 * s.v * np.array([1, 0])),
    "a plane whose noise lies along a diagonal": plane(force=lambda s: noise(s) * np.ones(2)),
    "a square target, declared with six turns": plane(6, bonus=lambda s: abs(s.p).max() < 0.5),
    "a pendulum with a ratchet": pendulum(torque=lambda s: -0.3 * ((s.w < 0) & (jnp.cos(s.angle) > 0.999))),
    "a ring with one spring 6% stiffer": ring((1, 1, 1.06, 1, 1, 1)),
}

TRUE = {
    "walls that bounce": puck(then=bouncing(0.8, 0.8)),
    "dry friction and a dead zone": puck(
        push=lambda s: s.action[0] * (abs(s.action[0]) > 0.3), kick=lambda s: -0.02 * jnp.sign(s.v)
    ),
    "a table that is centred at 10": puck(
        more=lambda key: {"far": 10 + random.uniform(key, minval=-1, maxval=1)},
        then=lambda s, x, v: {"far": s.far + 0.2 * v},
        show=lambda s: [s.x, s.v, s.far - 10],
        mirror=(-1, -1, -1),
        bonus=lambda s: abs(s.far - 10) < 0.5,
    ),
    "a shown clock, and a prize at the last step": puck(
        show=lambda s: [s.x, s.v, s.t / 50], bonus=lambda s: 10 * (s.t == 50) * (abs(s.x) < 1)
    ),
    "a motor that fades with the time": puck(push=lambda s: s.action[0] * 0.97**s.t, ends=lambda s: s.t > 40 + s.x**2),
    "heavy-tailed noise": puck(kick=lambda s: 0.01 * jnp.clip(random.cauchy(s.key), -1e3, 1e3)),
    "noise that grows with the speed": puck(kick=lambda s: 0.1 * abs(s.v) * noise(s)),
    "a kick in 5,000 steps, either way": puck(kick=lambda s: 2 * chance(s, 1 / 5000) * jnp.sign(noise(s))),
    "random ends and jackpots": puck(
        ends=lambda s: chance(s, 0.01 * abs(s.x)), bonus=lambda s: 100.0 * (noise(s) * jnp.sign(s.x) > 3)
    ),
    "a rounded observation": puck(show=lambda s: jnp.round(20 * jnp.array([s.x, s.v, abs(s.v)])) / 20),
    "a squashed observation": puck(show=lambda s: [jnp.tanh(s.x / 5), s.v**3 + s.v, abs(s.v)]),
    "a hidden mass": puck(push=lambda s: s.action[0] / s.mass, more=lambda key: {"mass": 1 + random.uniform(key)}),
    "a hidden goal on either side": puck(
        more=lambda key: {"goal": random_sign(key)}, bonus=lambda s: abs(s.x - s.goal) < 0.05
    ),
    "a cue that the state repeats": cued((-1, -1, -1)),
    "a state far from zero": thermostat(0),
    "a hidden wind from any direction": puck(
        more=lambda key: {"angle": random.uniform(key, maxval=2 * np.pi)}, kick=lambda s: 0.1 * jnp.sin(s.angle)
    ),
    "a hidden velocity": puck(show=lambda s: [s.x], mirror=(-1,)),
    "pushes that wait 8 steps": delayed(8),
    "a slippery one-hot corridor": corridor(
        at_either_end, lambda s: jnp.where(chance(s, 0.2), jnp.sign(noise(s)), 2 * s.action - 1), one_hot=True
    ),
    "a slippery grid": grid(slips=lambda s: chance(s, 0.1)),
    "a maze that is new in each episode": grid(9, walls=0.2),
    "a noisy plane with six turns": plane(6, force=lambda s: noise(s, (2,))),
    "a plane with a hidden velocity": plane(hide_velocity=True),
    "a pendulum that winds up": pendulum(bonus=lambda s: jnp.cos(s.angle) > 0.9),
    "a ring of masses": ring(),
}
