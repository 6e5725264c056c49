import functools

import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct
from gymnax.environments import environment, spaces
from gymnax.wrappers.purerl import LogWrapper

import equijax as ej
from equijax.symmetry.checker.check import Checker
from equijax.symmetry.known import KNOWN
from equijax.symmetry.play.programs import EnvPrograms
from probes import DoubledRewards

pytestmark = pytest.mark.usefixtures("brief_play")

MIRROR = ej.Symmetry.from_generators([-np.eye(2)], [-np.eye(1)])


@functools.cache
def checker_of(name):
    return Checker(EnvPrograms(*gymnax.make(name)))


def one_generator(obs, action):
    return ej.Symmetry.from_generators([obs], [action])


@pytest.mark.parametrize("name", [name for name, known in KNOWN.items() if not known.shape])
def test_every_shipped_symmetry_passes_and_its_corruptions_fail(name):
    """With several generators, they take turns over the features. benchmarks/checker.py tries every pair."""
    checker = checker_of(name)
    assert checker.check(ej.symmetry_of(name, full=True)).verdict == "pass"
    generators = KNOWN[name].generators
    for number, (obs, action) in enumerate(generators):
        wrong_action = np.eye(len(action)) if (action != np.eye(len(action))).any() else -action
        flips = 1 - 2 * np.eye(len(obs))[number :: len(generators)]
        for generator in [*((signs[:, None] * obs, action) for signs in flips), (obs, wrong_action)]:
            assert checker.check(one_generator(*generator)).verdict == "fail"


def test_a_failure_names_the_feature_and_suggests_the_right_signs():
    report = ej.check_symmetry(*gymnax.make("Pendulum-v1"), one_generator(np.diag([1, 1, -1]), [[-1]]))
    (finding,) = report.findings
    assert not report and "feature 1" in finding.disagreeing and "reward" not in finding.disagreeing
    assert finding.suggestion == {"obs_signs": [1, -1, -1], "action_signs": [-1]}
    assert "obs_signs = [1, -1, -1]" in str(report) and "feature 2 from -8 to 8" in str(report)


def test_a_forgotten_action_map_is_suggested():
    (finding,) = ej.check_symmetry(*gymnax.make("CartPole-v1"), one_generator(-np.eye(4), np.eye(2))).findings
    assert finding.suggestion == {"obs_signs": [-1] * 4, "action_permutation": [1, 0]}


def test_mountain_car_is_not_mirrored():
    report = ej.check_symmetry(*gymnax.make("MountainCar-v0"), one_generator(-np.eye(2), np.eye(3)[::-1]))
    assert report.verdict == "fail" and report.findings[0].suggestion is None


def test_wrappers_are_checked_as_they_are():
    env, params = gymnax.make("CartPole-v1")
    assert ej.check_symmetry(DoubledRewards(LogWrapper(env)), params, ej.symmetry_of("CartPole-v1"))


def test_integer_state_is_judged_with_and_without_a_map():
    checker = checker_of("Catch-bsuite")
    flip = one_generator(np.eye(50)[np.arange(50).reshape(10, 5)[:, ::-1].ravel()], np.eye(3)[::-1])

    def state_map(_, state):
        return state.replace(ball_x=4 - state.ball_x, paddle_x=4 - state.paddle_x)

    for given in (None, state_map):
        assert checker.check(flip, given).verdict == "pass"
        assert checker.check(one_generator(flip.obs.generators[0], np.eye(3)), given).verdict == "fail"
    with pytest.raises(ej.InputError, match="AttributeError"):
        checker.check(flip, lambda _, state: state.ball)


@struct.dataclass
class SliderState(environment.EnvState):
    x: jax.Array
    v: jax.Array
    hidden: jax.Array


class Slider(environment.Environment):
    """A mass on a spring that always starts on the right. Each hook can break the mirror, or only hide it."""

    def __init__(self, push=lambda key, state: 0.0, reward=lambda x: -(x**2), ends=lambda x: jnp.abs(x) > 3, **options):
        self.push, self.reward, self.ends, self.options = push, reward, ends, options

    def reset_env(self, key, params):
        hidden = self.options.get("hidden", lambda key: 0.0)(key)
        state = SliderState(0, jax.random.uniform(key, minval=0.5, maxval=1), jnp.float32(0), jnp.asarray(hidden))
        return self.observe(key, state, None, params), state

    def step_env(self, key, state, action, params):
        dt = self.options.get("dt", 0.1)
        v = state.v + dt * (action[0] - 0.3 * state.x + self.push(key, state))
        state = state.replace(time=state.time + 1, x=state.x + dt * v, v=v)
        return self.observe(key, state, action, params), state, self.reward(state.x), self.ends(state.x), {}

    def observe(self, key, state, action, params):
        return jnp.array([state.x, state.v]) + self.options.get("blur", 0) * jax.random.normal(key, (2,))

    def action_space(self, params):
        return spaces.Box(-1.0, 1.0, (1,))


