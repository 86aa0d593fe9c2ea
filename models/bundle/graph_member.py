"""`graph.safetensors`: the graph, its GSO factors and its learned graphs, as named arrays."""

from itertools import count, takewhile
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from upriver.models.arrays import Floats
from upriver.models.bundle.manifest import Manifest
from upriver.models.errors import BundleError
from upriver.models.graph.graph import Graph
from upriver.models.graph.shifts import DENSE_NODES, ShiftFactors

Arrays = dict[str, NDArray[Any]]


def encode_graph(graph: Graph, factors: ShiftFactors | None, learned: tuple[Floats, ...]) -> bytes:
    arrays: Arrays = {"sources": graph.sources, "targets": graph.targets, "weights": graph.weights}
    if factors is not None:
        arrays |= {f"gso.{name}": a for name, a in vars(factors).items() if a is not None}
    arrays |= {f"learned.{layer}": adjacency for layer, adjacency in enumerate(learned)}
    return safetensors.numpy.save({key: np.ascontiguousarray(a) for key, a in arrays.items()})


def decode_graph(
    arrays: Arrays, manifest: Manifest
) -> tuple[Graph, ShiftFactors | None, tuple[Floats, ...]]:
    size = len(manifest.nodes)
    edges = np.size(arrays.get("sources", ()))
    sources, targets = (_take(arrays, key, np.int64, (edges,)) for key in ("sources", "targets"))
    if any(((ends < 0) | (ends >= size)).any() for ends in (sources, targets)):
        raise BundleError("the graph has an edge to a node that the manifest does not list")
    weights = _take(arrays, "weights", np.float64, (edges,))
    graph = Graph(manifest.nodes, sources, targets, weights, manifest.directed)

    factors = _decode_factors(arrays, graph) if "gso.weights" in arrays else None
    keys = takewhile(arrays.__contains__, (f"learned.{layer}" for layer in count()))
    learned = tuple(
        _take(arrays, key, np.float32, (arrays[key].shape or (0,))[:1] * 2) for key in keys
    )
    return graph, factors, learned


def _decode_factors(arrays: Arrays, graph: Graph) -> ShiftFactors:
    size = len(graph)
    weights = _take(arrays, "gso.weights", np.float64, graph.weights.shape)
    levels = _take(arrays, "gso.levels", np.int64, (size,))
    rising = levels[graph.sources] < levels[graph.targets]
    if not (rising.all() and 0 <= levels.min() <= levels.max() < size):
        raise BundleError("the graph's `gso.levels` do not put every node after its parents")
    if size > DENSE_NODES:
        return ShiftFactors(weights, levels)
    closure = _take(arrays, "gso.closure", np.float32, (size, size))
    return ShiftFactors(weights, levels, closure, _take(arrays, "gso.reach", np.bool_, (size,) * 2))


def _take(arrays: Arrays, key: str, dtype: type, shape: tuple[int, ...]) -> NDArray[Any]:
    array = arrays.get(key)
    if array is None or array.dtype != dtype or array.shape != shape:
        raise BundleError(f"the graph needs `{key}` as {np.dtype(dtype)} of shape {list(shape)}")
    if not np.isfinite(array).all():
        raise BundleError(f"the graph's `{key}` holds NaN or infinity")
    return array
