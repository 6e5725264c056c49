"""The robots that come with EnvPool, and their mirror as the names of their actuators tell it."""

import re
from importlib import resources

_LARGE, _HUMANOIDS = (
    resources.files(f"envpool_assets_mujoco_{name}") / "mujoco/playground/assets/mujoco_menagerie"
    for name in ("large", "playground_humanoid")
)
LEGGED = {
    "Go1": _LARGE / "unitree_go1/scene.xml",
    "Spot": _LARGE / "boston_dynamics_spot/scene.xml",
    "Barkour": _LARGE / "google_barkour_vb/scene.xml",
    "Apollo": _HUMANOIDS / "apptronik_apollo/scene.xml",
    "Berkeley Humanoid": _HUMANOIDS / "berkeley_humanoid/scene.xml",
    "G1": _HUMANOIDS / "unitree_g1/scene.xml",
    "H1": _HUMANOIDS / "unitree_h1/scene.xml",
    "OP3": _HUMANOIDS / "robotis_op3/scene.xml",
    "T1": _HUMANOIDS / "booster_t1/scene.xml",
    "DM Control's humanoid": resources.files("envpool_assets") / "mujoco/assets_dmc/humanoid.xml",
}
_SIDES = [("left", "right"), ("Left", "Right"), ("^l_", "^r_"), ("^FL", "^FR"), ("^RL", "^RR"), ("^LL_", "^LR_")]
_SIDES += [("^fl_", "^fr_"), ("^hl_", "^hr_")]


def other_side(name):
    for pair in _SIDES:
        for own, other in (pair, pair[::-1]):
            if re.search(own, name):
                return re.sub(own, other.lstrip("^"), name)
    return name


def permutation_by_names(names):
    return [names.index(other_side(name)) for name in names]
