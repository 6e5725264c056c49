"""Named blocks with a typed [model] table, which needs no MuJoCo."""

import importlib.util

import numpy as np
import pytest

import equijax as ej
from equijax.experiments.checking import declared_symmetry
from equijax.experiments.config import resolve

BIPED = {"joint_permutation": [1, 0, 2], "joint_signs": [1, 1, -1], "action_signs": [-1], "foot_permutation": [1, 0]}
PENDULUM = 'blocks = ["scalar", { block = "odd_scalar", count = 2 }]\n[model]\naction_signs = [-1]'


def image_of_counting(rep):
    return rep.act(1, np.arange(1, rep.dim + 1)).tolist()


@pytest.mark.parametrize(
    ("block", "image"),
    [
        ("scalar", [1]),
        ("odd_scalar", [-1]),
        ({"block": "vector", "count": 2}, [1, -2, 3, 4, -5, 6]),
        ("planar_command", [1, -2, -3]),
        ("joints", [2, 1, -3]),
        ("actions", [-1]),
        ("feet", [2, 1]),
        ({"block": "feet", "of": "vector"}, [4, -5, 6, 1, -2, 3]),
        ({"block": "feet", "of": ["scalar", "odd_scalar"]}, [3, -4, 1, -2]),
        ("gait_phase", [2, 1, 4, 3]),
        ("gait_clock", [-1, -2]),
        ({"block": "height_scan", "x": 2, "y": 3, "fastest": "y"}, [3, 2, 1, 6, 5, 4]),
        ({"block": "height_scan", "x": 2, "y": 3, "fastest": "x"}, [5, 6, 3, 4, 1, 2]),
        ({"block": "history", "frames": 2, "by": "frame", "of": ["feet", "actions"]}, [2, 1, -3, 5, 4, -6]),
        ({"block": "history", "frames": 2, "by": "term", "of": ["feet", "actions"]}, [2, 1, 4, 3, -5, -6]),
    ],
)
def test_what_a_block_does(block, image):
    assert image_of_counting(ej.symmetry_from_blocks([block], BIPED).obs) == image


def test_rotations_are_mirrored_as_their_matrices_are():
    from scipy.spatial.transform import Rotation

    def features(rotation):
        xyzw = rotation.as_quat(canonical=True)
        return np.concatenate([np.roll(xyzw, 1), xyzw, rotation.as_rotvec(), rotation.apply([0, 0, -1])])

    rotation, flip = Rotation.from_rotvec([0.3, -0.7, 0.5]), np.diag([1, -1, 1])
    symmetry = ej.symmetry_from_blocks(["quaternion", "quaternion_xyzw", "pseudovector", "vector"], BIPED)
    mirrored = Rotation.from_matrix(flip @ rotation.as_matrix() @ flip)
    np.testing.assert_allclose(symmetry.obs.act(1, features(rotation)), features(mirrored))


def test_a_key_stands_for_its_blocks_in_later_keys():
    past = {"block": "history", "frames": 2, "by": "frame", "of": "state"}
    symmetry = ej.symmetry_from_blocks({"state": ["feet"], "past": ["odd_scalar", past]}, BIPED)
    assert image_of_counting(symmetry.obs["past"]) == [-1, 3, 2, 5, 4]


@pytest.mark.parametrize(
    ("blocks", "model", "message"),
    [
        (["scalar", "vectors"], BIPED, "Block 2 of the list: Unknown block 'vectors'. Did you mean 'vector'"),
        ({"a": ["b"], "b": ["scalar"]}, BIPED, "Block 1 of 'a': Unknown block 'b'"),
        ("vector", BIPED, "Expected a list of blocks"),
        ([{"scalar": 2}], BIPED, 'block = "scalar", count = 2'),
        ([{"block": "scalar", "size": 2}], BIPED, "Unknown option of scalar 'size'"),
        ([{"block": "scalar", "count": 0}], BIPED, "count must be a whole number"),
        ([{"block": "vector", "count": 10**12}], BIPED, "count must be at most"),
        ([{"block": "height_scan", "x": 2, "y": 3}], BIPED, "height_scan lacks fastest"),
        ([{"block": "history", "frames": 2, "by": "time", "of": "vector"}], BIPED, "Choose from: frame, term"),
        (["gait_phase"], {"action_signs": [-1]}, "needs the order of the feet"),
        (["joints"], {"action_signs": [-1]}, "add joint_permutation"),
        (["vector"], {}, "does not say how the actions move"),
        (["vector"], {"action_permutation": [1, 2, 0]}, "twice does not restore action 0"),
        (["vector"], {"action_permutation": [1, 0], "action_signs": [1, -1]}, "twice does not restore action 0"),
        (["vector"], {"action_permutation": [1, 0], "action_signs": [1]}, "Give equally many"),
        (["scalar"], {"action_signs": [1]}, "declare no symmetry"),
        (["vector"], None, "model must be a path"),
    ],
)
def test_a_fault_is_named(blocks, model, message):
    with pytest.raises(ej.InputError, match=message):
        ej.symmetry_from_blocks(blocks, model)


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "blocks.toml").write_text(text)
        return ej.read_symmetry(tmp_path / "blocks.toml", *ej.make_env("Pendulum-v1"))

    return read


