"""The checker on Gymnasium's environments."""

import json
import math
from functools import partial
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.mujoco import MujocoEnv
from scipy.linalg import block_diag

import equijax as ej
from commands import equijax
from robot_maps import LEGS, SWIMMER, VECTOR, WALKER, ant, humanoid, moved, reacher_turn, signed

pytestmark = pytest.mark.filterwarnings("ignore:.*Box observation space m")


WALKER_FILE = """
[[generator]]
obs_permutation = [0, 1, 5, 6, 7, 2, 3, 4, 8, 9, 10, 14, 15, 16, 11, 12, 13]
action_permutation = [3, 4, 5, 0, 1, 2]
"""


def negated(matrix, row):
    return matrix * np.where(np.arange(len(matrix)) == row, -1, 1)[:, None]


def check(env, obs, action, **options):
    make = partial(gymnasium.make, env) if isinstance(env, str) else env
    obs = {key: [matrix] for key, matrix in obs.items()} if isinstance(obs, dict) else [obs]
    return ej.check_symmetry(make, None, ej.Symmetry.from_generators(obs, [action]), **options)


def changed(name, change):
    """A function that makes the environment with a change to its model."""

    def make():
        env = gymnasium.make(name)
        change(env.unwrapped.model)
        return env

    return make


@pytest.fixture(autouse=True)
def brief(monkeypatch, tmp_path):
    monkeypatch.setattr("equijax.symmetry.physics.simulator.STEPS", 1024)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "maps", "verdict"),
    [
        ("Walker2d-v5", WALKER, "pass"),
        ("Ant-v5", ant(VECTOR, [3, 2, 1, 0], 1), "pass"),
        ("Swimmer-v5", SWIMMER, "pass"),
        ("Reacher-v5", (signed(1, 1, -1, -1, 1, -1, -1, -1, 1, -1), -np.eye(2)), "pass"),
        ("Reacher-v5", reacher_turn(), "pass"),
        ("Humanoid-v5", humanoid(), "nearly"),
        ("InvertedPendulum-v5", (-np.eye(4), -np.eye(1)), "nearly"),
        ("InvertedDoublePendulum-v5", (signed(-1, -1, -1, 1, 1, -1, -1, -1, -1), -np.eye(1)), "nearly"),
        ("Hopper-v5", (signed(1, -1, -1, -1, -1, -1, 1, -1, -1, -1, -1), -np.eye(3)), "fail"),
        ("HalfCheetah-v5", WALKER, "fail"),
        ("Walker2d-v5", (WALKER[0], negated(LEGS, 2)), "fail"),
        ("CartPole-v1", (-np.eye(4), moved([1, 0])), "pass"),
        ("Acrobot-v1", (signed(1, -1, 1, -1, -1, -1), moved([2, 1, 0])), "pass"),
        ("Pendulum-v1", (signed(1, -1, 1), -np.eye(1)), "fail"),
        ("MountainCar-v0", (-np.eye(2), moved([2, 1, 0])), "fail"),
    ],
)
def test_verdicts(name, maps, verdict):
    report = check(name, *maps)
    assert report.verdict == verdict, report
    assert bool(report) == (verdict != "fail")


@pytest.mark.parametrize("name", ["Walker2d-v4", "Walker2d-v5"])
def test_a_wrong_sign_is_named_and_corrected(name):
    (finding,) = check(name, negated(WALKER[0], 9), LEGS).findings
    assert (finding.verdict, finding.disagreeing) == ("fail", ("feature 9",))
    assert finding.suggestion.keys() == {"obs_permutation", "action_permutation"}


def test_a_symmetry_of_the_body_that_the_reward_breaks():
    (finding,) = check("Ant-v5", *ant(signed(-1, 1, 1), [1, 0, 3, 2], -1)).findings
    assert (finding.verdict, finding.disagreeing) == ("fail", ("reward",))


def test_a_hidden_heading_does_not_turn_walking_backwards_into_walking_forwards():
    """With its joints alone in view, a turned ant that walks backwards earns what one that walks forwards does."""
    obs, action = ant(signed(-1, 1, 1), [1, 0, 3, 2], -1)
    seen = np.r_[5:13, 19:27]

    def make():
        env = gymnasium.make("Ant-v5")
        return wrappers.TransformObservation(env, lambda x: x[seen], spaces.Box(-np.inf, np.inf, (16,), float))

    assert check(make, obs[seen][:, seen], action).findings[0].disagreeing == ("reward",)


def test_nearly_is_reported_by_check_and_recorded_by_train(tmp_path):
    (tmp_path / "legs.toml").write_text(WALKER_FILE)
    common = ["--env", "gymnasium/Walker2d-v4", "--symmetry", "legs.toml"]
    friction = "friction of geoms foot_geom and foot_left_geom: 0.9 and 1.9"
    checked = equijax("check", *common)
    assert (checked.returncode, checked.stdout.splitlines()[-1]) == (0, "Verdict: nearly")
    assert friction in checked.stdout
    sizes = ["--seeds", 1, "--num-envs", 2, "--rollout-steps", 8, "--steps", 32]
    trained = equijax("train", *common, *sizes, "--out", "run")
    assert trained.returncode == 0, trained.stderr
    assert friction in trained.stdout + trained.stderr
    assert json.loads((tmp_path / "run/run.json").read_text())["symmetry_verdict"] == "nearly"


