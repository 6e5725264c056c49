"""Writing exported weights to a safetensors file."""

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
from equijax.ppo.policy import Policy
from equijax.support.files import expand_home, require_free, write_output

EXPORT_VERSION = 2


def export_weights(path: str | os.PathLike[str], model: Any, *args: Any, **kwargs: Any) -> None:
    """Write a policy or a model as ordinary kernels and biases, to a new safetensors file.

    Names are the parameters' paths, joined by dots. Arrays narrower than float32, which NumPy may lack, are widened.
    The file appears whole or not at all.

    Args:
        path: A new file, whose name ends in `.safetensors` or has no suffix.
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
    if path.suffix.lower() not in (".safetensors", ""):
        raise InputError(
            f"equijax exports only safetensors files, not {path.suffix} files. Name it {path.stem}.safetensors."
        )
    require_free(path)
    return path


def _portable(array: Any) -> np.ndarray:
    array = np.asarray(array)
    # safetensors writes an array's memory as it lies, whatever its strides.
    return np.array(array, np.float32 if array.dtype.kind in "fV" and array.itemsize < 4 else None, order="C")
