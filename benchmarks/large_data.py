"""Large graphs, and signals that spread over them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.command_line import graph_file
from upriver.models.graph.graph import Graph
from upriver.models.graph.order import levels
from upriver.models.graph.shifts import spread


def three_parent_dag(random: np.random.Generator, nodes: int) -> Graph:
    """Each node draws three parents from all those before it. Then the nodes are shuffled."""
    targets = np.arange(1, nodes).repeat(3)
    edges = np.unique(targets * nodes + random.integers(targets))
    targets, sources = random.permutation(nodes)[np.stack(np.divmod(edges, nodes))]
    return Graph(_names(nodes), sources, targets, random.uniform(0.2, 0.45, len(edges)))


def chain(nodes: int) -> Graph:
    return Graph(
        _names(nodes), np.arange(nodes - 1), np.arange(1, nodes), np.full(nodes - 1, 0.999)
    )


def write_diffusion(folder: Path, nodes: int, signals: int) -> None:
    """Write `graph.csv`, `nodes.txt`, `inputs.npy` and `outputs.npy`.

    In each signal 5% of the nodes get a shock. It spreads along edges whose true weights are up to
    30% off those in the file, saturates, and is read with noise of power 0.05.
    """
    random = np.random.default_rng(0)
    graph = three_parent_dag(random, nodes)
    graph_file(folder / "graph.csv", graph)
    (folder / "nodes.txt").write_text("\n".join(graph.nodes))
    true = replace(graph, weights=graph.weights * random.uniform(0.7, 1.3, len(graph.weights)))
    order = levels(graph)
    inputs, outputs = (
        np.lib.format.open_memmap(folder / name, "w+", np.float32, (signals, nodes))
        for name in ("inputs.npy", "outputs.npy")
    )
    for rows in np.array_split(np.arange(signals), 1 + signals * nodes // 10_000_000):
        shape = nodes, len(rows)
        shocks = random.normal(size=shape) * (random.random(shape) < 0.05)
        clean = 2 * np.tanh(spread(true, order, shocks) / 2)
        inputs[rows] = shocks.T
        outputs[rows] = random.normal(clean, 0.05**0.5 * clean.std()).T


def _names(nodes: int) -> tuple[str, ...]:
    return tuple(f"n{node}" for node in range(nodes))
