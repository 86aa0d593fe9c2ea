"""`graph.safetensors`: the graph, its GSO factors and its learned graphs, as named arrays."""

from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from upriver.models.arrays import Floats, Indices
from upriver.models.bundle.bundle import Bundle
from upriver.models.bundle.manifest import Manifest
from upriver.models.errors import BundleError
from upriver.models.graph.graph import Graph
from upriver.models.graph.shifts import DENSE_NODES, ShiftFactors

Arrays = dict[str, NDArray[Any]]


def encode_graph(bundle: Bundle) -> bytes:
    graph, factors = bundle.graph, bundle.factors
    arrays: Arrays = {"sources": graph.sources, "targets": graph.targets, "weights": graph.weights}
    if factors is not None:
        arrays |= {f"gso.{name}": a for name, a in vars(factors).items() if a is not None}
    arrays |= {f"learned.{layer}": matrix for layer, matrix in enumerate(bundle.learned_graphs)}
    arrays |= {f"groups.{layer}": groups for layer, groups in enumerate(bundle.learned_groups)}
    if placed := [node for node in graph.nodes if node in graph.coordinates]:
        arrays["placed"] = np.array([graph.positions[node] for node in placed], np.int64)
        arrays["coordinates"] = np.array([graph.coordinates[node] for node in placed], np.float64)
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
    coordinates = _decode_coordinates(arrays, manifest.nodes) if "placed" in arrays else {}
    graph = Graph(manifest.nodes, sources, targets, weights, manifest.directed, coordinates)

    factors = _decode_factors(arrays, graph) if "gso.weights" in arrays else None
    return graph, factors, _decode_learned(arrays)


def decode_groups(arrays: Arrays, size: int, learned: tuple[Floats, ...]) -> tuple[Indices, ...]:
    """Format 1 has none."""
    if "groups.0" not in arrays:
        return ()
    return tuple(
        _positions(arrays, f"groups.{layer}", size, len(matrix))
        for layer, matrix in enumerate(learned)
    )


def _decode_learned(arrays: Arrays) -> tuple[Floats, ...]:
    matrices: list[Floats] = []
    while (key := f"learned.{len(matrices)}") in arrays:
        size = len(np.atleast_1d(arrays[key]))
        matrices.append(_take(arrays, key, np.float32, (size, size)))
    return tuple(matrices)


def _decode_coordinates(arrays: Arrays, nodes: tuple[str, ...]) -> dict[str, tuple[float, float]]:
    placed = _positions(arrays, "placed", arrays["placed"].size, len(nodes))
    places = _take(arrays, "coordinates", np.float64, (len(placed), 2)).tolist()
    return {nodes[node]: (x, y) for node, (x, y) in zip(placed.tolist(), places, strict=True)}


def _positions(arrays: Arrays, key: str, size: int, among: int) -> Indices:
    positions = _take(arrays, key, np.int64, (size,))
    if ((positions < 0) | (positions >= among)).any():
        raise BundleError(f"the graph's `{key}` names a node that there is not")
    return positions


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
