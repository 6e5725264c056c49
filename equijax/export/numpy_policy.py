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
    """`policy(obs)` gives `value`, and `probs` or else `mean` and `std`. Observations may have leading axes.

    If a dict lacks a key that only the critic sees, there is no `value`. A policy with memory takes it in each call,
    starting from `initial_memory()`, and also gives the next `memory`.
    """

    def __init__(self, path: Any) -> None:
        with safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            if metadata.get("equijax_export") not in ("1", "2") or "policy" not in metadata:
                raise ValueError(
                    f"{path} holds no policy in export format 1 or 2. Use the reader that came with its writer."
                )
            self.settings = json.loads(metadata["policy"])
            self.arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        # An observation that is one array counts as a dict with the one key "".
        self.inputs = self.settings.get("inputs", {"": self.settings | {"suffix": ""}})
        keys, shared = self.settings.get("keys", {"actor": [""], "critic": [""]}), self.settings["trunk"] == "shared"
        self.towers = {"trunk": keys["actor"]} if shared else {name: keys[name] for name in ("actor", "critic")}

    def initial_memory(self, batch_shape: tuple[int, ...] = ()) -> dict[str, np.ndarray]:
        """The memory at the start of an episode. It is empty if the policy has none."""
        shape = self.settings.get("memory_shape")
        return {name: np.zeros((*batch_shape, *shape)) for name in self.towers} if shape else {}

    def __call__(self, obs: Any, memory: Any = None) -> dict[str, Any]:
        obs, shape = obs if isinstance(obs, dict) else {"": obs}, self.settings.get("memory_shape")
        needed = [*next(iter(self.towers.values())), *(["action_mask"] if self.settings.get("masked") else [])]
        if any(key not in obs for key in needed):
            raise ValueError(f"Expected {'one array' if '' in needed else f'a dict with the keys {needed}'}.")
        if shape and not memory:
            raise ValueError("This policy has a memory. Pass initial_memory() first, and then the one that it returns.")
        inputs = {key: self._input(key, np.asarray(obs[key])) for key in self.inputs if key in obs}
        leading = np.shape(obs[needed[0]])[: np.ndim(obs[needed[0]]) - len(self.inputs[needed[0]]["obs_shape"])]
        memory = {name: np.reshape(own, (-1, *shape)) for name, own in memory.items()} if shape else {}
        averaged = any(name.startswith("group.") for name in self.arrays)
        outputs, memory = self._averaged(inputs, memory) if averaged else self._outputs(inputs, memory)
        if "log_probs" in outputs:
            legal = np.reshape(obs["action_mask"], outputs["log_probs"].shape) != 0 if "action_mask" in obs else True
            outputs["probs"] = np.exp(self._normalized(outputs.pop("log_probs"), legal))
        outputs, memory = (
            {k: y.reshape((*leading, *y.shape[1:])) for k, y in own.items()} for own in (outputs, memory)
        )
        return outputs | ({"memory": memory} if memory else {})

    def act(self, obs: Any, random: np.random.Generator, memory: Any = None) -> Any:
        """A sampled action, inside the bounds. Given a memory, the pair of that action and the next memory."""
        outputs, arrays = self(obs, memory), self.arrays
        if "probs" in outputs:
            choices = self.settings.get("choices", {"start": 0, "shape": []})
            with np.errstate(divide="ignore"):
                scores = np.log(outputs["probs"]) + random.gumbel(size=outputs["probs"].shape)
            action = np.stack([own.argmax(axis=-1) for own in self._components(scores)], axis=-1) + choices["start"]
            action = action.reshape((*action.shape[:-1], *choices["shape"]))[()]
        else:
            sample = random.normal(outputs["mean"], outputs["std"])
            if self.settings["squash"]:
                sample = arrays["box.center"] + arrays["box.radius"] * np.tanh(sample)
            shape = (*sample.shape[:-1], *self.settings["action_shape"])
            action = np.clip(sample, arrays["box.low"], arrays["box.high"]).reshape(shape)
        return action if memory is None else (action, outputs.get("memory", {}))

    def _input(self, key: str, obs: np.ndarray) -> np.ndarray:
        """One array, normalised, with a single batch axis."""
        own, normalizer = self.inputs[key], f"normalizer{self.inputs[key]['suffix']}"
        if list(obs.shape[max(0, obs.ndim - len(own["obs_shape"])) :]) != own["obs_shape"]:
            raise ValueError(
                f"Expected {key or 'observations'} whose shape ends in {own['obs_shape']}, got {obs.shape}."
            )
        x = obs.astype(float)
        if classes := own["obs_classes"]:
            x = (obs[..., None] == np.arange(classes)).astype(float)
            if not x.any(axis=-1).all():
                raise ValueError(f"Expected observations that are whole numbers from 0 to {classes - 1}.")
        x = x.reshape(-1, *own["input_shape"])
        if f"{normalizer}.mean" not in self.arrays:
            return x
        mean, scale, bound = (self.arrays[f"{normalizer}.{name}"] for name in ("mean", "scale", "bound"))
        return np.clip(np.where(scale == 0, 0, x - mean) * scale, -bound, bound)

    def _outputs(self, inputs: dict[str, np.ndarray], memory: dict[str, np.ndarray]) -> tuple[Any, Any]:
        settings, arrays, memory, features = self.settings, self.arrays, dict(memory), {}
        for name, keys in self.towers.items():
            if all(key in inputs for key in keys):
                x = np.concatenate([self._encoded(name, key, inputs[key]) for key in keys], axis=-1)
                if memory:
                    memory[name] = self._gru(f"{name}.gru", memory[name], x)
                    x = np.concatenate([x, memory[name]], axis=-1)
                features[name] = self._hidden(name, x)
        x, outputs = next(iter(features.values())), {}
        if (for_critic := features.get("critic", features.get("trunk"))) is not None:
            outputs["value"] = self._dense("critic_head.value", for_critic)[:, 0] * arrays["value_scale"]
        if "action_shape" not in settings:
            return outputs | {"log_probs": self._normalized(self._dense("actor_head.logits", x))}, memory
        center, unit, offset = (arrays[f"actor_head.{name}"] for name in ("center", "unit", "std_offset"))
        mean = self._dense("actor_head.mean", x)
        mean = center + unit * (np.tanh(mean) if settings["mean"] == "tanh" else mean)
        if settings["std"] == "parameter":
            std = np.broadcast_to(unit * np.exp(arrays["actor_head.log_std"]), mean.shape)
        else:
            raw = self._dense("actor_head.std", x) + offset
            std = np.exp(raw.clip(-20, 2)) if settings["std"] == "state" else unit * (np.logaddexp(raw, 0) + 1e-6)
        return outputs | {"mean": mean, "std": std}, memory

    def _averaged(self, inputs: dict[str, np.ndarray], memory: dict[str, np.ndarray]) -> tuple[Any, Any]:
        """The mean over the group of the outputs for each transformed input, transformed back."""
        back = {"log_probs": "group.action_inverse", "mean": "group.action_inverse", "std": "group.std_inverse"}
        terms, memories = [], []
        for g in range(len(self.arrays.get(back["mean"], self.arrays.get(f"{back['mean']}.signs", ())))):
            moved = {key: self._moved_input(self.inputs[key]["suffix"], g, x) for key, x in inputs.items()}
            outputs, following = self._outputs(moved, {name: copies[:, g] for name, copies in memory.items()})
            terms.append({name: self._move(back[name], g, y) if name in back else y for name, y in outputs.items()})
            memories.append(following)
        stacked = {name: np.array([term[name] for term in terms]) for name in terms[0]}
        means = {name: np.logaddexp.reduce(y) if name == "log_probs" else y.mean(0) for name, y in stacked.items()}
        return means, {name: np.stack([own[name] for own in memories], axis=1) for name in memory}

    def _moved_input(self, suffix: str, g: int, x: np.ndarray) -> np.ndarray:
        x = self._move(f"group.obs{suffix}", g, x)
        if f"group.plane{suffix}" not in self.arrays:
            return x
        plane = self.arrays[f"group.plane{suffix}"][g].astype(int)
        return (x.swapaxes(1, 2) if plane[0, 1] else x)[:, :: plane[0].sum(), :: plane[1].sum()]

    def _move(self, name: str, g: int, x: np.ndarray) -> np.ndarray:
        """Apply element g's matrix, or its permutation and signs, to the last axis."""
        if name in self.arrays:
            return x @ self.arrays[name][g].T
        return x[..., self.arrays[f"{name}.permutations"][g]] * self.arrays[f"{name}.signs"][g]

    def _components(self, x: np.ndarray) -> list[np.ndarray]:
        """The choices of each component of a discrete action. A Discrete action has one component."""
        return np.split(x, np.cumsum(self.settings.get("choices", {}).get("counts", [0]))[:-1], axis=-1)

    def _normalized(self, logits: np.ndarray, legal: Any = True) -> np.ndarray:
        """Log-probabilities over each component's legal choices, or over all where none is legal."""
        parts = []
        for own, allowed in zip(*map(self._components, np.broadcast_arrays(logits, legal)), strict=True):
            own = np.where(allowed | ~allowed.any(axis=-1, keepdims=True), own, -np.inf)
            parts.append(own - np.logaddexp.reduce(own, axis=-1, keepdims=True))
        return np.concatenate(parts, axis=-1)

    def _encoded(self, tower: str, key: str, x: np.ndarray) -> np.ndarray:
        """One input as (batch, features), through the convolutions if it is an image."""
        own, activation, pool = self.inputs[key], ACTIVATIONS[self.settings["activation"]], self.settings["pool"]
        for number, conv in enumerate(own["convolutions"]):
            kernel, bias = (self.arrays[f"{tower}.conv{own['suffix']}_{number}.{part}"] for part in ("kernel", "bias"))
            x = np.pad(x, [(0, 0), *conv["margins"], (0, 0)], "wrap" if conv["circular"] else "constant")
            windows = np.lib.stride_tricks.sliding_window_view(x, kernel.shape[:2], axis=(1, 2))
            x = activation(
                np.tensordot(windows[:, :: conv["stride"], :: conv["stride"]], kernel, ((4, 5, 3), (0, 1, 2))) + bias
            )
        return x.reshape(len(x), -1) if x.ndim == 2 or pool == "flatten" else getattr(x, pool)(axis=(1, 2))

    def _gru(self, name: str, memory: np.ndarray, x: np.ndarray) -> np.ndarray:
        from_input, from_memory = (
            {gate: self._dense(f"{name}.{side}{gate}", own) for gate in "rzn"}
            for side, own in (("i", x), ("h", memory))
        )
        reset, keep = ((1 + np.tanh((from_input[gate] + from_memory[gate]) / 2)) / 2 for gate in "rz")
        return (1 - keep) * np.tanh(from_input["n"] + reset * from_memory["n"]) + keep * memory

    def _hidden(self, tower: str, x: np.ndarray) -> np.ndarray:
        number, activation = 0, ACTIVATIONS[self.settings["activation"]]
        while f"{tower}.hidden_{number}.kernel" in self.arrays:
            x, number = activation(self._dense(f"{tower}.hidden_{number}", x)), number + 1
        return x

    def _dense(self, name: str, x: np.ndarray) -> np.ndarray:
        return x @ self.arrays[f"{name}.kernel"] + self.arrays.get(f"{name}.bias", 0)
