"""Symmetries that a careless check would misjudge."""

import gymnax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.environments import environment

import equijax as ej
from commands import python
from equijax.errors import InputError
from equijax.symmetry.checker.check import Checker
from equijax.symmetry.checker.two_sample import LEAST_OCCURRENCES, SIGNIFICANT, evidence, evidence_by_row
from equijax.symmetry.play.programs import EnvPrograms
from equijax.symmetry.play.transitions import rarest_first
from symmetry_cases import FALSE, TRUE, at_either_end
from toys import chance, corridor, puck

BLAMED = {
    "a goal at one end": (corridor(lambda s: s.x == 6), "reward"),
    "an end on one side, or by the clock": (puck(ends=lambda s: (s.x > 3) | (s.t >= 50)), "termination"),
    "a target beside a cost of time": (puck(bonus=lambda s: abs(s.x) - abs(s.x - 2) - 0.01 * s.t), "reward"),
    "a reward at the last step": (puck(bonus=lambda s: abs(s.x) + s.x * (s.t == 50)), "reward"),
    "a rare penalty": (puck(bonus=lambda s: -100 * (chance(s, 0.01) & (s.x > 0))), "reward"),
    "a rare kick": (puck(kick=lambda s: 2 * chance(s, 0.01)), "feature 1"),
    "a dead stop": (puck(then=lambda s, x, v: {"v": jnp.where(abs(x - 9) < 0.1, 0, v)}), "feature 1"),
    "a wall that is met exactly": (FALSE["a fee for resting against the right wall"], "reward"),
    "a bump under noise": (FALSE["a narrow bump under noise"], "feature 1"),
    "a drift in kelvin": (FALSE["a slow drift far from zero"], "feature 2"),
    "a hidden queue": (FALSE["pushes that wait 8 steps, declared unchanged"], "feature 0"),
    "a grid": (FALSE["a grid with one blocked cell"], "pixel (1, 3, 0)"),
}
PASSING = {
    "goals at both ends": corridor(at_either_end),
    "a clipped observation": puck(show=lambda s: [jnp.clip(s.x, -1, 1), s.v, abs(s.v)]),
    **{
        name: TRUE[name]
        for name in (
            "a rounded observation",
            "a shown clock, and a prize at the last step",
            "a plane with a hidden velocity",
        )
    },
}


@pytest.mark.parametrize("name", BLAMED)
def test_a_false_symmetry_fails_and_names_its_cause(name, request):
    if name in ("a grid", "a hidden queue"):  # their asymmetry is not rare
        request.getfixturevalue("brief_play")
    case, blamed = BLAMED[name]
    (finding,) = Checker(EnvPrograms(case.env, case.params)).check(case.symmetry).findings
    assert finding.verdict == "fail" and blamed in finding.disagreeing


@pytest.mark.parametrize("name", PASSING)
def test_a_true_symmetry_passes_on_every_transition(name):
    report = PASSING[name].check()
    assert report.verdict == "pass" and "131,072 of 131,072 random steps" in str(report)
    assert "rarer than 1 in 7,943 steps could have been missed" in str(report)


def test_a_narrow_penalty_fails_on_every_seed():
    case = puck(bonus=lambda s: -5 * (abs(s.x - 5) < 0.01))
    programs = EnvPrograms(case.env, case.params)
    assert {Checker(programs, seed).check(case.symmetry).verdict for seed in range(3)} == {"fail"}


def test_hidden_state_must_come_with_the_mirrored_observation(brief_play):
    report = FALSE["a cue that is declared unchanged"].check()
    assert report.verdict == "cannot tell" and "fields.side" in str(report)
    assert TRUE["a cue that the state repeats"].check() and TRUE["a hidden wind from any direction"].check()


def test_a_true_symmetry_does_not_fail_on_images_that_are_right_only_to_a_rounded_observation(monkeypatch, brief_play):
    monkeypatch.setattr("equijax.symmetry.checker.mirroring._visible_moves", lambda *_: [])
    assert TRUE["a rounded observation"].check().verdict == "cannot tell"


def test_hidden_velocities_pass_though_episodes_differ_in_length():
    env, params = gymnax.make("CartPole-v1")
    env.get_obs = lambda state, params=None, key=None: jnp.array([state.x, state.theta])
    assert ej.check_symmetry(env, params, ej.Symmetry.from_generators([-np.eye(2)], [np.eye(2)[::-1]]))


def test_an_angle_that_wraps_does_not_pass_and_gets_advice(brief_play):
    report = puck(show=lambda s: [s.x % (2 * np.pi), s.v, abs(s.v)]).check()
    assert not report and "(cos, sin)" in str(report)


@pytest.mark.parametrize("get_obs", [environment.Environment.get_obs, lambda self, state: self.shown(state)])
def test_discrete_states_need_no_modern_get_obs(get_obs, brief_play):
    for case, verdict in ((corridor(at_either_end), "pass"), (corridor(lambda s: s.x == 6), "fail")):
        toy = case.env

        class Older(environment.Environment):
            reset_env, step_env, action_space, shown = toy.reset_env, toy.step_env, toy.action_space, toy.get_obs

        Older.get_obs = get_obs
        assert case._replace(env=Older()).check().verdict == verdict


def test_large_images_and_states_are_checked_in_little_memory(request, monkeypatch):
    """256 × 256 × 3 pixels, and a map of 64 × 64 integers, compiled as for users."""
    monkeypatch.delenv("XLA_FLAGS")
    verdicts = "toys.grid(8, zoom=32).check().verdict, toys.grid(64, walls=0.2).check().verdict"
    code = f"import toys; print({verdicts}, open('/proc/self/status').read())"
    output = python("-c", code, cwd=request.config.rootpath / "tests/support").stdout.split()
    assert output[:2] == ["pass", "pass"] and int(output[output.index("VmHWM:") + 1]) < 2 * 2**20


def test_a_transition_beyond_the_limit_is_refused():
    with pytest.raises(InputError, match="limit is 2,097,152"):
        puck(more=lambda key: {"map": jnp.zeros(2**21)}).check()


def test_evidence_matches_the_chance_of_a_fair_coin():
    zeros = np.zeros(10_000, np.float32)
    for count in (10, LEAST_OCCURRENCES):
        assert evidence(zeros, np.append(zeros[count:], np.ones(count, np.float32)), 1e-3) == pytest.approx(
            count * np.log(2)
        )
    assert LEAST_OCCURRENCES * np.log(2) > SIGNIFICANT
    assert evidence(zeros, zeros + 9e-4, 1e-3) == 0


@pytest.mark.parametrize("draw", ["standard_normal", "standard_cauchy", "poisson"])
def test_samples_of_one_distribution_give_little_evidence(draw):
    samples = np.sort(getattr(np.random.default_rng(0), draw)(size=(100, 2, 1000)).astype(np.float32))
    assert max(evidence(*pair, 1e-6) for pair in samples) < SIGNIFICANT / 2


def test_counting_two_values_gives_the_evidence_of_the_general_test():
    first, second = (np.sort(np.random.default_rng(0).random((5, 500)) < p).astype(np.float32) for p in (0.01, 0.2))
    expected = [evidence(*pair, 1e-3) for pair in zip(first, second, strict=True)]
    np.testing.assert_allclose(evidence_by_row(first, second, np.full(5, 1e-3)), expected)


def test_rare_values_come_before_common_ones():
    signals = np.ones((1000, 2))
    signals[700, 0], signals[900, 1] = -1, 30
    assert set(rarest_first(signals)[:2]) == {700, 900}
