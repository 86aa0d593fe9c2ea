"""Spelling out sparse products and solves in standard ONNX operators.

Tracing them would take minutes on a large graph, and would give the wrong operators:
ONNX Runtime's `ScatterND` copies its whole input each time, and loses sums on several threads.
"""

from functools import cache
from itertools import count
from typing import Any

import numpy as np
import onnx_ir
from numpy.typing import ArrayLike
from onnx_ir import Value
from torch import nn

from upriver.models.arrays import Floats
from upriver.models.nn.operators.sweep import PLACEHOLDER_DOMAIN, Sweep
from upriver.training.export.sparse_plan import Chunk, SlotPlan, Slots, plan_slots

_TENSOR_SCATTER_OPSET = 24


def lower_sweeps(model: onnx_ir.Model, network: nn.Module) -> None:
    """Replace the placeholder of each `Sweep`. Layers on one matrix share its constants."""
    sweeps = {module.key: module for module in network.modules() if isinstance(module, Sweep)}
    plan_of = cache(lambda key: plan_slots(sweeps[key].schedule))
    writer = _Writer(model.graph)
    for node in [node for node in model.graph if node.domain == PLACEHOLDER_DOMAIN]:
        writer.placeholder, values = node, node.inputs[0]
        assert values is not None
        plan = plan_of(node.attributes.get_string("key"))
        writer.replace_placeholder(_sweep(writer, plan, values))
    if model.opset_imports.pop(PLACEHOLDER_DOMAIN, None):
        # No operator that torch exports has changed its meaning since the exported opset.
        model.opset_imports[""] = _TENSOR_SCATTER_OPSET


class _Writer:
    """Adds nodes to a graph, just before a placeholder."""

    placeholder: onnx_ir.Node

    def __init__(self, graph: onnx_ir.Graph) -> None:
        self._graph = graph
        self._constants: dict[tuple[object, ...], Value] = {}
        self._names = (f"s{number}" for number in count())

    def __call__(self, operator: str, *inputs: Value | ArrayLike, **attributes: Any) -> Value:
        values = [value if isinstance(value, Value) else self._constant(value) for value in inputs]
        output = Value(name=next(self._names))
        node = onnx_ir.node(operator, values, attributes, outputs=[output], name=output.name)
        self._graph.insert_before(self.placeholder, node)
        return output

    def replace_placeholder(self, result: Value) -> None:
        old = self.placeholder.outputs[0]
        result.name, result.type, result.shape = old.name, old.type, old.shape
        onnx_ir.convenience.replace_all_uses_with(old, result, replace_graph_outputs=True)
        self._graph.remove(self.placeholder, safe=True)

    def _constant(self, content: ArrayLike) -> Value:
        array = np.ascontiguousarray(content)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._constants:
            self._constants[key] = Value(name=next(self._names), const_value=onnx_ir.tensor(array))
            self._graph.register_initializer(self._constants[key])
        return self._constants[key]


def _sweep(op: _Writer, plan: SlotPlan, values: Value) -> Value:
    """`TensorScatter` writes in place, and wants a leading axis: `[1, slots, columns]`."""
    slots = op("Unsqueeze", values, [0])
    if plan.answer is None:
        if any((chunk.sources == plan.inputs).any() for chunk in plan.chunks):
            slots = _with_zeros(op, slots, 1)
        result = op("Concat", *(_total(op, slots, chunk) for chunk in plan.chunks), axis=1)
    else:
        free = plan.inputs + 1
        slots = _with_zeros(op, slots, 1 + sum(chunk.rows for chunk in plan.chunks))
        for chunk in plan.chunks:
            slots = op("TensorScatter", slots, _total(op, slots, chunk), [free], axis=1)
            free += chunk.rows
        result = _rows(op, slots, plan.answer)
    result = op("Squeeze", result, [0])
    return op("Sub", values, result) if plan.is_subtracted else result


def _with_zeros(op: _Writer, slots: Value, rows: int) -> Value:
    return op("Pad", slots, [0, 0, 0, 0, rows, 0])


def _rows(op: _Writer, slots: Value, chosen: Slots) -> Value:
    if (np.diff(chosen) == 1).all():  # one copy, and not one for each row
        return op("Slice", slots, [int(chosen[0])], [int(chosen[-1]) + 1], [1])
    return op("Gather", slots, chosen, axis=1)


def _total(op: _Writer, slots: Value, chunk: Chunk) -> Value:
    degree, rows = chunk.sources.shape
    total, factors = _rows(op, slots, chunk.sources.ravel()), chunk.weights
    if chunk.weights.ndim > 1:
        total, factors = _scaled_rows(op, total, chunk.weights.ravel()), np.ones(degree, np.float32)
    if factors.tolist() != [1]:  # a product with a row is much faster than `ReduceSum`
        total = op("MatMul", factors[None], op("Reshape", total, [degree, -1]))
        total = op("Reshape", total, [1, rows, -1])
    return total if chunk.copied is None else op("Add", _rows(op, slots, chunk.copied), total)


def _scaled_rows(op: _Writer, rows: Value, weights: Floats) -> Value:
    """With a mean of 0 and a variance of 1 this only scales, in half the time that `Mul` takes."""
    zeros, ones = np.zeros_like(weights), np.ones_like(weights)
    return op("BatchNormalization", rows, weights, zeros, zeros, ones, epsilon=0.0)
