"""Building an ONNX graph one operator at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import checker, helper, numpy_helper

_OPSET, _IR_VERSION = 17, 8
"""Old enough for the runtimes on robots: onnxruntime reads them from version 1.12 on."""
_BATCH = "batch"


class Graph:
    """Each value is known by its name. Any other argument of an operator becomes a constant."""

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []

    def __call__(self, operator: str, *arguments: Any, **attributes: Any) -> str:
        """Apply an operator, and return the name of its result."""
        names = [own if isinstance(own, str) else self._constant(own) for own in arguments]
        self._nodes.append(helper.make_node(operator, names, [result := f"/{len(self._nodes)}"], **attributes))
        return result

    def input(self, name: str, shape: Sequence[int], dtype: Any = np.float32) -> str:
        """Declare an input, which has a batch axis before `shape`."""
        self._inputs.append(_described(name, shape, dtype))
        return name

    def output(self, name: str, value: str, shape: Sequence[int], dtype: Any = np.float32, first: bool = False) -> None:
        """Declare an output, and give the value its shape."""
        self._nodes.append(helper.make_node("Identity", [self.reshape(value, *shape)], [name]))
        self._outputs.insert(0 if first else len(self._outputs), _described(name, shape, dtype))

    def reshape(self, value: str, *shape: int) -> str:
        """To rows of this shape, however many there are."""
        return self("Reshape", value, [-1, *shape])

    def to_bytes(self) -> bytes:
        graph = helper.make_graph(self._nodes, "policy", self._inputs, self._outputs, self._constants)
        opsets = [helper.make_opsetid("", _OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="equijax")
        checker.check_model(model, full_check=True)
        return model.SerializeToString()

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self._constants.append(numpy_helper.from_array(array, name := f"/constant{len(self._constants)}"))
        return name


def _described(name: str, shape: Sequence[int], dtype: Any) -> Any:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), [_BATCH, *shape])