@pytest.mark.parametrize(
    ("kind", "name", "field", "factor", "verdict"),
    [
        ("actuator", 0, "gear", 0.95, "nearly"),
        ("actuator", 0, "gear", 0.5, "fail"),
        ("body", "foot", "mass", 2, "fail"),
        ("geom", "foot_geom", "friction", 0.1, "fail"),
        ("joint", "thigh_joint", "damping", 300, "fail"),
    ],
)
def test_how_lopsided_a_model_may_be(kind, name, field, factor, verdict):
    def change(model):
        getattr(getattr(model, kind)(name), field)[:] *= factor

    (finding,) = check(changed("Walker2d-v5", change), *WALKER).findings
    assert finding.verdict == verdict, finding
    assert field in finding.differences[0]


def test_a_gross_difference_that_play_never_feels_is_no_pass():
    def change(model):
        model.joint("thigh_joint").range[0] = -20
        model.joint("thigh_left_joint").range[0] = -30

    assert check(changed("Walker2d-v5", change), *WALKER).verdict == "cannot tell"


def test_a_model_with_meshes(tmp_path):
    """The feet are meshes, one a little thinner, and no mean of two meshes can be taken."""
    corners = np.array([(x, y, z) for x in (-0.1, 0.1) for y in (-0.05, 0.05) for z in (-0.06, 0.06)])
    xml = (Path(gymnasium.__file__).parent / "envs/mujoco/assets/walker2d_v5.xml").read_text()
    spec = mujoco.MjSpec.from_string(xml)
    for name, vertices in (("foot_geom", corners), ("foot_left_geom", corners * [1, 1, 0.98])):
        spec.add_mesh(name=name, uservert=vertices.ravel())
        geom = spec.geom(name)
        geom.type, geom.meshname, geom.quat = mujoco.mjtGeom.mjGEOM_MESH, name, [1, 0, 0, 0]
    (tmp_path / "meshes.xml").write_text(spec.to_xml())
    (finding,) = check(partial(gymnasium.make, "Walker2d-v5", xml_file=str(tmp_path / "meshes.xml")), *WALKER).findings
    assert finding.verdict == "nearly", finding
    assert "spheres" in finding.differences[0]


class Lopsided(gymnasium.Wrapper):
    """Now and then it treats the right leg differently."""

    def __init__(self, env, place):
        super().__init__(env)
        self.place = place

    def step(self, action):
        obs, reward, terminated, truncated, info = self.env.step(action)
        rare = obs[2] < -0.5
        if self.place == "reward":
            return obs, reward - 0.1 * rare, terminated, truncated, info
        return obs, reward, bool(terminated or rare), truncated, info


@pytest.mark.parametrize("place", ["reward", "termination"])
def test_a_lopsided_task_is_not_excused_by_a_lopsided_model(place):
    (finding,) = check(lambda: Lopsided(gymnasium.make("Walker2d-v4"), place), *WALKER).findings
    assert (finding.verdict, finding.disagreeing) == ("fail", (place,))


def test_wrappers_and_a_dict_observation():
    def make():
        env = wrappers.TransformReward(gymnasium.make("Swimmer-v5"), np.tanh)
        env = wrappers.TransformAction(env, lambda action: action[::-1] ** 3, env.action_space)
        box = spaces.Box(-np.inf, np.inf, (3,), np.float32)
        space = spaces.Dict({"speeds": box, "angles": box})
        return wrappers.TransformObservation(
            env, lambda x: {"speeds": np.float32(x[3:6]), "angles": np.sin(x[:3], dtype="f")}, space
        )

    assert check(make, {"angles": -np.eye(3), "speeds": signed(1, -1, -1)}, -np.eye(2)).verdict == "pass"
    (finding,) = check(make, {"angles": -np.eye(3), "speeds": -np.eye(3)}, -np.eye(2)).findings
    assert finding.disagreeing == ("speeds feature 0",)


class Commanded(gymnasium.Wrapper):
    """Each episode asks for a sideways speed, which follows the other features."""

    def __init__(self, env, choices):
        super().__init__(env)
        self.choices, self.observation_space = choices, spaces.Box(-np.inf, np.inf, (9,), float)

    def reset(self, **options):
        obs, info = self.env.reset(**options)
        self.command = self.np_random.choice(self.choices)
        return np.append(obs, self.command), info

    def step(self, action):
        obs, _, *rest = self.env.step(action)
        return np.append(obs, self.command), -abs(obs[4] - self.command), *rest


class Smooth(gymnasium.Wrapper):
    """It penalises a change of action."""

    last = 0

    def step(self, action):
        obs, reward, *rest = self.env.step(action)
        reward, self.last = reward - np.square(action - self.last).sum(), action
        return obs, reward, *rest

    def reset(self, **options):
        self.last = 0
        return self.env.reset(**options)


def noisy(env):
    return wrappers.TransformObservation(env, lambda x: x + env.np_random.normal(0, 0.01, 8), env.observation_space)


