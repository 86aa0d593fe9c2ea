"""The result of a training run."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from upriver.models.arrays import Doubles, Floats
from upriver.models.bundle.bundle import Bundle, FilePath
from upriver.models.bundle.manifest import Architecture, Manifest
from upriver.models.bundle.write import write_bundle
from upriver.models.data.members import Members
from upriver.models.data.ranges import Ranges
from upriver.models.data.windows import Windows
from upriver.models.nn.network import Network
from upriver.models.nn.structure import Structure
from upriver.training.core.environment import torch_settings
from upriver.training.core.fitting import rows_at_once
from upriver.training.export.probes import made_up_probes
from upriver.training.garbage_collection import collection_paused
from upriver.training.options import TrainingOptions

_PROBE_ROWS = 4


@dataclass(frozen=True)
class HeldOut:
    """The test rows, and what the network answered. Sources are 1 among zeros in `actual`."""

    inputs: Sequence[Tensor | Windows]
    """Each of the network's inputs. The bundle's probes are made up to resemble them."""
    actual: Floats
    answers: dict[str, Floats]


@dataclass(frozen=True)
class TrainedModel:
    network: Network
    structure: Structure
    manifest: Manifest
    """Its `metrics` are the held-out score beside the baselines'."""
    held_out: HeldOut
    curves: dict[str, Sequence[float]]
    """Each candidate's validation loss after each epoch."""

    def with_members(self, members: Members | None) -> Self:
        """For a model of merged cycles, which takes the readings of their members."""
        return replace(self, manifest=self.manifest.model_copy(update={"members": members}))

    def with_levels(self, levels: Doubles | None, output_levels: Doubles | None = None) -> Self:
        """For a model that learned from centred readings: it then takes and gives the user's units.

        Args:
            levels: `[nodes, measurements]`, which were subtracted from the inputs.
            output_levels: `[nodes]`, which were subtracted from the answers.
        """
        fields: dict[str, Any] = {
            "levels": _listed(levels),
            "output_levels": _listed(output_levels),
        }
        if self.manifest.ranges and fields["levels"]:
            fields["ranges"] = self.manifest.ranges.raised_by(fields["levels"])
        return replace(self, manifest=self.manifest.model_copy(update=fields))

    def save(self, path: FilePath) -> None:
        """Export the model as a bundle."""
        write_bundle(self.export_job()(), path)

    def export_job(self) -> Callable[[], Bundle]:
        """It holds none of the held-out rows, so it is cheap to send to another process."""
        # Loading a bundle runs all its probes at once, and ONNX Runtime keeps that memory.
        rows = _PROBE_ROWS if self.structure.dense else 2
        probes = made_up_probes(self.manifest, self.held_out.inputs, rows)
        return partial(_export, self.network.cpu(), self.structure, self.manifest, probes)


def _export(
    network: Network, structure: Structure, manifest: Manifest, probes: Sequence[Tensor]
) -> Bundle:
    with collection_paused():  # the exporter takes a second to import
        from upriver.training.export.bundle import to_bundle

    # The number of threads would show in the last bit of the probes' answers.
    with torch_settings(len(structure), TrainingOptions()):
        return to_bundle(network, structure, manifest, probes)


@torch.no_grad()
def answers_of(network: Network, *inputs: Tensor | Windows) -> dict[str, Floats]:
    """Run a whole network on each of its inputs, a batch at a time, and name its outputs."""
    network.eval()
    device = next(iter(network.state_dict().values())).device
    step = rows_at_once(torch.as_tensor(inputs[0][:1]).flatten(1))
    pieces = (
        [torch.as_tensor(values[start : start + step], device=device) for values in inputs]
        for start in range(0, len(inputs[0]), step)
    )
    outputs = zip(*(network(*piece) for piece in pieces), strict=True)
    return {
        name: torch.cat(output).numpy(force=True)
        for name, output in zip(network.outputs, outputs, strict=True)
    }


def manifest_of(
    name: str,
    network: Network,
    structure: Structure,
    data: Sequence[NDArray[Any]],
    **facts: Any,
) -> Manifest:
    """The manifest of a network trained on `data`, with the `facts` that only its task knows.

    `data` begins with the input readings, unless the network learned from a simulated `process`.
    """
    graph = structure.graph
    digest = hashlib.sha256()
    for array in (graph.sources, graph.targets, graph.weights, *data):
        digest.update(np.ascontiguousarray(array).data)
    scaled = structure.acyclic and not np.array_equal(structure.factors().weights, graph.weights)
    signature = network.signature(len(graph))
    series = len(graph) * int(signature.readings.sizes.get("measurements", 1))
    has_readings = len(data) > 0 and data[0].ndim > 1 and math.prod(data[0].shape[1:]) == series
    return Manifest(
        architecture=Architecture(name=name, settings=network.describe()),
        nodes=graph.nodes,
        directed=graph.directed,
        signature=signature,
        ranges=Ranges.of(data[0]) if has_readings and not facts.get("process") else None,
        weights_scaled=scaled,
        data_digest=digest.hexdigest(),
        **facts,
    )


def _listed(levels: Doubles | None) -> tuple[float, ...]:
    return tuple(levels.ravel().tolist()) if levels is not None and levels.any() else ()
