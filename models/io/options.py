"""How to read graphs and tables. Each field is also a command-line option, with its note as help."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated


@dataclass(frozen=True)
class GraphOptions:
    reverse: Annotated[bool, "Flip every edge, as a call graph needs."] = False
    undirected: Annotated[bool, "Let effects spread both ways along each edge."] = False
    weight_column: Annotated[str | None, "The column or attribute that holds edge weights."] = None
    nodes: Annotated[Path | None, "A list of nodes, which adds those that have no edge."] = None
    merge_cycles: Annotated[bool, "Merge each cycle into one node."] = False


@dataclass(frozen=True)
class TableOptions:
    sheet: Annotated[str | None, "The sheet to read, in a workbook with several."] = None
