"""Giving constant scalars the rank of the tensors that they are combined with.

Where a tensor's last axis has length 1, as with one measurement, ONNX Runtime combines it with a
plain scalar one element at a time. With a scalar of shape `[1, 1, 1]` it is ten times quicker.
"""

from functools import cache

import onnx_ir
from onnx_ir import Value

_BROADCASTING = {
    *("Add", "Sub", "Mul", "Div", "Pow", "Max", "Min", "Where", "And", "Or"),
    *("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"),
}


def match_scalar_ranks(graph: onnx_ir.Graph) -> None:
    @cache
    def with_rank(scalar: Value, rank: int) -> Value:
        assert scalar.const_value is not None
        content = onnx_ir.tensor(scalar.const_value.numpy().reshape((1,) * rank))
        value = Value(name=f"{scalar.name}_rank_{rank}", const_value=content)
        graph.register_initializer(value)
        return value

    for node in graph:
        shape = node.outputs[0].shape
        if node.op_type not in _BROADCASTING or shape is None or len(shape) < 2 or shape[-1] != 1:
            continue
        for position, value in enumerate(node.inputs):
            if value is not None and value.const_value is not None and value.const_value.size == 1:
                node.replace_input_with(position, with_rank(value, len(shape)))
