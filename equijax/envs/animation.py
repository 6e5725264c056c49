"""An episode as a GIF: from a simulator's frames, from its observations if they are images, or through gymnax."""

import ctypes.util
import io
import math
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from PIL import Image

from equijax.envs.adapters import AnyEnvironment
from equijax.envs.gymnax_adapter import GymnaxEnvironment
from equijax.envs.observations import observation_spec
from equijax.spaces import by_key

DRAWN_BY_GYMNAX = (
    *("Acrobot-v1", "CartPole-v1", "Pendulum-v1", "MountainCar-v0", "MountainCarContinuous-v0"),
    *("PointRobot-misc", "MetaMaze-misc", "FourRooms-misc"),
)
"""Besides those that observe images. For any other, its visualiser would write blank frames."""

_SIDE = 320
_MOST_PIXELS_ACROSS = 400
_MOST_DRAWN_STATES = 100


class CannotDraw(Exception):
    """Why there is no picture, and what would help."""


class Episode(NamedTuple):
    obs: Any
    """From the first observation to the last."""
    state: Callable[[int], Any]
    """The state before a step. The one after the last step is lost to the reset."""
    returns: np.ndarray
    """So far, at each observation."""


def gif_of(env: AnyEnvironment, play: Callable[[], Episode]) -> bytes | None:
    """The file's content, or None if there is nothing to show. Of a dict observation, the first image is drawn."""
    for key, shape in by_key(observation_spec(env).shape).items():
        if len(shape) in (2, 3) and min(shape[:2]) > 1:
            return _from_images(by_key(play().obs)[key])
    if isinstance(env, GymnaxEnvironment) and getattr(env.env, "name", None) in DRAWN_BY_GYMNAX:
        return _from_gymnax(env.env, env.params, play())
    return None


def _from_images(obs: np.ndarray) -> bytes | None:
    """One channel is grey. Of several, each pixel takes the colour of its last brightest one."""
    values = np.nan_to_num(obs.astype(float).reshape(*obs.shape[:3], -1))
    if not np.ptp(values, axis=(1, 2)).any():
        return None
    values = ((values - values.min()) / np.ptp(values))[..., ::-1]
    channels = values.shape[-1]
    colours = matplotlib.colormaps["tab10"](np.arange(channels)[::-1] % 10)[:, :3] if channels > 1 else np.ones((1, 3))
    pixels = (255 * values.max(axis=-1, keepdims=True) * colours[values.argmax(axis=-1)]).astype(np.uint8)
    zoom = max(1, _SIDE // max(obs.shape[1:3]))
    images = [Image.fromarray(frame.repeat(zoom, 0).repeat(zoom, 1)) for frame in pixels]
    return _gif(images, 0.4 if len(obs) < 30 else 0.1)


def frame_of(drawing: Any) -> Any:
    """What an environment's `render` gave, as bytes for each pixel: an image, a figure, or `(figure, axes)`."""
    drawing = drawing[0] if isinstance(drawing, tuple) else drawing
    if hasattr(drawing, "savefig"):
        from matplotlib import pyplot

        drawing.savefig(content := io.BytesIO(), format="png")
        pyplot.close(drawing)
        drawing = Image.open(content).convert("RGB")
    if drawing is None:
        return None
    image = np.asarray(drawing)
    if image.dtype.kind not in "biuf" or not (image.ndim == 2 or (image.ndim == 3 and image.shape[2] in (3, 4))):
        raise ValueError(f"render must return an image (height, width, 3) or a figure, got shape {image.shape}")
    return np.clip(image if image.dtype.kind in "iu" or image.max() > 2 else 255.0 * image, 0, 255).astype(np.uint8)


def gif_of_frames(frames: Iterable[np.ndarray], seconds_each: float) -> bytes:
    """From (height, width, 3) bytes for each frame. Large ones are scaled down."""
    images = [Image.fromarray(np.ascontiguousarray(frame)) for frame in frames]
    for image in images:
        image.thumbnail((_MOST_PIXELS_ACROSS, _MOST_PIXELS_ACROSS))
    return _gif(images, seconds_each)


def draw_without_display() -> None:
    """Make pygame and MuJoCo draw into memory. MuJoCo reads its setting as it is imported."""
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    if _lacks_opengl():
        # OSMesa needs no GPU, so it works wherever it is installed. Naming an absent library would break the import.
        for library in filter(ctypes.util.find_library, ("OSMesa", "EGL")):
            os.environ.setdefault("MUJOCO_GL", library.lower())


def require_opengl() -> None:
    """After `draw_without_display`. Without this, MuJoCo would try to open a window, which can abort the process."""
    if _lacks_opengl():
        raise CannotDraw("without a display, MuJoCo needs OSMesa or EGL. On Debian or Ubuntu: apt install libosmesa6")


def _lacks_opengl() -> bool:
    return sys.platform == "linux" and not any(map(os.environ.get, ("MUJOCO_GL", "DISPLAY", "WAYLAND_DISPLAY")))


def _gif(images: Sequence[Image.Image], seconds_each: float) -> bytes:
    content = io.BytesIO()
    images[0].save(content, "GIF", save_all=True, append_images=images[1:], duration=1000 * seconds_each, loop=0)
    return content.getvalue()


def _from_gymnax(env: Any, params: Any, episode: Episode) -> bytes:
    draw_without_display()
    matplotlib.use("Agg")
    from gymnax.visualize import Visualizer

    steps = len(episode.returns) - 1
    shown = range(0, steps, math.ceil(steps / _MOST_DRAWN_STATES))

    class Titled(Visualizer):
        def update(self, frame: int) -> None:
            super().update(frame)
            self.ax.set_title(f"{env.name}: step {shown[frame]}, return {episode.returns[shown[frame]]:.4g}")

    with tempfile.TemporaryDirectory() as folder:
        Titled(env, params, [episode.state(step) for step in shown]).animate(str(path := Path(folder, "episode.gif")))
        return path.read_bytes()
