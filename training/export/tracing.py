"""Tracing a network once, where torch's exporter would trace it twice.

The second trace rewrites the operators that have no ONNX translation, and takes longer than the
first. Our networks use only a few of those, and they are respelled here.
"""

from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.export import ExportedProgram
from torch.fx import Node

aten, prims = torch.ops.aten, torch.ops.prims
_FREE = -1
_RESHAPES = (
    *(aten.view.default, aten.view_as.default, aten.reshape.default, aten.reshape_as.default),
    *(aten.flatten.using_ints, aten.unflatten.int),
)


def traced_once(
    module: nn.Module, examples: Sequence[Tensor], free_sizes: Sequence[dict[int, Any]]
) -> ExportedProgram:
    """The exporter refuses this if it writes in place, or has another operator to rewrite."""
    program = torch.export.export(
        module,
        tuple(examples),
        dynamic_shapes=list(free_sizes),
        prefer_deferred_runtime_asserts_over_guards=True,
    )
    for node in program.graph.nodes:
        if node.target in _RESHAPES:
            _fix_shape(node)
        else:
            _respell(node)
    return _FinalProgram(
        program.graph_module,
        program.graph,
        program.graph_signature,
        program.state_dict,
        program.range_constraints,
        program.module_call_graph,
        program.example_inputs,
        program.constants,
        verifiers=program.verifiers,
    )


class _FinalProgram(ExportedProgram):
    def run_decompositions(self, *_: Any, **__: Any) -> Self:
        return self


def _respell(call: Node) -> None:
    """As an equal call that the exporter can translate."""
    match call.target, call.args:
        case aten.numpy_T.default, (Node() as values,):
            call.target, call.args = aten.permute.default, (values, _axes_of(values)[::-1])
        case aten.mT.default, (values,):  # which the exporter would make an `Einsum`
            call.target, call.args = aten.transpose.int, (values, -2, -1)
        case aten.movedim.int, (Node() as values, int(source), int(destination)):
            axes = _axes_of(values)
            axes.insert(axes[destination], axes.pop(source))
            call.target, call.args = aten.permute.default, (values, axes)
        case aten.to.dtype, (_, _):
            call.target = prims.convert_element_type.default
        case aten.square.default, (values,):
            call.target, call.args = aten.mul.Tensor, (values, values)
        case aten.rsub.Scalar, (values, number):
            call.target, call.args = aten.sub.Tensor, (number, values)
        case aten.__and__.Tensor, _:
            call.target = aten.bitwise_and.Tensor
        case aten.__or__.Tensor, _:
            call.target = aten.bitwise_or.Tensor


def _fix_shape(call: Node) -> None:
    """With one free size, a new shape need not be worked out in each run."""
    values, sizes = call.all_input_nodes[0], _sizes_of(call)
    if sizes.count(_FREE) > 1 or 0 in sizes:
        return
    call.target, call.args, call.kwargs = aten.reshape.default, (values, sizes), {}
    if sizes == _sizes_of(values):
        call.target, call.args = aten.alias.default, (values,)


def _sizes_of(values: Node) -> list[int]:
    return [size if isinstance(size, int) else _FREE for size in values.meta["val"].shape]


def _axes_of(values: Node) -> list[int]:
    return list(range(values.meta["val"].ndim))
