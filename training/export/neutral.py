"""Dropping the operators that a network's constants leave with nothing to do.

A part that is not needed often stays in a network, with a factor of 1 or a mask that is all false.
In a small network each operator costs about the same, whatever it does.
"""

import numpy as np
import onnx_ir
from onnx_ir import Node, Value
from onnx_ir.passes.common import IdentityEliminationPass

_NEUTRAL = {"Add": 0, "Sub": 0, "Or": False, "Mul": 1, "Div": 1, "And": True}
_COMMUTATIVE = {"Add", "Or", "Mul", "And"}


def drop_neutral_operators(model: onnx_ir.Model) -> None:
    for node in model.graph:
        kept = _unchanged_input(node)
        if kept is not None and _have_same_shape(kept, node.outputs[0]):
            node.op_type = "Identity"
            node.attributes.clear()
            node.resize_inputs(1)
            node.replace_input_with(0, kept)
    IdentityEliminationPass()(model)


def _unchanged_input(node: Node) -> Value | None:
    """The input that the node passes on, though perhaps broadcast."""
    match node.op_type, node.inputs:
        case "Where", (condition, if_true, _) if _is_all(condition, True):
            return if_true
        case "Where", (condition, _, if_false) if _is_all(condition, False):
            return if_false
        case "Gather", (values, indices) if _counts_up(indices):
            return values
        case name, (left, right) if name in _NEUTRAL and _is_all(right, _NEUTRAL[name]):
            return left
        case name, (left, right) if name in _COMMUTATIVE and _is_all(left, _NEUTRAL[name]):
            return right
    return None


def _is_all(value: Value | None, number: float) -> bool:
    constant = None if value is None else value.const_value
    return constant is not None and bool((constant.numpy() == number).all())


def _counts_up(value: Value | None) -> bool:
    constant = None if value is None else value.const_value
    return constant is not None and np.array_equal(constant.numpy(), np.arange(constant.size))


def _have_same_shape(first: Value, second: Value) -> bool:
    shape = first.shape
    return shape is not None and not shape.has_unknown_dim() and shape == second.shape
