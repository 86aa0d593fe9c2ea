"""Graphviz's DOT. pydot parses it; edges in subgraphs, and to whole subgraphs, are found here."""

import re
from collections.abc import Hashable, Mapping
from itertools import product
from pathlib import Path
from typing import Any

from upriver.models.errors import InputError
from upriver.models.io.attributed import Attributed, Attributes

_NAME = re.compile(r'"((?:[^"\\]|\\.)*)"|<(.*)>|([^:]*)', re.DOTALL)


def read_dot(path: Path) -> Attributed:
    from pydot.dot_parser import GraphParser  # pydot's own function prints errors, and goes on

    graphs = GraphParser.parser.parse_string(path.read_text("utf-8-sig"), parse_all=True)
    if len(graphs) != 1:
        raise InputError(f"{path} must hold one graph, but has {len(graphs)}")
    links: list[tuple[Hashable, Hashable, Attributes]] = []
    nodes = _walk(graphs[0].obj_dict, {}, links)
    return Attributed({node: node for node in nodes}, links, graphs[0].get_type() == "digraph")


def _walk(
    graph: Mapping[str, Any],
    defaults: Attributes,
    links: list[tuple[Hashable, Hashable, Attributes]],
) -> set[str]:
    """Add a graph's edges to `links`, and return its nodes."""
    kinds = (graph[kind].values() for kind in ("nodes", "edges", "subgraphs"))
    statements = [statement for kind in kinds for group in kind for statement in group]
    nodes: set[str] = set()
    for statement in sorted(statements, key=lambda statement: statement["sequence"]):
        attributes = {key: _name(str(value)) for key, value in statement["attributes"].items()}
        if statement["type"] == "edge":
            sources, targets = (
                {_name(end)} if isinstance(end, str) else _walk(end, defaults, links)
                for end in statement["points"]
            )
            nodes |= sources | targets
            links += [(*pair, {**defaults, **attributes}) for pair in product(sources, targets)]
        elif statement["type"] != "node":
            nodes |= _walk(statement, defaults, links)
        elif statement["name"].lower() == "edge":
            defaults = {**defaults, **attributes}
        elif statement["name"].lower() not in ("node", "graph"):
            nodes.add(_name(statement["name"]))
    return nodes


def _name(written: str) -> str:
    """Without its quotes, or a port such as the `:north` of `a:north`."""
    return "".join(_NAME.findall(written)[0]).replace('\\"', '"').replace("\\\n", "")
