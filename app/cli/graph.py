"""`upriver graph`."""

from pathlib import Path

import typer


def graph(file: Path) -> None:
    """Describe a graph file."""
    from upriver.models.io.graphs import read_graph

    typer.echo(f"{len(read_graph(file))} nodes")