def test_a_file_of_blocks_is_a_symmetry_file(read):
    assert read(PENDULUM) == ej.symmetry_of("Pendulum-v1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PENDULUM.replace("2", "3"), "blocks.toml: The observation has 3 features, .* 4: scalar 1, odd_scalar 3"),
        (PENDULUM.replace("[-1]", "[-1, 1]"), "has 1 actions, but the model gives 2"),
        (PENDULUM.replace("blocks =", "[blocks]\nstate ="), "The observation is one array"),
        (f'foot = ["left"]\n{PENDULUM}', "Unknown key 'foot'"),
        (f'feet = ["left"]\n{PENDULUM}', "feet refers to a MuJoCo model"),
        (f"{PENDULUM}\n[[generator]]", "Keep one of the two"),
        ('blocks = ["vector"]', 'none was found in this environment. Add model = "robot.xml"'),
        ('blocks = ["vector"]\nmodel = 3', "model must be a path in quotes"),
    ],
)
def test_a_fault_in_a_file_is_named(read, text, message):
    with pytest.raises(ej.InputError, match=message):
        read(text)


def test_a_model_file_needs_mujoco(read, monkeypatch):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(
        "importlib.util.find_spec", lambda name, *rest: None if name == "mujoco" else find_spec(name, *rest)
    )
    with pytest.raises(ej.InputError, match="uv sync --extra gymnasium"):
        read('model = "robot.xml"\nblocks = ["vector"]')


def test_go1s_built_in_mirror():
    symmetry = ej.symmetry_of("envpool/Go1JoystickFlatTerrain-v1")
    assert symmetry.approximate and symmetry == ej.symmetry_of("playground/Go1JoystickRoughTerrain")
    assert image_of_counting(symmetry.action) == [-4, 5, 6, -1, 2, 3, -10, 11, 12, -7, 8, 9]
    state = image_of_counting(symmetry.obs["state"])
    assert state[:12] == [1, -2, 3, -4, 5, -6, 7, -8, 9, -13, 14, 15] and state[45:] == [46, -47, -48]


def test_a_built_in_mirror_that_does_not_fit_stops_only_the_runs_that_use_it():
    class Longer(ej.Environment):
        def reset(self, key, num_envs):
            return {"state": np.zeros((num_envs, 96)), "privileged_state": np.zeros((num_envs, 123))}, None

        def step(self, state, actions, keys):
            raise NotImplementedError

    name = "envpool/Go1JoystickFlatTerrain-v1"
    assert declared_symmetry(resolve(env=name, network="mlp"), Longer()) is None
    with pytest.raises(ej.InputError, match=r"state 48, and these have .* state 96. Leave out the --env-params"):
        declared_symmetry(resolve(env=name), Longer())


def pasted(symmetry):
    exec(ej.symmetry_as_code(symmetry), names := {})
    return names


def test_pasted_lists_follow_the_stated_convention():
    turn = [[0, -1, 0], [0, 0, 1], [1, 0, 0]]  # not its own inverse, so the direction matters
    names = pasted(ej.Symmetry.from_generators([turn, -np.eye(3)], [[[1]], [[-1]]]))
    assert (names["obs_permutation_0"], names["obs_signs_0"], names["action_signs_1"]) == ([1, 2, 0], [-1, 1, 1], [-1])


def test_dicts_and_images_are_pasted_too():
    symmetry, x = ej.symmetry_of("playground/G1JoystickFlatTerrain"), np.arange(216)
    names = pasted(symmetry)
    image = names["obs_signs"]["privileged_state"] * x[names["obs_permutation"]["privileged_state"]]
    assert image.tolist() == symmetry.obs["privileged_state"].act(1, x).tolist()
    assert pasted(ej.symmetry_of("Catch-bsuite"))["obs_permutation"][:6] == [4, 3, 2, 1, 0, 9]


def test_a_symmetry_that_mixes_features_has_no_permutation():
    with pytest.raises(ej.InputError, match="mixes the features of 'obs'"):
        ej.symmetry_as_code(ej.Symmetry.from_generators([[[0.6, 0.8], [0.8, -0.6]]], [[[1]]]))
