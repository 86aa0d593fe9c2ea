"""`upriver graph`."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from upriver.app.cli.help_sections import names_in, with_sections
from upriver.app.cli.option_groups import option_groups
from upriver.models.errors import LONGEST_QUOTE, listing, quoted
from upriver.models.io.options import GraphOptions

if TYPE_CHECKING:
    from upriver.models.graph.graph import Graph
    from upriver.models.graph.summary import Summary

GRAPH_HELP = with_sections(
    {"What to show": ["file", "as_json", "draw"], "Reading the graph": names_in(GraphOptions)}
)
_EDGES_SHOWN = _NAMES_SHOWN = 5


@option_groups
def graph(
    file: Annotated[Path, Argument(help="An edge list, a matrix, GraphML, DOT, traces, etc.")],
    options: GraphOptions,
    as_json: Annotated[bool, Option("--json", help="Print the facts as JSON.")] = False,
    draw: Annotated[Path | None, Option(help="Draw the graph to this .svg, .png or .pdf.")] = None,
) -> None:
    """Show how a graph file is read, and which way its edges point.

    \b
    Example:
      upriver graph river.csv --draw river.svg
    """
    from upriver.models.graph.summary import Summary
    from upriver.models.io.graphs.read import read_edges, read_graph

    edges = read_edges(file, options)
    read = read_graph(edges, options)
    summary = Summary.of(read)
    if as_json:
        typer.echo(json.dumps(vars(summary)))
    else:
        examples = _examples(read, options, edges.are_calls)
        typer.echo("\n".join([*_facts(summary), *examples, *_ways_on(summary)]))
    if draw:
        from upriver.models.graph import drawing

        drawing.draw(read, draw)


def _facts(summary: "Summary") -> Iterator[str]:
    kind = "directed" if summary.directed else "undirected"
    weighted = "weighted" if summary.weighted else "unweighted"
    yield f"Nodes       {summary.nodes:,} ({summary.isolated:,} isolated)"
    yield f"Edges       {summary.edges:,}, {kind}, {weighted}"
    if summary.self_loops:
        yield f"Self-loops  {summary.self_loops:,}, which training leaves out"
    yield f"Components  {summary.components:,}"
    if summary.directed:
        for title, names in (("Roots", summary.roots), ("Sinks", summary.sinks)):
            shown = f": {listing(names, _NAMES_SHOWN)}" if names else ""
            yield f"{title:<12}{len(names):,}{shown}"
        yield f"On cycles   {summary.nodes_on_cycles:,} nodes"
    if summary.depth is not None:
        yield f"Depth       {summary.depth:,}"


def _examples(graph: "Graph", options: GraphOptions, are_calls: bool) -> Iterator[str]:
    graph = graph.without_self_loops()
    count = len(graph.sources)
    if not count:
        return
    wording = "  {} affects {}" if graph.directed else "  {} and {} affect each other"
    yield ""
    for edge in range(0, count, math.ceil(count / _EDGES_SHOWN)):
        ends = graph.nodes[graph.sources[edge]], graph.nodes[graph.targets[edge]]
        yield wording.format(*map(_shown, ends))
    if graph.directed and not (options.reverse or options.as_written or are_calls):
        yield "If effects spread the other way, as when sources call their targets, use --reverse."


def _ways_on(summary: "Summary") -> Iterator[str]:
    from upriver.models.graph.order import describe_cycle

    if summary.cycle:
        yield f"\nOne cycle: {describe_cycle(list(map(_shown, summary.cycle)))}"
        yield "The DCN family needs a graph without cycles. There are two ways on:"
        yield "  --arch aagcn      train AA-GCN, which takes any graph"
        yield "  --merge-cycles    merge each cycle into one node"
    elif not summary.directed:
        yield "\nThe DCN family needs directed edges. AA-GCN (--arch aagcn) takes this graph."


def _shown(name: str) -> str:
    """Control characters in a name must not reach the terminal."""
    return name if name.isprintable() and len(name) <= LONGEST_QUOTE else quoted(name)
