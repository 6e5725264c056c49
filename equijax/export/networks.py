"""A user's own Linen or NNX model, with the parameters of each equivariant layer written out."""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from flax import nnx, traverse_util

from equijax import nnx as nnx_layers
from equijax.errors import InputError
from equijax.functional.layer import Layer
from equijax.linen.module import Shell

ParamPath = tuple[Any, ...]


def plain_params(model: Any, variables: Any = None, *args: Any, **kwargs: Any) -> dict[Any, Any]:
    """The parameters of the same model built from plain Flax layers, as a nested dict.

    Give an NNX model alone. With a Linen model, give what its `apply` takes: the call is only traced, to find
    the layers. Parameters of other layers are kept as they are.
    """
    layers: dict[ParamPath, Layer]
    tied: dict[ParamPath, Any] = {}  # NNX lists a shared parameter only once, so each layer is asked for its own
    if isinstance(model, nnx.Module):
        params = nnx.to_pure_dict(nnx.state(model, nnx.Param))
        shells = {path: node for path, node in nnx.iter_graph(model) if isinstance(node, nnx_layers.Shell)}
        layers, tied = (
            {p: node.layer for p, node in shells.items()},
            {p: node.own_params() for p, node in shells.items()},
        )
    elif isinstance(model, nn.Module) and isinstance(variables, Mapping) and "params" in variables and (args or kwargs):
        params, layers = variables["params"], _linen_layers(model, variables, args, kwargs)
    else:
        raise InputError(
            "Give an NNX model, or a Linen model with its variables and an input: plain_params(model, variables, x)."
        )
    flat = traverse_util.flatten_dict(params)
    for path, layer in layers.items():
        stored = tied.get(path) or {name: flat[*path, name] for name in layer.parameters() if (*path, name) in flat}
        for name in stored:
            flat.pop((*path, name), None)
        flat |= {(*path, *inner): array for inner, array in _written_out(layer, stored).items()}
    if missed := [path for path, array in flat.items() if str(path[-1]).endswith("kernel") and np.ndim(array) == 1]:
        raise InputError(
            f"{'/'.join(map(str, missed[0]))} holds coefficients of a layer that was not found. Pass method=... so "
            "that the call reaches every layer, or export each part by itself. Layers in nnx.bridge cannot be found."
        )
    return traverse_util.unflatten_dict(flat)


def _written_out(layer: Layer, params: dict[str, Any]) -> dict[ParamPath, Any]:
    if not params:
        return {}
    leading = np.shape(next(iter(params.values())))[:-1]  # an ensemble, or a stack of layers under scan
    if any(np.shape(array)[:-1] != leading for array in params.values()):
        raise InputError("Stacked parameters must have the stack on their leading axes. Move it there first.")
    write_out = layer.plain_params
    for _ in leading:
        write_out = jax.vmap(write_out)
    return traverse_util.flatten_dict(jax.jit(lambda params: write_out(params))(params))


def _linen_layers(model: nn.Module, variables: Any, args: Any, kwargs: Any) -> dict[ParamPath, Layer]:
    layers: dict[ParamPath, Layer] = {}

    def note(call: Any, args: Any, kwargs: Any, context: Any) -> Any:
        if isinstance(context.module, Shell) and context.module.scope:
            layers[context.module.path] = context.module.clone(parent=None)
        return call(*args, **kwargs)

    def trace() -> None:
        with nn.intercept_methods(note), jax.disable_jit():  # a cached trace of nn.jit would hide its layers
            model.apply(variables, *args, **kwargs)

    jax.eval_shape(trace)
    return layers
