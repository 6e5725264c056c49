"""Runs a policy that equijax exported. Copy this file: it needs only NumPy and safetensors."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from safetensors import safe_open

ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "elu": lambda x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0)),
    "gelu": lambda x: x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2,
    "silu": lambda x: x * (1 + np.tanh(x / 2)) / 2,
}


class NumpyPolicy:
    """`policy(obs)` gives `value`, and `probs` or else `mean` and `std`. Observations may have leading axes."""

    def __init__(self, path: Any) -> None:
        with safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            if metadata.get("equijax_export") not in ("1", "2") or "policy" not in metadata:
                raise ValueError(
                    f"{path} holds no policy in export format 1 or 2. Use the reader that came with its writer."
                )
            self.settings = json.loads(metadata["policy"])
            self.arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118

    def __call__(self, obs: Any) -> dict[str, np.ndarray]:
        settings, arrays, obs = self.settings, self.arrays, np.asarray(obs)
        leading = obs.shape[: obs.ndim - len(settings["obs_shape"])]
        if list(obs.shape[len(leading) :]) != settings["obs_shape"]:
            raise ValueError(f"Expected observations whose shape ends in {settings['obs_shape']}, got {obs.shape}.")
        x = obs.astype(float)
        if classes := settings["obs_classes"]:
            x = (obs[..., None] == np.arange(classes)).astype(float)
            if not x.any(axis=-1).all():
                raise ValueError(f"Expected observations that are whole numbers from 0 to {classes - 1}.")
        x = x.reshape(-1, *settings["input_shape"])
        if "normalizer.mean" in arrays:
            bound = arrays["normalizer.bound"]
            x = np.clip((x - arrays["normalizer.mean"]) * arrays["normalizer.scale"], -bound, bound)
        elements = arrays.get("group.obs", arrays.get("group.obs.signs"))
        outputs = self._outputs(x) if elements is None else self._averaged(x, len(elements))
        return {name: y.reshape((*leading, *y.shape[1:])) for name, y in outputs.items()}

    def act(self, obs: Any, random: np.random.Generator) -> np.ndarray:
        """A sampled action, inside the bounds."""
        outputs, arrays = self(obs), self.arrays
        if "probs" in outputs:
            below = outputs["probs"].cumsum(axis=-1)[..., :-1]
            return (below < random.random((*below.shape[:-1], 1))).sum(axis=-1)
        sample = random.normal(outputs["mean"], outputs["std"])
        if self.settings["squash"]:
            sample = arrays["box.center"] + arrays["box.radius"] * np.tanh(sample)
        shape = (*sample.shape[:-1], *self.settings["action_shape"])
        return np.clip(sample, arrays["box.low"], arrays["box.high"]).reshape(shape)

    def _outputs(self, x: np.ndarray) -> dict[str, np.ndarray]:
        settings, arrays = self.settings, self.arrays
        towers = [
            self._tower(name, x) for name in (["trunk"] if settings["trunk"] == "shared" else ["actor", "critic"])
        ]
        x, value = towers[0], self._dense("critic_head.value", towers[-1])[:, 0] * arrays["value_scale"]
        if "action_shape" not in settings:
            logits = self._dense("actor_head.logits", x)
            return {"value": value, "probs": np.exp(logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True))}
        center, unit, offset = (arrays[f"actor_head.{name}"] for name in ("center", "unit", "std_offset"))
        mean = self._dense("actor_head.mean", x)
        mean = center + unit * (np.tanh(mean) if settings["mean"] == "tanh" else mean)
        if settings["std"] == "parameter":
            std = np.broadcast_to(unit * np.exp(arrays["actor_head.log_std"]), mean.shape)
        else:
            raw = self._dense("actor_head.std", x) + offset
            std = np.exp(raw.clip(-20, 2)) if settings["std"] == "state" else unit * (np.logaddexp(raw, 0) + 1e-6)
        return {"value": value, "mean": mean, "std": std}

    def _averaged(self, x: np.ndarray, order: int) -> dict[str, np.ndarray]:
        """The mean over the group of the outputs for each transformed input, transformed back."""
        arrays, terms = self.arrays, []
        back = {"probs": "group.action_inverse", "mean": "group.action_inverse", "std": "group.std_inverse"}
        for g in range(order):
            moved = self._move("group.obs", g, x)
            if "group.plane" in arrays:
                plane = arrays["group.plane"][g].astype(int)
                moved = (moved.swapaxes(1, 2) if plane[0, 1] else moved)[:, :: plane[0].sum(), :: plane[1].sum()]
            outputs = self._outputs(moved)
            terms.append({name: self._move(back[name], g, y) if name in back else y for name, y in outputs.items()})
        return {name: np.mean([term[name] for term in terms], axis=0) for name in terms[0]}

    def _move(self, name: str, g: int, x: np.ndarray) -> np.ndarray:
        """Apply element g's matrix, or its permutation and signs, to the last axis."""
        if name in self.arrays:
            return x @ self.arrays[name][g].T
        return x[..., self.arrays[f"{name}.permutations"][g]] * self.arrays[f"{name}.signs"][g]

    def _tower(self, name: str, x: np.ndarray) -> np.ndarray:
        activation, pool = ACTIVATIONS[self.settings["activation"]], self.settings["pool"]
        for number, conv in enumerate(self.settings["convolutions"]):
            kernel, bias = (self.arrays[f"{name}.conv_{number}.{part}"] for part in ("kernel", "bias"))
            x = np.pad(x, [(0, 0), *conv["margins"], (0, 0)], "wrap" if conv["circular"] else "constant")
            windows = np.lib.stride_tricks.sliding_window_view(x, kernel.shape[:2], axis=(1, 2))
            x = activation(
                np.tensordot(windows[:, :: conv["stride"], :: conv["stride"]], kernel, ((4, 5, 3), (0, 1, 2))) + bias
            )
        x = x.reshape(len(x), -1) if x.ndim == 2 or pool == "flatten" else getattr(x, pool)(axis=(1, 2))
        number = 0
        while f"{name}.hidden_{number}.kernel" in self.arrays:
            x, number = activation(self._dense(f"{name}.hidden_{number}", x)), number + 1
        return x

    def _dense(self, name: str, x: np.ndarray) -> np.ndarray:
        return x @ self.arrays[f"{name}.kernel"] + self.arrays[f"{name}.bias"]
