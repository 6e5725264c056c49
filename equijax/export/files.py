"""Writing exported weights to a safetensors file, or a policy to an ONNX file."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from flax import traverse_util

from equijax.errors import InputError
from equijax.export.networks import plain_params
from equijax.export.policies import plain_policy
from equijax.policies.actor_critic import ActorCritic
from equijax.ppo.policy import Policy
from equijax.support.extras import imported
from equijax.support.files import expand_home, require_free, write_output

EXPORT_VERSION = 2
_ONNX = ".onnx"


def export_weights(path: str | os.PathLike[str], model: Any, *args: Any, **kwargs: Any) -> None:
    """Write a policy or a model as ordinary kernels and biases, to a new safetensors or ONNX file.

    In safetensors, names are the parameters' paths, joined by dots. Arrays narrower than float32, which NumPy may
    lack, are widened. The file appears whole or not at all.

    Args:
        path: A new file, whose name ends in `.safetensors` or has no suffix. For a `Policy` it may end in `.onnx`,
            which needs the extra `onnx`.
        model: A `Policy`, which `NumpyPolicy` can then run, or a model that `plain_params` takes.
        *args: For a Linen model, its variables and an input, as for `plain_params`.
        **kwargs: Likewise.

    Example:
        >>> import tempfile
        >>> import flax.nnx
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     export_weights(Path(folder, "model.safetensors"), flax.nnx.Linear(2, 3, rngs=flax.nnx.Rngs(0)))
        ...     safetensors.numpy.load_file(Path(folder, "model.safetensors"))["kernel"].shape
        (2, 3)
    """
    path, metadata = export_path(path), {"equijax_export": str(EXPORT_VERSION)}
    if path.suffix.lower() == _ONNX:
        from equijax.export.onnx_policy import onnx_bytes  # late, because it needs the extra

        if not (isinstance(model, Policy) and isinstance(model.network, ActorCritic)):
            raise InputError("ONNX serves policies of our own networks. Export a model of your own as .safetensors.")
        write_output(path, onnx_bytes(model))
        return
    if isinstance(model, Policy):
        arrays, settings = plain_policy(model)
        metadata["policy"] = json.dumps(settings)
    else:
        arrays = plain_params(model, *args, **kwargs)
    tensors = {".".join(map(str, key)): _portable(x) for key, x in traverse_util.flatten_dict(arrays).items()}
    write_output(path, safetensors.numpy.save(tensors, metadata))


def export_path(path: str | os.PathLike[str]) -> Path:
    """The path, unless it is taken or its suffix promises another format."""
    path = expand_home(path)
    if path.suffix.lower() not in (".safetensors", _ONNX, ""):
        raise InputError(
            f"equijax exports no {path.suffix} files. Name it {path.stem}.safetensors or {path.stem}.onnx."
        )
    if path.suffix.lower() == _ONNX:
        imported("onnx")
    require_free(path)
    return path


def _portable(array: Any) -> np.ndarray:
    array = np.asarray(array)
    # safetensors writes an array's memory as it lies, whatever its strides.
    return np.array(array, np.float32 if array.dtype.kind in "fV" and array.itemsize < 4 else None, order="C")
