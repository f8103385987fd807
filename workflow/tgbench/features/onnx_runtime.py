"""Building an ONNX graph, and running it with ONNX Runtime on a CPU."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

# Unless this is set before its import, ONNX Runtime stores a device identifier and uploads telemetry.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

from onnxruntime import InferenceSession, OrtValue, SessionOptions

OPERATOR_SETS = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
IR_VERSION = 10
type Value = str | np.ndarray | np.generic


def create_session(model: bytes | str, matrices: Mapping[str, np.ndarray] | None = None) -> InferenceSession:
    """Return a session that computes on the calling thread or threads.

    Args:
        model: Serialised, or a path.
        matrices: The values of the model's external initialisers, which the session copies.
    """
    options = SessionOptions()
    options.intra_op_num_threads = 1
    if matrices:
        values = [OrtValue.ortvalue_from_numpy(matrix) for matrix in matrices.values()]
        options.add_external_initializers(list(matrices), values)
    return InferenceSession(model, options, providers=["CPUExecutionProvider"])


class GraphBuilder:
    """An ONNX graph with one float32 input, named `INPUT`, and one float32 output. A value is known by its name."""

    INPUT = "input"

    def __init__(self) -> None:
        self.model = helper.make_model(helper.make_graph([], "graph", [], []), opset_imports=OPERATOR_SETS)
        self.model.ir_version = IR_VERSION
        self.matrices: dict[str, np.ndarray] = {}
        self.model.graph.input.append(helper.make_tensor_value_info(self.INPUT, TensorProto.FLOAT, None))

    def add_node(self, operator: str, *inputs: Value, **attributes: Any) -> str:
        """Append `operator`, such as `MatMul` or `com.microsoft.BiasGelu`, and return its output.

        An input is the output of another node, a constant, or "" for an optional input that is omitted.
        """
        domain, _, operator_type = operator.rpartition(".")
        input_names = [value if isinstance(value, str) else self._add_constant(value) for value in inputs]
        output_name = f"node{len(self.model.graph.node)}"
        node = helper.make_node(operator_type, input_names, [output_name], domain=domain, **attributes)
        self.model.graph.node.append(node)
        return output_name

    def _add_constant(self, value: np.ndarray | np.generic) -> str:
        name = f"constant{len(self.model.graph.initializer)}"
        if value.ndim < 2:
            self.model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
            return name
        # Serialising the matrices would copy them twice more, and limit them to 2 GiB.
        self.matrices[name] = np.ascontiguousarray(value)
        self.model.graph.initializer.add(
            name=name,
            dims=value.shape,
            data_type=helper.np_dtype_to_tensor_dtype(value.dtype),
            data_location=TensorProto.EXTERNAL,
            external_data=[{"key": "location", "value": name}],
        )
        return name

    def create_session(self, output_name: str) -> InferenceSession:
        """Return a session that computes the value `output_name`."""
        self.model.graph.output.append(helper.make_tensor_value_info(output_name, TensorProto.FLOAT, None))
        return create_session(self.model.SerializeToString(), self.matrices)
