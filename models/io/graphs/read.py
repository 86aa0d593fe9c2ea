"""Reading a graph from a file or a Python object."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from upriver.models.errors import InputError, listing
from upriver.models.graph.graph import Graph
from upriver.models.graph.merge import distinct_edges, merge_cycles
from upriver.models.io.files.input_file import open_file
from upriver.models.io.graphs.edge_tables import read_edge_table
from upriver.models.io.graphs.edges import Edges
from upriver.models.io.graphs.formats.attributed import of_networkx
from upriver.models.io.graphs.formats.read import file_edges
from upriver.models.io.graphs.matrices import matrix_edges
from upriver.models.io.graphs.node_lists import with_listed_nodes
from upriver.models.io.names import NodeFinder
from upriver.models.io.options import GraphOptions
from upriver.models.notices import NoticeLog

log = NoticeLog(__name__)

GraphSource: TypeAlias = str | Path | Graph | Any
"""A path, a `Graph`, a NetworkX graph, a SciPy or NumPy matrix, or a data frame."""


def read_graph(
    source: GraphSource,
    options: GraphOptions | None = None,
    *,
    beside: Iterable[object] = (),
    **fields: Any,
) -> Graph:
    """A graph of distinct edges, self-loops included. A `Graph` keeps the order of its nodes.

    The fields of `options` may also be given by name, as in `reverse=True`. `beside` are the tables
    that come with the graph: a bare array among them is refused if its order would be misread.
    """
    options = replace(options or GraphOptions(), **fields)
    if isinstance(source, Graph):
        return _adjusted(source, options)
    edges = source if isinstance(source, Edges) else read_edges(source, options)
    if edges.are_calls and not (options.as_written or options.reverse or options.undirected):
        log.info(
            "%s lists calls, so each edge runs from callee to caller, as faults spread. "
            "`as_written` keeps them from caller to callee.",
            edges.name,
        )
        options = replace(options, reverse=True)
    graph = _adjusted(edges.graph(), options)
    if not isinstance(source, str | Path) and any(isinstance(one, np.ndarray) for one in beside):
        _require_same_order(edges.nodes.cast(pl.String).to_list(), graph)
    return graph


def _require_same_order(own: list[str], graph: Graph) -> None:
    if own and NodeFinder(graph.nodes).find(own) != list(range(len(own))):
        raise InputError(
            f"an array has no column names, and the graph lists its nodes as {listing(own, 4)} "
            f"where Upriver has {listing(graph.nodes, 4)}. Name the columns, as in "
            "dict(zip(graph, array.T)), or pass upriver.read_graph(graph) as the graph, with the "
            "array in the order of its nodes"
        )


def _adjusted(graph: Graph, options: GraphOptions) -> Graph:
    if options.nodes:
        graph = with_listed_nodes(graph, options.nodes)
    if options.undirected and graph.directed:
        graph = distinct_edges(replace(graph, directed=False))
    if options.reverse and graph.directed:
        graph = distinct_edges(graph.reversed())
    return merge_cycles(graph) if options.merge_cycles else graph


def read_edges(source: Any, options: GraphOptions) -> Edges:
    if isinstance(source, str | Path):
        return file_edges(open_file(source), options)
    if hasattr(source, "is_directed"):
        return of_networkx(source).edges("the graph", options)
    if hasattr(source, "dtype"):
        return matrix_edges("the matrix", source, options)
    return read_edge_table(source, options)
