"""Discovery from MuJoCo models, against maps that were written from the joints' names, which the search never reads."""

import tomllib

import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium.envs.mujoco import MujocoEnv
from scipy.linalg import block_diag

import equijax as ej
from commands import equijax, python
from menagerie import LEGGED, permutation_by_names
from robot_maps import SWIMMER, VECTOR, WALKER, ant, humanoid, moved, reacher_turn, signed


@pytest.fixture(autouse=True)
def brief(monkeypatch, tmp_path):
    monkeypatch.setattr("equijax.symmetry.physics.simulator.STEPS", 1024)
    monkeypatch.chdir(tmp_path)


def has_element(symmetry, obs, action):
    pairs = zip(symmetry.obs.matrices, symmetry.action.matrices, strict=True)
    return any(np.array_equal(own, obs) and np.array_equal(moves, action) for own, moves in pairs)


@pytest.mark.parametrize(
    ("name", "maps", "order", "verdict"),
    [
        ("Walker2d-v5", [WALKER], 2, "pass"),
        ("Ant-v5", [ant(VECTOR, [3, 2, 1, 0], 1)], 2, "pass"),
        ("Swimmer-v5", [SWIMMER], 2, "pass"),
        ("Reacher-v5", [(signed(1, 1, -1, -1, 1, -1, -1, -1, 1, -1), -np.eye(2)), reacher_turn()], 8, "pass"),
        ("Humanoid-v5", [humanoid()], 2, "nearly"),
        ("InvertedPendulum-v5", [(-np.eye(4), -np.eye(1))], 2, "nearly"),
        ("InvertedDoublePendulum-v5", [(signed(-1, -1, -1, 1, 1, -1, -1, -1, -1), -np.eye(1))], 2, "nearly"),
    ],
)
def test_it_finds_the_symmetry_of_gymnasiums_robots(name, maps, order, verdict):
    found = ej.discover_symmetry(*ej.make_env(f"gymnasium/{name}"))
    assert (found.verdict, found.group.order) == (verdict, order), found
    assert all(has_element(found.symmetry, *own) for own in maps)
    assert name != "Ant-v5" or "The body has D4; the reward keeps only y → −y." in found.notes


@pytest.mark.parametrize("name", ["Hopper-v5", "HalfCheetah-v5"])
def test_a_robot_without_one_gets_none(name):
    found = ej.discover_symmetry(*ej.make_env(f"gymnasium/{name}"))
    assert found.verdict == "none" and "moves in a plane" in str(found)


def test_the_maps_follow_wrappers_that_reorder_features_and_actions():
    features, actions = moved(np.random.default_rng(0).permutation(17)), moved([2, 0, 1, 3, 5, 4], [1, -1, 1, 1, 1, 1])

    def make():
        env = gymnasium.make("Walker2d-v5")
        env = gymnasium.wrappers.TransformObservation(env, lambda obs: features @ obs, env.observation_space)
        return gymnasium.wrappers.TransformAction(env, lambda action: actions.T @ action, env.action_space)

    found = ej.discover_symmetry(make)
    assert has_element(found.symmetry, features @ WALKER[0] @ features.T, actions @ WALKER[1] @ actions.T)


def test_a_reward_that_prefers_one_leg_keeps_nothing():
    class Lopsided(gymnasium.Wrapper):
        def step(self, action):
            obs, reward, *rest = self.env.step(action)
            return obs, reward + 0.1 * action[0], *rest

    found = ej.discover_symmetry(lambda: Lopsided(gymnasium.make("Walker2d-v5")))
    assert found.verdict == "none" and "the reward keeps none of it" in str(found)


def test_a_forgotten_swap_of_the_actions_is_suggested():
    forgetful = ej.Symmetry.from_generators([block_diag(WALKER[0][:8, :8], np.eye(9))], [np.eye(6)])
    (finding,) = ej.check_symmetry(*ej.make_env("gymnasium/Walker2d-v5"), forgetful).findings
    assert finding.suggestion["action_permutation"] == [3, 4, 5, 0, 1, 2]


@pytest.mark.parametrize("robot", LEGGED)
def test_a_model_alone_gives_the_left_right_mirror(robot):
    done = equijax("discover", "--model", LEGGED[robot])
    mirror, model = tomllib.loads(done.stdout)["generator"][0], mujoco.MjModel.from_xml_path(str(LEGGED[robot]))
    names = [model.actuator(number).name for number in range(model.nu)]
    assert done.returncode == 3 and mirror["action_permutation"] == permutation_by_names(names)
    assert all(name in done.stdout for name in names)

    # The signs are right if the mirrored pose puts every joint's body at the mirrored place and turn.
    joints, data, poses = model.actuator_trnid[:, 0], mujoco.MjData(model), []
    angles, bodies = np.random.default_rng(0).uniform(0.3, 0.6, model.nu), model.jnt_bodyid[joints]
    for own in (0 * angles, angles, mirror["action_signs"] * angles[mirror["action_permutation"]]):
        data.qpos[model.jnt_qposadr[joints]] = model.qpos0[model.jnt_qposadr[joints]] + own
        mujoco.mj_kinematics(model, data)
        poses.append(data.xmat[bodies].reshape(-1, 3, 3))
    turns, images = (pose @ poses[0].transpose(0, 2, 1) for pose in poses[1:])
    np.testing.assert_allclose(VECTOR @ turns[mirror["action_permutation"]] @ VECTOR, images, atol=0.1)


def test_a_model_needs_no_jax():
    script = "import sys; from equijax.cli import main; main(sys.argv[1:]); assert 'jax' not in sys.modules"
    assert python("-c", script, "discover", "--model", LEGGED["Go1"]).returncode == 0


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        ("", 2, "There is no model at"),
        ("<mujoco><bodies/></mujoco>", 2, "MuJoCo cannot load"),
        ("<mujoco/>", 2, "has no actuators"),
        (
            '<mujoco><worldbody><body><joint name="a" axis="1 2 3"/><geom size="0.1" pos="1 0.3 0"/></body></worldbody>'
            '<actuator><motor joint="a"/></actuator></mujoco>',
            1,
            "No symmetry was found",
        ),
    ],
)
def test_a_model_that_gives_nothing_writes_nothing(text, status, message, tmp_path):
    (tmp_path / "robot.xml").write_text(text)
    done = equijax("discover", "--model", "robot.xml", "--out", "mirror.toml", cwd=tmp_path)
    assert done.returncode == status and message in done.stdout + done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["robot.xml"]


def test_a_tripod_has_six_elements_and_no_quarter_turn(tmp_path):
    leg = (
        '<body euler="0 0 {0}"><joint name="j{0}" axis="0 1 0" damping="1"/><geom size="0.1" pos="0.3 0 -0.1"/></body>'
    )
    legs, motors = ("".join(map(part.format, (0, 120, 240))) for part in (leg, '<motor joint="j{}" ctrlrange="-1 1"/>'))
    (tmp_path / "tripod.xml").write_text(
        f'<mujoco><worldbody><body><freejoint/><geom size="0.1"/>{legs}</body></worldbody>'
        f"<actuator>{motors}</actuator></mujoco>"
    )

    class Tripod(MujocoEnv):
        def reset_model(self):
            return self.data.qpos[7:].copy()

        def step(self, action):
            self.do_simulation(action, 1)
            return self.reset_model(), 0.0, False, False, {}

    found = ej.discover_symmetry(lambda: Tripod(str(tmp_path / "tripod.xml"), 1, gymnasium.spaces.Box(-9, 9, (3,))))
    assert found.name == "D3" and "The body has D3" in str(found) and "x ↔ y" not in str(found)
