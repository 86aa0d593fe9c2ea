"""Sources under `/v2`."""

from upriver.app.api.wire.tensors import ServedOutput, TensorArguments
from upriver.app.inference.query import ModelInfo
from upriver.app.tasks.sources.incidents import takes_only_windows
from upriver.app.tasks.sources.observed import of_signals
from upriver.app.tasks.sources.query import SourceOptions, SourceQuery
from upriver.models.bundle.manifest import Manifest
from upriver.models.data.tensors import TensorSpec, snapshot_signature
from upriver.models.errors import InputError


def inputs(manifest: Manifest) -> list[list[TensorSpec]]:
    """A windowed model of one measurement takes signals first of all, and windows too."""
    first, *context = manifest.signature.inputs
    declared = [first, *(spec for spec in context if spec.name == "baseline")]
    if manifest.window is None or takes_only_windows(manifest):
        return [declared]
    names = [spec.name for spec in declared[1:]]
    return [list(snapshot_signature(len(manifest.nodes), names, ["logits"]).inputs), declared]


def outputs(manifest: Manifest) -> list[ServedOutput]:
    nodes = len(manifest.nodes)
    served = [ServedOutput("probabilities", "probabilities", (nodes,))]
    if "unusual" in manifest.outputs:
        served.append(ServedOutput("unusual", "unusual", (), "BOOL"))
    if "evidence" in manifest.outputs:
        shape = nodes, len(manifest.measurements)
        served.append(ServedOutput("evidence", "evidence", shape, by_default=False))
    return served


def query(model: ModelInfo, given: TensorArguments) -> SourceQuery:
    parameters, baseline = given.parameters, given.others.get("baseline")
    if parameters.alerted and not model.ancestry.is_warm:
        given.limits.require_thread()
    if baseline is not None:  # one for all is repeated for each
        given.limits.check(len(given.readings), baseline[0].size)
    observed = of_signals(model.manifest, model.reader, given.readings, baseline, parameters.fill)
    asked = SourceOptions(1, parameters.alerted, parameters.alerted_measurement)
    query = SourceQuery(model, observed, asked)
    if query.has_several_alerts:
        given.limits.require_thread()
    if query.blank is not None:
        raise InputError(
            f"row {query.blank.argmax() + 1} has no reading, and a tensor cannot leave a row "
            "unanswered: leave it out, or set `fill`"
        )
    return query
