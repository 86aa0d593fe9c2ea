"""Full verification of a file from anyone. Run it under caps on time and memory."""

import numpy as np

from upriver.models.arrays import Floats
from upriver.models.bundle.bundle import WEIGHTS, Bundle, FilePath
from upriver.models.bundle.manifest import Manifest
from upriver.models.bundle.onnx_runtime import OnnxRuntime
from upriver.models.bundle.read import decode_tensors, read_bundle
from upriver.models.bundle.runtime import Runtime, replay_probes
from upriver.models.bundle.safety import parse_network
from upriver.models.errors import BundleError, listing

_DISAGREES = "the manifest disagrees with the network"


def verify_bundle(path: FilePath) -> Manifest:
    """Raise `BundleError`, with the cause, unless the file is safe and does what it says."""
    bundle = read_bundle(path)
    decode_tensors(WEIGHTS, bundle.weights)
    _check_signature(bundle)
    runtime = OnnxRuntime(bundle.onnx)
    replay_probes(bundle, runtime)
    _check_promises(bundle, runtime)
    return bundle.manifest


def _check_signature(bundle: Bundle) -> None:
    manifest, graph = bundle.manifest, parse_network(bundle.onnx).graph
    for kind, values, promised in (
        ("inputs", graph.input, ("signal", *manifest.context)),
        ("outputs", graph.output, manifest.outputs),
    ):
        names = [str(value.name) for value in values]
        if sorted(names) != sorted(promised):
            raise BundleError(
                f"{_DISAGREES}, whose {kind} are {listing(names)} and not {listing(promised)}"
            )
        if not all(value.type.HasField("tensor_type") for value in values):
            raise BundleError(f"the network's {kind} must be tensors")
    for value in graph.input:
        shape = [axis.dim_value or "any" for axis in value.type.tensor_type.shape.dim]
        if shape != ["any", len(manifest.nodes)]:
            raise BundleError(
                f"{_DISAGREES}, whose `{value.name}` has shape {shape} "
                f"and not any number of rows of {len(manifest.nodes)} nodes"
            )


def _check_promises(bundle: Bundle, runtime: Runtime) -> None:
    """The service passes gaps and drops readings on the manifest's word, so try both."""
    manifest = bundle.manifest
    signal = np.nan_to_num(bundle.probes["signal"])

    def answer(readings: Floats) -> Floats:
        return runtime.run({"signal": readings}, manifest.outputs)[0]

    usual = answer(signal)
    ignored = np.isin(manifest.nodes, manifest.ignored)
    if not np.array_equal(usual, answer(np.where(ignored, 2 * signal + 1, signal))):
        raise BundleError(f"{_DISAGREES}, which uses readings that are listed as `ignored`")
    if manifest.accepts_gaps:
        signal[:, ::2] = np.nan
        if not np.isfinite(answer(signal)).all():
            raise BundleError(f"{_DISAGREES}, which gives NaN for gaps in spite of `accepts_gaps`")
