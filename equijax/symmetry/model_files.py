"""Loading a MuJoCo model, with errors that name the cause and without MuJoCo's log file."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from equijax.errors import InputError
from equijax.support.extras import imported


def load_model(path: Path) -> Any:
    """The `MjModel` in an MJCF file."""
    if not path.is_file() or not path.stat().st_size:
        raise InputError(f"There is no model at {path}. Give the path of a robot's MJCF file, such as robot.xml.")
    mujoco = imported("mujoco")
    try:
        with without_mujoco_warnings():
            return mujoco.MjModel.from_xml_path(str(path))
    except (ValueError, mujoco.FatalError) as error:
        raise InputError(
            f"MuJoCo cannot load {path}: {' '.join(str(error).split()).rstrip('.')}. Correct the file, and keep its "
            "meshes and included files where it expects them."
        ) from None


@contextlib.contextmanager
def without_mujoco_warnings() -> Iterator[None]:
    """A wrong guess at a state may be unstable, and MuJoCo would say so in a file in the working directory."""
    if (mujoco := sys.modules.get("mujoco")) is None:
        yield
        return
    before = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda _: None)
    try:
        yield
    finally:
        mujoco.set_mju_user_warning(before)
