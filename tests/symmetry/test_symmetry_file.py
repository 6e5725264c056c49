import gymnax
import numpy as np
import pytest

import equijax as ej


@pytest.fixture
def read(tmp_path):
    def read(text, env="Pendulum-v1"):
        (tmp_path / "symmetry.toml").write_bytes(text.encode())
        return ej.read_symmetry(tmp_path / "symmetry.toml", *gymnax.make(env))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "[[generator]]\nobs_signs = [1, -1, -1]\naction_signs = [-1]",
        "\ufeff[[generator]]\r\nobs_permutation=[0,1,2]\r\nobs_signs = [+1.0, -1, -1,]\r\naction_matrix = [[-1]]\r\n",
        "[[generator]]\nobs_matrix = [[1, 0, 0], [0, -1, 0], [0, 0, -1]]\naction_signs = [-1]",
    ],
)
def test_spellings_of_one_symmetry(read, text):
    assert read(text) == ej.symmetry_of("Pendulum-v1")


def test_signs_apply_after_the_permutation(read):
    symmetry = read("[[generator]]\nobs_permutation = [1, 2, 0]\nobs_signs = [1, 1, -1]")
    assert symmetry.obs.act(1, np.array([10, 20, 30])).tolist() == [20, 30, -10]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("obs_signs = [1, -1]", "generator 1: obs_signs has 2 entries, but the environment needs 3"),
        ("obs_permutation = [0, 1, 1]", "generator 1: obs_permutation repeats 1 and lacks 2"),
        ("obs_permutation = [1, 2, 3]", "obs_permutation lacks 0"),
        ("obs_sign = [1, 1, 1]", "generator 1: Unknown key 'obs_sign'. Did you mean 'obs_signs'"),
        ("obs_signs = [1, 0, 1]", "obs_signs has 0"),
        ("obs_signs = ['+', '-', '-']", "obs_signs to be numbers"),
        ("action_signs = -1", "action_signs to be numbers"),
        (
            "obs_matrix = [[0.5403023, -0.841471, 0], [0.841471, 0.5403023, 0], [0, 0, 1]]",
            "generator 1: no power of obs_matrix",
        ),
        ("obs_matrix = [[1, 0, 0], [1, -1, 0], [0, 0, 1]]", "finite group"),
        ("action_matrix = [[-1]]\naction_signs = [1]", "cannot be combined"),
    ],
)
def test_a_faulty_entry_is_named(read, entry, message):
    with pytest.raises(ej.InputError, match=message):
        read(f"[[generator]]\nobs_signs = [1, -1, -1]\n[[generator]]\n{entry}")


@pytest.mark.parametrize("text", ["", "[generator]\nobs_signs = [1, -1, -1]", "obs_signs = [1, -1, -1]"])
def test_a_file_needs_generator_tables(read, text):
    with pytest.raises(ej.InputError, match=r"\[\[generator\]\]"):
        read(text)


def test_the_identity_is_no_symmetry(read):
    with pytest.raises(ej.InputError, match="declares no symmetry"):
        read("[[generator]]")


def test_discrete_actions_have_no_signs(read):
    with pytest.raises(ej.InputError, match=r"Generator 0 .*action_permutation"):
        read("[[generator]]\naction_signs = [-1, -1]", "CartPole-v1")


@pytest.mark.parametrize(
    ("env", "text"),
    [
        ("Catch-bsuite", "action_permutation = [2, 1, 0]"),
        ("SpaceInvaders-MinAtar", "obs_permutation = [0, 1, 3, 2, 4, 5]\naction_permutation = [0, 2, 1, 3]"),
    ],
)
def test_a_file_flips_columns_and_swaps_channels(read, env, text):
    assert read(f"[[generator]]\nobs_plane = [[1, 0], [0, -1]]\n{text}", env) == ej.symmetry_of(env)


@pytest.mark.parametrize(
    ("env", "text", "message"),
    [
        ("Pendulum-v1", "obs_plane = [[1, 0], [0, -1]]", "are not images"),
        ("Catch-bsuite", "obs_plane = [[0, 1], [-1, 0]]", "got 10 × 5"),
        ("Catch-bsuite", "obs_plane = [1, -1]", "a flip or a quarter turn"),
        ("Catch-bsuite", "obs_plane = [[1, 1], [0, -1]]", "a flip or a quarter turn"),
        ("Snake-misc", "obs_plane = [[1, 0], [0, -1]]\nobs_permutation = [1, 0]", "needs 3 .one per channel"),
    ],
)
def test_a_faulty_image_symmetry_is_named(read, env, text, message):
    with pytest.raises(ej.InputError, match=message):
        read(f"[[generator]]\n{text}", env)
