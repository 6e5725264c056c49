"""Finding the MuJoCo model of an environment."""

import contextlib
import importlib
from pathlib import Path
from typing import Any

from equijax.envs.host.envpool_adapter import EnvPoolEnvironment
from equijax.envs.host.gymnasium_adapter import GymnasiumEnvironment
from equijax.envs.playground_adapter import PlaygroundEnvironment
from equijax.errors import InputError

_SCENE = "mujoco_playground/_src/locomotion/{}/xmls/scene_mjx_feetonly{}.xml"
_ENVPOOL_SCENES = {
    "Apollo": _SCENE.format("apollo", "_flat_terrain"),
    "Barkour": "mujoco_menagerie/google_barkour_vb/scene_mjx.xml",
    "BerkeleyHumanoid": _SCENE.format("berkeley_humanoid", "_flat_terrain"),
    "G1": _SCENE.format("g1", "_flat_terrain"),
    "Go1": _SCENE.format("go1", "_flat_terrain"),
    "H1": _SCENE.format("h1", ""),
    "Op3": _SCENE.format("op3", ""),
    "Spot": _SCENE.format("spot", "_flat_terrain"),
    "T1": _SCENE.format("t1", "_flat_terrain"),
}
"""By how a task's name starts. A robot has the same joints and actuators in all its scenes."""


def model_of(env: Any) -> Any:
    """The environment's `MjModel`, or for EnvPool the path of its file."""
    if isinstance(env, PlaygroundEnvironment):
        return env.env.mj_model
    if isinstance(env, GymnasiumEnvironment):
        with contextlib.closing(env.make()) as one:
            one.reset(seed=0)  # some environments build their model only now
            models = {id(own): own for own in vars(one.unwrapped).values() if type(own).__name__ == "MjModel"}
        if len(models) == 1:
            return models.popitem()[1]
    if isinstance(env, EnvPoolEnvironment):
        task = env.params.get("task_name", "")
        if file := env.params.get("xml_file"):  # Gymnasium's tasks, each of which has a variant for EnvPool
            assets = Path(importlib.import_module("envpool").make_spec("Ant-v5").config.base_path)
            ours = assets / "mujoco/assets_gym" / f"{Path(file).stem}_envpool.xml"
            return ours if Path(file).name == file and ours.is_file() else Path(file)
        for robot, scene in _ENVPOOL_SCENES.items():
            if task.startswith(robot):
                config = importlib.import_module("envpool").make_spec(f"{task}-v1").config
                return Path(config.base_path, "mujoco/playground/assets", scene)
    raise InputError(
        "Blocks take the joints and actions from a MuJoCo model, and none was found in this environment. Add model = "
        '"robot.xml" above the blocks, or a [model] table with action_permutation and action_signs.'
    )
