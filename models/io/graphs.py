"""Reading a graph from a file or a Python object."""

from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from upriver.models.graph.graph import Graph
from upriver.models.io.options import GraphOptions

GraphSource: TypeAlias = str | Path | Graph | Any


def read_graph(source: GraphSource, options: GraphOptions | None = None) -> Graph:
    options = options or GraphOptions()
    if not isinstance(source, Graph):
        rows = pl.read_csv(source, infer_schema=False).rows()
        edges: Any = [(row[0], row[1], float(row[2]) if len(row) > 2 else 1.0) for row in rows]
        source = Graph.from_edges(edges, nodes=sorted({n for row in rows for n in row[:2]}))
    graph = replace(source, directed=False) if options.undirected else source
    return graph.reversed() if options.reverse else graph
