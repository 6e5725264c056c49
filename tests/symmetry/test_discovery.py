"""Discovery from random play, against groups that are known by other means."""

import tomllib

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.environments import spaces

import equijax as ej
from commands import equijax
from hidden_groups import HiddenGroup, elements_of
from structured import LEDGE, ledge
from toys import Toy

pytestmark = pytest.mark.usefixtures("brief_play")


def slider(show, start=lambda key: jax.random.uniform(key, (2,), minval=-1)):
    """Two like points, each pushed by its own action, and paid for their distances from 0."""
    env = Toy(
        lambda key: {"x": start(key)},
        lambda s: {"x": s.x + 0.1 * s.action},
        show,
        lambda s: -(s.x**2).sum() - s.x.prod(),
        lambda s: False,
        spaces.Box(-1.0, 1.0, (2,)),
    )
    return env, env.default_params.replace(max_steps_in_episode=10)


@pytest.mark.parametrize(("name", "group"), [("Acrobot-v1", "C2"), ("Reacher-misc", "D4 × C2")])
def test_it_finds_the_known_group_of_a_vector_environment(name, group):
    found = ej.discover_symmetry(*ej.make_env(name))
    assert found.name == group and elements_of(found.symmetry) == elements_of(ej.symmetry_of(name, full=True))


def test_it_pairs_the_coordinates_of_obstacles_that_moments_cannot_tell_apart():
    found = ej.discover_symmetry(*ej.make_env("Swimmer-misc"))
    assert elements_of(found.symmetry) == elements_of(ej.symmetry_of("Swimmer-misc", full=True))
    assert found.name == "D4 × S5" and found.subgroup.group.order == 8


def test_it_finds_the_flip_of_an_image():
    found = ej.discover_symmetry(*ej.make_env("Catch-bsuite"))
    assert found.generators == ({"obs_plane": [[1, 0], [0, -1]], "action_permutation": [2, 1, 0]},)


def test_it_finds_the_mirror_of_a_dict_with_an_image_and_a_mask():
    assert ej.discover_symmetry(*ledge()).symmetry == LEDGE


@pytest.mark.parametrize(("seed", "bump"), [(0, 0), (1, 0), (3, 0.5)])
def test_a_hidden_group_is_recovered_exactly_and_a_broken_map_is_not(seed, bump):
    env = HiddenGroup(seed, bump)
    assert (len(env.elements()) < len(env.matrices) - 1) == bool(bump)
    assert elements_of(ej.discover_symmetry(env).symmetry) == env.elements()


def test_constant_copied_and_rare_features_invent_nothing():
    def show(s):
        rare = jnp.float32([s.t == 9, s.t == 9]) * (abs(s.x.sum()) < jnp.array([0.01, 0.02]))
        return jnp.concatenate([s.x, -s.x, jnp.zeros(2), jnp.ones(2), rare])

    found = ej.discover_symmetry(*slider(show))
    assert found.name == "C2 × C2"
    np.testing.assert_array_equal(found.symmetry.obs.matrices[:, 4:, 4:], np.broadcast_to(np.eye(6), (4, 6, 6)))


def test_a_mirror_is_found_though_episodes_start_on_one_side():
    found = ej.discover_symmetry(*slider(lambda s: s.x, lambda key: jax.random.uniform(key, (2,)) + jnp.arange(2)))
    assert found.generators == ({"obs_signs": [-1, -1], "action_signs": [-1, -1]},)


def test_a_forgotten_swap_is_suggested():
    forgetful = ej.Symmetry.from_generators([np.eye(3)[[1, 0, 2]]], [np.eye(2)])
    env, params = slider(lambda s: jnp.append(s.x, s.x @ s.x))
    (finding,) = ej.check_symmetry(env, params, forgetful).findings
    assert finding.suggestion == {"obs_permutation": [1, 0, 2], "action_permutation": [1, 0]}


def test_the_command_writes_a_file_that_reads_back_and_replaces_none(tmp_path):
    done = equijax("discover", "--env", "CartPole-v1", "--out", "a.toml", cwd=tmp_path)
    assert done.returncode == 0 and "Found C2" in done.stdout
    assert ej.read_symmetry(tmp_path / "a.toml", *ej.make_env("CartPole-v1")) == ej.symmetry_of("CartPole-v1")
    for flags in (("--env", "CartPole-v1", "--out", "a.toml"), ("--env", "CartPole-v1", "--out", "a.json"), ()):
        assert equijax("discover", *flags, cwd=tmp_path).returncode == 2


def test_without_a_symmetry_nothing_is_written_or_trained(tmp_path):
    assert equijax("discover", "--env", "MountainCar-v0", "--out", "a.toml", cwd=tmp_path).returncode == 1
    done = equijax("train", "--env", "MountainCar-v0", "--symmetry", "auto", "--approximate", cwd=tmp_path)
    assert done.returncode == 1 and "nothing was trained" in done.stderr
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_run_keeps_what_it_discovered_and_resumes_without_searching(tmp_path):
    flags = ("--symmetry", "auto", "--seeds", 1, "--steps", 128, "--hidden", 2, "--out", tmp_path, "--resume", tmp_path)
    first, again = (equijax("train", *flags) for _ in range(2))
    assert "Looking for" in first.stdout and again.returncode == 0 and "Looking for" not in again.stdout
    kept = tomllib.loads((tmp_path / "run_symmetry.toml").read_text())
    assert kept == {"generator": [{"obs_signs": [-1] * 4, "action_permutation": [1, 0]}]}
