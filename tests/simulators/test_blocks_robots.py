"""The shipped blocks of Go1 and G1, against Playground's own observation and against play in EnvPool."""

import contextlib
import tomllib
from importlib import resources
from types import SimpleNamespace

import jax
import mujoco
import numpy as np
import pytest
from mujoco_playground import registry

import equijax as ej
from equijax.symmetry.robots.matching import matchings
from equijax.symmetry.robots.rest_pose import RestPose
from equijax.symmetry.robots.symmetrising import symmetrised
from menagerie import LEGGED, permutation_by_names

pytestmark = pytest.mark.parametrize("robot", ["Go1", "G1"])
VECTOR, SPIN = np.array([1, -1, 1]), np.array([-1, 1, -1])
# Commands do not affect random play. G1's phase always starts with one leg, and as Go1 rolls, its sensor rises.
UNCORRELATED = {"Go1": [45, 46, 47, 2, 53, 59], "G1": [9, 10, 11, 99, 100, 101, 102]}


def test_the_tables_that_spare_mujoco_are_the_models(robot, tmp_path):
    text = (resources.files("equijax.symmetry.blocks") / "shipped" / f"{robot.lower()}.toml").read_text("utf-8")
    assert "model" not in tomllib.loads(text)
    (tmp_path / "blocks.toml").write_text(text, "utf-8")
    name = f"envpool/{robot}JoystickFlatTerrain-v1"
    ours, read = ej.symmetry_of(name), ej.read_symmetry(tmp_path / "blocks.toml", *ej.make_env(name))
    assert (ours.obs, ours.action) == (read.obs, read.action)


def test_playground_shows_the_mirrored_observation_in_the_mirrored_state(robot, monkeypatch):
    monkeypatch.setattr("mujoco_playground._src.mjx_env.MENAGERIE_PATH", LEGGED[robot].parents[1])
    env = registry.load(f"{robot}JoystickFlatTerrain", config_overrides={"impl": "jax", "noise_config.level": 0.0})
    rest = RestPose(env.mj_model)
    model = symmetrised(rest, next(own for own in matchings(rest) if np.allclose(own.world.turn, np.diag(VECTOR))))
    names = [model.joint(number).name for number in range(1, model.njnt)]
    joints = permutation_by_names(names)
    signs = np.array([-1 if any(word in name for word in ("hip_joint", "roll", "yaw")) else 1 for name in names])
    feet, random = [1, 0, 3, 2] if robot == "Go1" else [1, 0], np.random.default_rng(0)

    def on_joints(values):
        return signs * values[joints]

    maps = dict.fromkeys(["angles", "speeds", "last_act"], (model.nu, on_joints))
    maps |= dict.fromkeys(["last_contact", "feet_air_time", "phase"], (len(feet), lambda values: values[feet]))
    maps |= dict.fromkeys(["velocity", "push"], (3, VECTOR.__mul__)) | {"spin": (3, SPIN.__mul__)}
    maps |= {"command": (3, np.array([1, -1, -1]).__mul__), "quaternion": (4, np.append(1, SPIN).__mul__)}

    def observe(own):
        data = mujoco.MjData(model)
        data.qpos[2:] = [3, *own["quaternion"], *(env._default_pose + 0.1 * own["angles"])]
        data.qvel[:] = [*own["velocity"], *own["spin"], *own["speeds"]]
        data.ctrl[:], data.xfrc_applied[1, :3] = env._default_pose + 0.1 * own["last_act"], own["push"]
        mujoco.mj_forward(model, data)
        arrays = "qpos", "qvel", "sensordata", "actuator_force", "xfrc_applied"
        data = SimpleNamespace(**{n: getattr(data, n) for n in arrays}, site_xmat=data.site_xmat.reshape(-1, 3, 3))
        info = own | {"rng": jax.random.key(0), "steps_since_last_pert": 1, "steps_until_next_pert": 0}
        return env._get_obs(data, info, *[own["last_contact"]] * (robot == "G1"))

    state = {name: random.uniform(-1, 1, size) for name, (size, _) in maps.items()}
    obs, image = observe(state), observe({name: move(state[name]) for name, (_, move) in maps.items()})
    symmetry = ej.symmetry_of(f"playground/{robot}JoystickFlatTerrain")
    np.testing.assert_array_equal(symmetry.action.act(1, state["last_act"]), on_joints(state["last_act"]))
    for key in ("state", "privileged_state"):
        assert np.abs(obs[key]).min() > 1e-5  # so that every wrong sign shows
        np.testing.assert_allclose(symmetry.obs[key].act(1, np.asarray(obs[key])), image[key], rtol=2e-3, atol=1e-6)


def test_envpools_features_vary_together_as_their_mirror_images_do(robot):
    name = f"envpool/{robot}JoystickFlatTerrain-v1"
    env, symmetry, random, rows = ej.make_env(name)[0], ej.symmetry_of(name), np.random.default_rng(0), np.arange(64)
    steps = []
    with contextlib.closing(env.open(rows)) as batch:
        batch.reset(rows)
        for actions in random.normal(0, 0.4, (128, len(rows), symmetry.action.dim)).astype(np.float32):
            obs = batch.step(rows, actions).final_obs
            assert np.array_equal(obs["state"], obs["privileged_state"][:, : obs["state"].shape[1]])
            steps.append(np.hstack([obs["privileged_state"], actions]))
    features = symmetry.obs["privileged_state"].dim
    values = np.concatenate(steps)
    images = np.hstack(
        [symmetry.obs["privileged_state"].act(1, values[:, :features]), symmetry.action.act(1, values[:, features:])]
    )
    varies = values.std(axis=0) > 0
    own, mirrored = (np.corrcoef(np.arcsinh(x[:, varies]).T) - np.eye(varies.sum()) for x in (values, images))
    # With a wrong sign, a feature's correlations with the others would be the opposite of its image's.
    likeness = (own * mirrored).sum(axis=1) / np.linalg.norm(own, axis=1) / np.linalg.norm(mirrored, axis=1)
    assert np.delete(likeness, UNCORRELATED[robot]).min() > 0.1 and np.median(likeness) > 0.9