def slider_report(env, symmetry=MIRROR, **options):
    return ej.check_symmetry(env, environment.EnvParams(max_steps_in_episode=100), symmetry, **options)


@pytest.mark.parametrize(
    ("env", "verdict"),
    [
        (Slider(), "pass"),
        (Slider(lambda key, state: jax.random.normal(key)), "pass"),
        (
            Slider(lambda key, state: jax.random.choice(key, jnp.array([-9.0, 0, 9]), p=jnp.array([1, 98, 1]) / 100)),
            "pass",
        ),
        (Slider(lambda key, state: state.hidden, hidden=jax.random.normal), "pass"),
        (Slider(lambda key, state: state.hidden, hidden=lambda key: 1), "cannot tell"),
        (Slider(blur=0.1), "cannot tell"),
        (Slider(lambda key, state: jnp.sin(np.pi * state.time / 4)), "cannot tell"),
        (Slider(lambda key, state: jax.random.normal(state.hidden), hidden=lambda key: key), "pass"),
    ],
    ids=[
        "asymmetric resets",
        "noise",
        "rare kicks",
        "hidden wind",
        "hidden constant",
        "noisy observations",
        "wind by the clock",
        "a key in the state",
    ],
)
def test_a_true_symmetry_never_fails(env, verdict):
    assert slider_report(env).verdict == verdict


def test_a_state_map_decides_hidden_state_and_noisy_observations():
    env = Slider(lambda key, state: state.hidden, hidden=jax.random.normal, blur=0.1)
    assert slider_report(env, state_map=lambda _, s: s.replace(x=-s.x, v=-s.v, hidden=-s.hidden)).verdict == "pass"
    assert slider_report(env, state_map=lambda _, s: s.replace(x=-s.x, v=-s.v)).verdict == "fail"


@pytest.mark.parametrize(
    ("env", "blamed"),
    [
        (Slider(lambda key, state: 0.01), "feature 1"),
        (Slider(lambda key, state: 0.2 + jax.random.normal(key)), "feature 1"),
        (Slider(lambda key, state: jax.random.exponential(key) - 1), "feature 1"),
        (Slider(reward=lambda x: 1.0 * (x > 2.5)), "reward"),
        (Slider(reward=lambda x: 0.01 * x - 1000 * (jnp.abs(x) > 3)), "reward"),
        (Slider(ends=lambda x: (x > 3) | (x < -2.5)), "termination"),
        (Slider(lambda key, state: state.hidden, hidden=jax.random.normal, reward=lambda x: x), "reward"),
    ],
    ids=[
        "1% bias",
        "biased noise",
        "skewed noise",
        "rare reward",
        "beside a huge penalty",
        "uneven walls",
        "behind hidden state",
    ],
)
def test_a_broken_symmetry_is_blamed_on_its_cause(env, blamed):
    (finding,) = slider_report(env).findings
    assert finding.verdict == "fail" and blamed in finding.disagreeing


def test_a_small_time_step_hides_nothing():
    report = slider_report(Slider(dt=0.002), one_generator(np.diag([1, -1]), [[-1]]))
    assert report.verdict == "fail"


def test_with_a_state_map_an_action_is_followed_through_hidden_state():
    env = Slider()
    step_env = env.step_env
    # The action waits in the hidden state for one step.
    env.step_env = lambda key, state, action, params: step_env(
        key, state.replace(hidden=action[0]), state.hidden[None], params
    )

    def state_map(_, state):
        return state.replace(x=-state.x, v=-state.v, hidden=-state.hidden)

    assert slider_report(env, state_map=state_map).verdict == "pass"
    assert slider_report(env, one_generator(-np.eye(2), np.eye(1)), state_map=state_map).verdict == "fail"


@pytest.mark.parametrize("odds", [[1, 1, 1], [1, 1, 2]])
def test_an_integer_that_shows_only_in_part_counts_as_hidden(odds):
    def wind(key):
        return jax.random.categorical(key, np.log(np.float32(odds))) - 1

    env = Slider(lambda key, state: state.hidden, hidden=wind)
    env.observe = lambda key, state, action, params: jnp.array([state.x, state.v, state.hidden != 0])
    verdict = slider_report(env, one_generator(np.diag([-1, -1, 1]), [[-1]])).verdict
    assert verdict == "cannot tell" or (verdict == "pass" and odds[0] == odds[2])


def test_a_reward_that_is_not_finite_is_named():
    with pytest.raises(ej.InputError, match="reward is NaN"):
        slider_report(Slider(reward=jnp.sqrt))


def test_an_index_is_checked_one_hot():
    transpose = one_generator(np.eye(16)[np.arange(16).reshape(4, 4).T.ravel()], np.eye(4)[::-1])
    assert checker_of("FrozenLake-misc").check(transpose).verdict == "fail"  # its holes lie unevenly
