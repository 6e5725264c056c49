"""A user's own Linen or NNX model, with the parameters of each equivariant layer written out."""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
from flax import nnx, traverse_util

from equijax import nnx as nnx_layers
from equijax.errors import InputError
from equijax.functional.layer import Layer
from equijax.linen.module import Shell

Path = tuple[Any, ...]


def plain_params(model: Any, variables: Any = None, *args: Any, **kwargs: Any) -> dict[Any, Any]:
    """The parameters of the same model built from plain Flax layers, as a nested dict.

    Give an NNX model alone. With a Linen model, give what its `apply` takes: the call is only traced, to find
    the layers. Parameters of other layers are kept as they are.
    """
    if isinstance(model, nnx.Module):
        params = nnx.to_pure_dict(nnx.state(model, nnx.Param))
        layers = {path: node.layer for path, node in nnx.iter_graph(model) if isinstance(node, nnx_layers.Shell)}
    elif isinstance(model, nn.Module) and isinstance(variables, Mapping) and "params" in variables and (args or kwargs):
        params, layers = variables["params"], _linen_layers(model, variables, args, kwargs)
    else:
        raise InputError(
            "Give an NNX model, or a Linen model with its variables and an input: plain_params(model, variables, x)."
        )
    flat = traverse_util.flatten_dict(params)
    for path, layer in layers.items():
        if own := {name: flat.pop((*path, name)) for name in layer.parameters() if (*path, name) in flat}:
            write_out = layer.plain_params
            for _ in range(next(iter(own.values())).ndim - 1):  # an ensemble, or a stack of layers under scan
                write_out = jax.vmap(write_out)
            plain = traverse_util.flatten_dict(jax.jit(lambda own, write_out=write_out: write_out(own))(own))
            flat |= {(*path, *inner): array for inner, array in plain.items()}
    return traverse_util.unflatten_dict(flat)


def _linen_layers(model: nn.Module, variables: Any, args: Any, kwargs: Any) -> dict[Path, Layer]:
    layers: dict[Path, Layer] = {}

    def note(call: Any, args: Any, kwargs: Any, context: Any) -> Any:
        if isinstance(context.module, Shell) and context.module.scope:
            layers[context.module.path] = context.module.clone(parent=None)
        return call(*args, **kwargs)

    def trace() -> None:
        with nn.intercept_methods(note):
            model.apply(variables, *args, **kwargs)

    jax.eval_shape(trace)
    return layers
