"""A user's own Linen or NNX model, with the parameters of each equivariant layer written out."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np
from flax import nnx, traverse_util

from equijax.errors import InputError
from equijax.functional.layer import Params
from equijax.linen.module import LayerModule as LinenLayer
from equijax.nnx.module import LayerModule as NnxLayer

ParamPath = tuple[Any, ...]


class FoundLayer(NamedTuple):
    """An equivariant layer within a model."""

    params: Params
    to_plain: Callable[[Params], dict[str, Any]]


def plain_params(model: Any, variables: Any = None, *args: Any, **kwargs: Any) -> dict[Any, Any]:
    """Convert a model's parameters to those of the same model built from ordinary Flax layers.

    Args:
        model: An NNX model, which needs no other argument, or a Linen model.
        variables: A Linen model's variables.
        *args: The inputs that a Linen model's `apply` takes. The call is only traced, to find the layers.
        **kwargs: The keyword arguments of that call, such as `method`.

    Returns:
        A nested dict of arrays, in which a `Dense` layer has a `kernel` (rep_in.dim, rep_out.dim) and a `bias`
        (rep_out.dim,). The parameters of layers that are not from equijax are kept as they are.

    Example:
        >>> import equijax as ej
        >>> from flax import nnx
        >>> rep = 2 * ej.regular(ej.cyclic(2))
        >>> layer = ej.nnx.Dense(rep, rep, rngs=nnx.Rngs(0))
        >>> layer.kernel.shape, ej.plain_params(layer)["kernel"].shape
        ((8,), (4, 4))
    """
    if isinstance(model, nnx.Module):
        flat = traverse_util.flatten_dict(nnx.to_pure_dict(nnx.state(model, nnx.Param)))
        layers = _nnx_layers(model)
    elif isinstance(model, nn.Module) and isinstance(variables, Mapping) and "params" in variables and (args or kwargs):
        flat = traverse_util.flatten_dict(variables["params"])
        layers = _linen_layers(model, variables, args, kwargs)
    else:
        raise InputError(
            "Give an NNX model, or a Linen model with its variables and an input: plain_params(model, variables, x)."
        )
    for path, layer in layers.items():
        for name in layer.params:
            flat.pop((*path, name), None)
        flat |= {(*path, *inner): array for inner, array in _written_out(layer).items()}
    if missed := [path for path, array in flat.items() if str(path[-1]).endswith("kernel") and np.ndim(array) == 1]:
        raise InputError(
            f"{'/'.join(map(str, missed[0]))} holds coefficients of a layer that was not found. Pass method=... so "
            "that the call reaches every layer, or export each part by itself. Layers in nnx.bridge cannot be found."
        )
    return traverse_util.unflatten_dict(flat)


def _written_out(layer: FoundLayer) -> dict[ParamPath, Any]:
    params, to_plain = layer
    if not params:
        return {}
    leading = np.shape(next(iter(params.values())))[:-1]  # an ensemble, or a stack of layers under scan
    if any(np.shape(array)[:-1] != leading for array in params.values()):
        raise InputError("Stacked parameters must have the stack on their leading axes. Move it there first.")
    for _ in leading:
        to_plain = jax.vmap(to_plain)
    return traverse_util.flatten_dict(jax.jit(lambda params: to_plain(params))(params))


def _nnx_layers(model: nnx.Module) -> dict[ParamPath, FoundLayer]:
    # A model's state lists a shared parameter only once, so each layer is asked for its own.
    return {
        path: FoundLayer(node.own_params(), node.layer.plain_params)
        for path, node in nnx.iter_graph(model)
        if isinstance(node, NnxLayer)
    }


def _linen_layers(model: nn.Module, variables: Any, args: Any, kwargs: Any) -> dict[ParamPath, FoundLayer]:
    flat = traverse_util.flatten_dict(variables["params"])
    layers: dict[ParamPath, FoundLayer] = {}

    def note(call: Any, args: Any, kwargs: Any, context: Any) -> Any:
        module = context.module
        if isinstance(module, LinenLayer) and module.scope:
            path = module.path
            params = {name: flat[*path, name] for name in module.layer.parameters() if (*path, name) in flat}
            layers[path] = FoundLayer(params, module.clone(parent=None).plain_params)
        return call(*args, **kwargs)

    def trace() -> None:
        with nn.intercept_methods(note), jax.disable_jit():  # a cached trace of nn.jit would hide its layers
            model.apply(variables, *args, **kwargs)

    jax.eval_shape(trace)
    return layers
