"""A policy's actor as one ONNX graph. It takes the steps of numpy_policy.py, from the same arrays and settings."""

import itertools
import math
from typing import Any

import numpy as np
from flax import traverse_util
from onnx import TensorProto

from equijax.algebra.images import ImageRep, pixel_sources
from equijax.errors import InputError
from equijax.export.onnx_graph import Graph
from equijax.export.policies import plain_policy
from equijax.policies.heads import LOG_STD_RANGE
from equijax.ppo.policy import Policy
from equijax.spaces import ACTION_MASK, Box, Discrete, by_key

_OWN_NAMES = ("memory", "action", "probs", "mean", "std", "next_memory")
_MOST_BYTES = 2**31 - 2**24
"""Of the weights. One file in ONNX's format holds 2 GiB."""


def onnx_bytes(policy: Policy) -> bytes:
    """The content of a self-contained .onnx file. docs/export.md lists its inputs and outputs."""
    return _Actor(policy).graph.to_bytes()


class _Actor:
    """Builds the graph. An `averaged` network's copies lie in the batch axis, those of one observation together."""

    def __init__(self, policy: Policy) -> None:
        arrays, self.settings = plain_policy(policy)
        self.arrays = {name: np.asarray(x) for name, x in traverse_util.flatten_dict(arrays, sep=".").items()}
        if sum(x.nbytes for name, x in self.arrays.items() if not name.startswith("critic")) > _MOST_BYTES:
            raise InputError("An ONNX file holds at most 2 GiB, and this actor is larger. Export it as .safetensors.")
        network, shapes, self.graph = policy.network, by_key(policy.obs_shape), Graph()
        self.space, self.tower = network.action_space, "trunk" if network.trunk == "shared" else "actor"
        self.copies = network.symmetry.group.order if network.architecture.averaged else 1
        reps, keys = network.reps_of_inputs(shapes), network.keys_seen(shapes)["actor"]
        features = self._hidden(self.graph("Concat", *(self._encoded(key, reps[key]) for key in keys), axis=1))
        if isinstance(self.space, Box):
            self._gaussian(features)
        else:
            self._categorical(features, ACTION_MASK in shapes)

    def _encoded(self, key: str, rep: Any) -> str:
        """One input as (rows, features): normalised, and through the convolutions if it is an image."""
        op = self.graph
        own: dict[str, Any] = self.settings["inputs"][key] if key else self.settings | {"suffix": ""}
        name = f"obs_{key}" if key in _OWN_NAMES or key.startswith("/") else key or "obs"
        x = op.input(name, own["obs_shape"], np.int64 if own["obs_classes"] else np.float32)
        if own["obs_classes"]:
            x = op("Cast", op("Equal", op.reshape(x, 1), np.arange(own["obs_classes"])), to=TensorProto.FLOAT)
        x, shape, normalizer = op.reshape(x, *own["input_shape"]), own["input_shape"], f"normalizer{own['suffix']}"
        if f"{normalizer}.mean" in self.arrays:
            mean, scale, bound = (self.arrays[f"{normalizer}.{part}"] for part in ("mean", "scale", "bound"))
            if not scale.all():  # an ignored feature may hold anything
                x = op("Where", op("Cast", np.float32(scale != 0), to=TensorProto.BOOL), x, 0.0)
            x = self._clipped(op("Mul", op("Sub", x, mean), scale), -bound, bound)
        if self.copies > 1:
            x = op.reshape(self._moved(x, f"group.obs{own['suffix']}", _pixel_sources(rep), shape[-1]), *shape)
        if own["convolutions"]:
            return self._convolved(x, shape, f"{self.tower}.conv{own['suffix']}", own["convolutions"])
        return op("Flatten", x)

    def _convolved(self, x: str, shape: Any, name: str, windows: list[dict[str, Any]]) -> str:
        op, sides = self.graph, shape[:2]
        x = op("Transpose", x, perm=[0, 3, 1, 2])
        for number, window in enumerate(windows):
            kernel, bias = (self.arrays[f"{name}_{number}.{part}"] for part in ("kernel", "bias"))
            margins, stride = np.array(window["margins"]), window["stride"]
            for axis in (0, 1) if window["circular"] else ():
                x = op("Gather", x, np.pad(np.arange(sides[axis]), margins[axis], "wrap"), axis=2 + axis)
            pads = (0 * margins if window["circular"] else margins).T.ravel().tolist()
            x = self._activated(op("Conv", x, kernel.transpose(3, 2, 0, 1), bias, strides=[stride] * 2, pads=pads))
            sides = (sides + margins.sum(axis=1) - kernel.shape[:2]) // stride + 1
        if (pool := self.settings["pool"]) != "flatten":
            return op("ReduceMax" if pool == "max" else "ReduceMean", x, axes=[2, 3], keepdims=0)
        return op("Flatten", op("Transpose", x, perm=[0, 2, 3, 1]))

    def _hidden(self, x: str) -> str:
        op = self.graph
        if shape := self.settings.get("memory_shape"):
            memory = self._gru(op.reshape(op.input("memory", shape), shape[-1]), x)
            op.output("next_memory", memory, shape)
            x = op("Concat", x, memory, axis=1)
        names = (f"{self.tower}.hidden_{number}" for number in itertools.count())
        for name in itertools.takewhile(lambda name: f"{name}.kernel" in self.arrays, names):
            x = self._activated(self._dense(name, x))
        return x

    def _gru(self, memory: str, x: str) -> str:
        op, name = self.graph, f"{self.tower}.gru"
        terms = {gate: (self._dense(f"{name}.i{gate}", x), self._dense(f"{name}.h{gate}", memory)) for gate in "rzn"}
        reset, keep = (op("Sigmoid", op("Add", *terms[gate])) for gate in "rz")
        new = op("Tanh", op("Add", terms["n"][0], op("Mul", reset, terms["n"][1])))
        return op("Add", new, op("Mul", keep, op("Sub", memory, new)))

    def _gaussian(self, x: str) -> None:
        op, settings, box = self.graph, self.settings, self.space
        center, unit, offset = (np.float32(self.arrays[f"actor_head.{n}"]) for n in ("center", "unit", "std_offset"))
        mean = self._dense("actor_head.mean", x)
        mean = op("Add", op("Mul", op("Tanh", mean) if settings["mean"] == "tanh" else mean, unit), center)
        if settings["std"] == "parameter":
            std = op("Expand", unit * np.exp(self.arrays["actor_head.log_std"]), op("Shape", mean))
        elif settings["std"] == "state":
            std = op("Exp", self._clipped(op("Add", self._dense("actor_head.std", x), offset), *LOG_STD_RANGE))
        else:
            std = op("Mul", op("Add", op("Softplus", op("Add", self._dense("actor_head.std", x), offset)), 1e-6), unit)
        if self.copies > 1:
            mean = op("ReduceMean", self._moved_back(mean, "group.action_inverse"), axes=[1], keepdims=0)
            std = op("ReduceMean", self._moved_back(std, "group.std_inverse"), axes=[1], keepdims=0)
        action = op("Add", op("Mul", op("Tanh", mean), box.radius), box.center) if settings["squash"] else mean
        op.output("action", self._clipped(action, np.float32(box.low), np.float32(box.high)), box.shape, first=True)
        op.output("mean", mean, (box.dim,))
        op.output("std", std, (box.dim,))

    def _categorical(self, x: str, is_masked: bool) -> None:
        op, space, logits = self.graph, self.space, self._dense("actor_head.logits", x)
        if self.copies > 1:
            log_probs = op("Concat", *(op("LogSoftmax", own) for own in self._components(logits)), axis=1)
            logits = op("ReduceLogSumExp", self._moved_back(log_probs, "group.action_inverse"), axes=[1], keepdims=0)
        parts = self._components(logits)
        if is_masked:
            legal = self._components(op("Cast", op.input(ACTION_MASK, (space.dim,), bool), to=TensorProto.FLOAT))
            # Where no choice is legal, all equal the largest, and so all are allowed.
            allowed = (op("Equal", own, op("ReduceMax", own, axes=[1])) for own in legal)
            parts = [op("Where", own, part, -np.inf) for own, part in zip(allowed, parts, strict=True)]
        choices = op("Concat", *(op("ArgMax", own, axis=1) for own in parts), axis=1)
        op.output("action", op("Add", choices, space.start), space.shape, np.int64, first=True)
        op.output("probs", op("Concat", *(op("Softmax", own) for own in parts), axis=1), (space.dim,))

    def _components(self, x: str) -> list[str]:
        """The choices of each component of a discrete action."""
        ends = np.cumsum([0, *([self.space.n] if isinstance(self.space, Discrete) else self.space.nvec)])
        return [self.graph("Slice", x, [start], [end], [1]) for start, end in itertools.pairwise(ends)]

    def _moved_back(self, x: str, name: str) -> str:
        """From (batch × copies, actions) to (batch, copies, actions), each copy by its own element's inverse."""
        moved = self._moved(x, name, np.arange(self.copies)[:, None], self.space.dim)
        return self.graph.reshape(moved, self.copies, self.space.dim)

    def _moved(self, x: str, name: str, sources: np.ndarray, features: int) -> str:
        """(batch, copies, places, features). Copy g takes its places from `sources[g]`, and is transformed by g."""
        op = self.graph
        x, starts = op.reshape(x, (sources.max() + 1) * features), sources[:, :, None] * features
        if name in self.arrays:
            gathered = op("Gather", x, starts + np.arange(features), axis=1)
            return op("MatMul", gathered, self.arrays[name].astype(float).swapaxes(1, 2))
        gathered = op("Gather", x, starts + self.arrays[f"{name}.permutations"][:, None], axis=1)
        return op("Mul", gathered, self.arrays[f"{name}.signs"].astype(float)[:, None])

    def _dense(self, name: str, x: str) -> str:
        bias = [self.arrays[f"{name}.bias"]] if f"{name}.bias" in self.arrays else []
        return self.graph("Gemm", x, self.arrays[f"{name}.kernel"], *bias)

    def _activated(self, x: str) -> str:
        op, name = self.graph, self.settings["activation"]
        if name == "silu":
            return op("Mul", x, op("Sigmoid", x))
        if name == "gelu":
            inner = op("Mul", op("Add", x, op("Mul", op("Pow", x, 3.0), 0.044715)), math.sqrt(2 / math.pi))
            return op("Mul", op("Mul", x, 0.5), op("Add", op("Tanh", inner), 1.0))
        return op(name.capitalize(), x)

    def _clipped(self, x: str, low: Any, high: Any) -> str:
        """ONNX's own Clip takes only one bound for all features."""
        return self.graph("Min", self.graph("Max", x, low), high)


def _pixel_sources(rep: Any) -> np.ndarray:
    """(elements, pixels): the pixel from which each element fills each pixel. A vector counts as one pixel."""
    if not isinstance(rep, ImageRep):
        return np.zeros((rep.group.order, 1), int)
    return pixel_sources(rep.plane.matrices, rep.shape)
