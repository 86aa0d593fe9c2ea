"""Turning a trained network into ONNX, and into the other members of its bundle."""

import logging
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module

import onnx_ir
import onnxscript.optimizer
import safetensors.torch
import torch
from onnx_ir.passes import common as passes
from torch import Tensor, nn

from upriver.models.bundle.bundle import Bundle
from upriver.models.bundle.manifest import Manifest
from upriver.models.bundle.onnx_runtime import OnnxRuntime
from upriver.models.bundle.runtime import replay_probes
from upriver.models.data.tensors import ANY, TensorSpec
from upriver.models.errors import InputError
from upriver.models.nn.network import Network
from upriver.models.nn.operators.sweep import sweeps_as_placeholders
from upriver.models.nn.structure import Structure
from upriver.training.export.neutral import drop_neutral_operators
from upriver.training.export.scalars import match_scalar_ranks
from upriver.training.export.sparse_ops import lower_sweeps
from upriver.training.export.tracing import traced_once
from upriver.training.garbage_collection import collection_paused

log = logging.getLogger(__name__)

_OPSET = 20
_LARGEST_CONSTANTS = 2_100_000_000


@torch.no_grad()
def to_bundle(
    network: Network, structure: Structure, manifest: Manifest, probes: Sequence[Tensor]
) -> Bundle:
    """Export `network`, and check on the `probes`, rows of each input, that nothing changed."""
    network.eval()
    signature = manifest.signature
    seen = zip(signature.tensors, (*probes, *network(*probes)), strict=True)
    examples = dict(zip(signature.input_names, probes, strict=True))
    weights = {name: value.contiguous().clone() for name, value in network.state_dict().items()}
    learned = [graph for part in network.walk() for graph in part.learned_graphs()]
    groups = [each for part in network.walk() for each in part.learned_groups()]
    bundle = Bundle(
        manifest,
        onnx=to_onnx(network, examples, signature.output_names, signature.inputs),
        weights=safetensors.torch.save(weights),
        graph=structure.graph,
        factors=structure.factors() if structure.acyclic else None,
        learned_graphs=tuple(graph.numpy(force=True) for graph in learned),
        learned_groups=tuple(each.numpy(force=True) for each in groups),
        probes={spec.name: rows.numpy(force=True) for spec, rows in seen},
    )
    replay_probes(bundle, OnnxRuntime(bundle.onnx))
    return bundle


def to_onnx(
    module: nn.Module,
    examples: dict[str, Tensor],
    outputs: Sequence[str],
    declared: Sequence[TensorSpec] = (),
) -> bytes:
    """Export for any batch size, and with the other free sizes and defaults that are `declared`.

    In the `examples` of the inputs, each free size is 2 or more: torch takes 1 to be fixed.
    """
    batch = torch.export.Dim("batch")
    free_sizes = {name: {0: batch} for name in examples}
    for spec in declared:
        if spec.sizes.get("time") == ANY:
            free_sizes[spec.name][spec.axes.index("time")] = torch.export.Dim(f"{spec.name}_time")
    arguments, sizes = tuple(examples.values()), list(free_sizes.values())
    export = partial(
        torch.onnx.export,
        input_names=list(examples),
        output_names=list(outputs),
        dynamic_shapes=sizes,
        opset_version=_OPSET,
        dynamo=True,
        optimize=False,
        verbose=False,
    )
    with _quiet_exporter(), collection_paused(), sweeps_as_placeholders():
        try:
            program = export(traced_once(module, arguments, sizes))
        except torch.onnx.OnnxExporterError as error:
            log.debug("The export takes longer, since the network must be traced again: %s", error)
            program = export(module, arguments)
        assert program is not None
        model = program.model
        _simplify(model)
    lower_sweeps(model, module)
    # Stack traces in the metadata would tell everyone the paths of the machine that trained it.
    passes.ClearMetadataAndDocStringPass()(model)
    for value, spec in zip(model.graph.inputs, declared, strict=False):
        if spec.default:
            _make_optional(model, value, spec)
    constants = (value.const_value for value in model.graph.initializers.values())
    size = sum(constant.nbytes for constant in constants if constant is not None)
    if size > _LARGEST_CONSTANTS:
        raise InputError(
            f"the network has {size / 1e9:.1f} GB of constants, and an ONNX file holds 2 GB; "
            "lower `width` or `layers`"
        )
    return bytes(onnx_ir.to_proto(model).SerializeToString())


def import_exporter() -> None:
    """Import now what the first export would: half a second's worth."""
    import_module("onnxscript.function_libs.torch_lib.ops")
    torch.export.export(nn.Identity(), (torch.zeros(1),))


def _simplify(model: onnx_ir.Model) -> None:
    """`onnxscript.optimizer.optimize` less its slow rewrites, which ONNX Runtime makes anyway."""
    onnxscript.optimizer.inline(model)
    # The default limits would leave the frequency responses to be computed at each load.
    onnxscript.optimizer.fold_constants(
        model,
        onnx_shape_inference=True,
        input_size_limit=sys.maxsize,
        output_size_limit=sys.maxsize,
    )
    passes.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)(model)
    drop_neutral_operators(model)
    match_scalar_ranks(model.graph)
    onnx_ir.passes.Sequential(
        passes.RemoveUnusedNodesPass(),
        passes.RemoveUnusedOpsetsPass(),
        passes.DeduplicateInitializersPass(),
        passes.CommonSubexpressionEliminationPass(),
        passes.OutputFixPass(),
        passes.NameFixPass(),
    )(model)


def _make_optional(model: onnx_ir.Model, value: onnx_ir.Value, spec: TensorSpec) -> None:
    """Give an input one row of its default, which is repeated for each row of the readings."""
    value.const_value = onnx_ir.tensor(spec.absent())
    model.graph.register_initializer(value)
    each_row = onnx_ir.Value(name=f"{spec.name}_rows")
    onnx_ir.convenience.replace_all_uses_with(value, each_row)
    rows = onnx_ir.node("Shape", model.graph.inputs[:1], {"end": 1})
    ones = onnx_ir.node("Constant", [], {"value_ints": [1] * (len(spec.axes) - 1)})
    shape = onnx_ir.node("Concat", [*rows.outputs, *ones.outputs], {"axis": 0})
    expand = onnx_ir.node("Expand", [value, *shape.outputs], outputs=[each_row])
    model.graph.insert_before(model.graph[0], [rows, ones, shape, expand])


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """The exporter warns of its own internals, and of packages that Upriver does not use."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
