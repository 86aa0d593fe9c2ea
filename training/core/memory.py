"""What a job will need of memory, so that one that cannot fit is refused before it starts.

The estimate is held against all the memory that the process may use, and not against what happens
to be free, so that a busy machine trains the same model.
"""

from bisect import bisect
from itertools import pairwise

import torch

from upriver.models.errors import InputError
from upriver.models.graph.graph import Graph
from upriver.training.core.fitting import rows_at_once
from upriver.training.core.machine import usable_memory
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows
from upriver.training.core.split import FEWEST_ROWS
from upriver.training.options import TrainingOptions

# Bytes at the peak of training and export, rounded from runs of up to a million nodes.
_LIBRARIES = 500e6
_PER_NODE = 1_000
_PER_EDGE = 300
_PER_READING = 60
_PER_GRAM_ENTRY = 48  # ridge decomposes a square matrix of the fewer of rows and nodes
_PER_HIDDEN_FEATURE = 16
_PER_WEIGHT = 40
_PER_SHIFT_AND_NODE = 40
_DEEP_AAGCN_BRANCHES = 10
# ONNX files end at 2 GB, and the graph needs some of that.
_MOST_WEIGHTS = 400_000_000


def memory_limit(device: str) -> float:
    if device == "cuda":
        return min(usable_memory(), torch.cuda.mem_get_info()[1])
    return usable_memory()


def require_memory(
    graph: Graph, rows: int, options: TrainingOptions, measurements: int = 1
) -> None:
    """Refuse a job whose tables would not fit, even with the smallest model."""
    needed, limit = job_bytes(graph, rows * measurements), memory_limit(options.device)
    if needed <= limit:
        return
    fitting = bisect(
        range(1, rows), limit, key=lambda fewer: job_bytes(graph, fewer * measurements)
    )
    way_out = f"at most {fitting:,} rows" if fitting >= FEWEST_ROWS else "a part of the graph"
    raise InputError(
        f"training on {len(graph):,} nodes and {rows:,} rows {_needs_and_has(needed, limit)}; "
        f"train on {way_out}, or with more memory"
    )


def processes_that_fit(graph: Graph, rows: Rows, options: TrainingOptions) -> int:
    """In half of the memory, if each has a copy of the rows, and the largest network."""
    values_for_a_node = rows[:1].network_inputs().numel() // len(graph)
    weights = len(graph) * options.layers * options.width**2
    needed = job_bytes(graph, len(rows) * values_for_a_node)
    needed += _network_bytes(rows, options, _DEEP_AAGCN_BRANCHES, weights)
    return max(1, int(memory_limit(options.device) / 2 / needed))


def features_obstacle(problem: Problem, branches: int = 1, weights: int = 0) -> str | None:
    """For a network that keeps `width` features at every node, in each of its `branches`."""
    options, graph = problem.options, problem.structure.graph
    needed = job_bytes(graph, len(problem.train) + len(problem.validation))
    needed += _network_bytes(problem.train, options, branches, weights)
    if needed <= (limit := memory_limit(options.device)):
        return None
    flags = (
        "`width`, `layers` or `shifts`"
        if options.shifts or options.arch == "pdcn"
        else "`width` or `layers`"
    )
    return f"it {_needs_and_has(needed, limit)}; lower {flags}"


def aagcn_obstacle(problem: Problem) -> str | None:
    """Its batches are twice as long, and between two wide layers it keeps every tap of a filter."""
    branches = 2 if problem.options.layers <= 2 else _DEEP_AAGCN_BRANCHES
    return features_obstacle(problem, branches)


def dcn_obstacle(problem: Problem) -> str | None:
    """A DCN also has a matrix of its own at every node, in each layer."""
    options = problem.options
    if options.single_filter:
        return None
    sizes = [1, *[options.width] * (options.layers - 1), 1]
    weights = len(problem.structure) * sum(inputs * outputs for inputs, outputs in pairwise(sizes))
    if weights > _MOST_WEIGHTS:
        return (
            f"it would have {weights:,} weights, and a bundle holds at most {_MOST_WEIGHTS:,}; "
            "lower `width` or `layers`"
        )
    return features_obstacle(problem, weights=weights)


def job_bytes(graph: Graph, rows: int) -> float:
    """The peak of training on one measurement, with the smallest model."""
    nodes, edges = len(graph), len(graph.sources)
    tables = _PER_READING * nodes * rows + _PER_GRAM_ENTRY * min(nodes, rows) ** 2
    return _LIBRARIES + _PER_NODE * nodes + _PER_EDGE * edges + tables


def _network_bytes(rows: Rows, options: TrainingOptions, branches: int, weights: int) -> float:
    nodes = rows.inputs.shape[1]
    features = nodes * rows_at_once(rows.inputs) * branches * options.width * options.layers
    shifts = min(options.shifts or 0, nodes)
    return (
        _PER_HIDDEN_FEATURE * features
        + _PER_SHIFT_AND_NODE * shifts * nodes
        + _PER_WEIGHT * weights
    )


def _needs_and_has(needed: float, limit: float) -> str:
    return f"needs about {needed / 1e9:,.1f} GB of memory, and there are {limit / 1e9:,.1f} GB"