@pytest.mark.parametrize(
    ("wrap", "obs", "verdict"),
    [
        (partial(wrappers.FrameStackObservation, stack_size=2), np.kron(np.eye(2), SWIMMER[0]), "cannot tell"),
        (noisy, SWIMMER[0], "cannot tell"),
        (partial(Commanded, choices=[-1.0, 0.0, 1.0]), block_diag(SWIMMER[0], -1), "cannot tell"),
        (partial(Commanded, choices=[1.0]), block_diag(SWIMMER[0], -1), "cannot tell"),
        (Smooth, SWIMMER[0], "pass"),
        (Smooth, negated(SWIMMER[0], 3), "fail"),
    ],
)
def test_state_that_cannot_be_set(wrap, obs, verdict):
    report = check(lambda: wrap(gymnasium.make("Swimmer-v5")), obs, SWIMMER[1])
    assert report.verdict == verdict, report
    assert verdict != "cannot tell" or "--approximate" in str(report)


class Carts(MujocoEnv):
    """Two carts with slow motors, and a goal at x = 1 or on either side."""

    CART = '<body pos="0 {0} 0"><joint name="{0}" type="slide" axis="1 0 0" damping="1"/><geom size=".1"/></body>'
    MOTOR = '<general joint="{0}" ctrlrange="-1 1" dyntype="filter" dynprm="0.1" gear="9"/>'

    def __init__(self, sides=(-1, 1), shows_goal=True):
        self.sides, self.shows_goal = sides, shows_goal
        super().__init__(__file__, 1, spaces.Box(-np.inf, np.inf, (5,), float))

    def _initialize_simulation(self):
        carts, motors = ("".join(map(part.format, [0, 3])) for part in (self.CART, self.MOTOR))
        model = mujoco.MjModel.from_xml_string(
            f'<mujoco><option timestep="0.02"/><worldbody>{carts}<body mocap="true"/></worldbody>'
            f"<actuator>{motors}</actuator></mujoco>"
        )
        return model, mujoco.MjData(model)

    def reset_model(self):
        self.data.mocap_pos[0, 0] = self.np_random.choice(self.sides)
        return self.observed()

    def observed(self):
        return np.r_[self.data.qpos, self.data.qvel, self.data.mocap_pos[0, 0] * self.shows_goal]

    def step(self, action):
        self.do_simulation(action, 1)
        return self.observed(), -abs(self.data.qpos[0] - self.data.mocap_pos[0, 0]), False, False, {}


@pytest.mark.parametrize(
    ("options", "obs", "action", "verdict"),
    [
        ({"sides": [1]}, -np.eye(5), -np.eye(2), "pass"),
        ({"shows_goal": False}, -np.eye(5), -np.eye(2), "pass"),
        ({"sides": [1], "shows_goal": False}, -np.eye(5), -np.eye(2), "not pass"),
        ({}, -np.eye(5), signed(-1, 1), "fail"),
        ({}, signed(1, -1, 1, -1, 1), signed(1, -1), "pass"),
    ],
    ids=["seen goal", "hidden goal", "hidden goal on one side", "wrong action behind a filter", "one cart of two"],
)
def test_several_trees_and_hidden_state(options, obs, action, verdict):
    report = check(partial(Carts, **options), obs, action)
    assert not report if verdict == "not pass" else report.verdict == verdict, report


class Tank(gymnasium.Env):
    """A buoy in a tank that drains. A negative level, which the checker is bound to try, raises an error."""

    action_space, observation_space = spaces.Box(-1, 1, (1,)), spaces.Box(-np.inf, np.inf, (2,), float)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.uniform([-1, 1], [1, 2])
        return self.state, {}

    def step(self, action):
        place, level = self.state
        self.state = np.array([place + action[0] * math.sqrt(level), 0.99 * level])
        return self.state, -abs(place), False, False, {}


def test_an_impossible_state_is_no_mirror_image():
    assert check(Tank, signed(-1, 1), -np.eye(1)).verdict == "pass"
    assert check(Tank, signed(-1, -1), -np.eye(1)).verdict == "fail"


def test_the_model_is_left_as_it_was_and_no_log_is_written(tmp_path):
    shared = gymnasium.make("Walker2d-v4").unwrapped.model
    before = shared.__getstate__()

    def make():
        env = gymnasium.make("Walker2d-v4")
        env.unwrapped.model = shared
        return env

    assert check(make, *WALKER).verdict == "nearly"
    assert shared.__getstate__() == before
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "obs", "action"),
    [("envpool/Walker2d-v5", *WALKER), ("gymnasium/FrozenLake-v1", np.eye(16)[::-1], moved([2, 3, 0, 1]))],
)
def test_no_access_to_the_state(name, obs, action):
    report = check(ej.make_env(name)[0], obs, action)
    assert (report.verdict, report.coverage.steps) == ("cannot tell", 0)
    assert "no access" in str(report)


def test_a_state_map_is_refused():
    with pytest.raises(ej.InputError, match="Leave out state_map"):
        check("Swimmer-v5", *SWIMMER, state_map=lambda generator, state: state)
