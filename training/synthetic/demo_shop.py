"""A generated shop for the demo: its services, a normal day, and one incident."""

import csv
import io
from dataclasses import dataclass, replace

import numpy as np

from upriver.models.data.readings import Readings
from upriver.models.graph.graph import Graph

ALERTED, SOURCE = "storefront", "orders-db"

# Each service, after those that it calls.
_CALLS = {
    "orders-db": (),
    "stock-db": (),
    "cache": (),
    "payments": (),
    "email": (),
    "orders": ("orders-db", "email"),
    "catalogue": ("stock-db", "cache"),
    "cart": ("cache",),
    "search": ("catalogue",),
    "checkout": ("orders", "payments", "cart"),
    "storefront": ("checkout", "search", "cart"),
}
_MEASUREMENTS = ("latency", "cpu")
_START = np.datetime64("2024-05-01T00:00")
_NORMAL_MINUTES, _BEFORE_MINUTES, _DURING_MINUTES = 600, 20, 12
_RAMP_MINUTES = 3
_ADDED_LATENCY, _ADDED_CPU = 160, 45


@dataclass(frozen=True)
class Shop:
    graph: Graph
    normal: Readings
    before: Readings
    during: Readings


def shop(random: np.random.Generator) -> Shop:
    """A service's latency is its own work plus its callees'. In the end, `SOURCE` is overloaded."""
    edges = [(callee, caller) for caller, callees in _CALLS.items() for callee in callees]
    graph = Graph.from_edges(edges, nodes=list(_CALLS))
    onset = _NORMAL_MINUTES + _BEFORE_MINUTES
    minutes = np.arange(onset + _DURING_MINUTES)
    shape = len(minutes), len(graph)
    own = random.uniform(8, 30, len(graph)) * random.lognormal(0, 0.1, shape)
    cpu = random.uniform(15, 40, len(graph)) * random.lognormal(0, 0.06, shape)
    ramp = np.clip((minutes - onset) / _RAMP_MINUTES, 0, 1)
    overload = ramp * random.lognormal(0, 0.05, len(minutes))
    own[:, graph.positions[SOURCE]] += _ADDED_LATENCY * overload
    cpu[:, graph.positions[SOURCE]] += _ADDED_CPU * overload
    latency = np.linalg.solve(np.eye(len(graph)) - graph.adjacency().toarray(), own.T).T

    values = np.stack([latency, cpu], axis=2).round(1).astype(np.float32)
    whole = Readings(values, graph.nodes, _MEASUREMENTS, _START + minutes)
    parts = np.split(minutes, [_NORMAL_MINUTES, onset])
    return Shop(graph, *(replace(whole, values=values[m], times=_START + m) for m in parts))


def as_table(readings: Readings) -> str:
    """CSV, with a row for each time and node."""
    assert readings.times is not None
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["time", "node", *readings.measurements])
    for time, row in zip(readings.times, readings.values, strict=True):
        writer.writerows([time, node, *own] for node, own in zip(readings.nodes, row, strict=True))
    return text.getvalue()
