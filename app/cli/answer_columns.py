"""Answers laid out as the columns of `upriver predict`."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upriver.app.inference.diffusion import Diffusion
from upriver.app.inference.sources import Sources

Column = Sequence[str] | NDArray[Any]


def diffusion_columns(nodes: Sequence[str], answer: Diffusion) -> dict[str, Column]:
    columns: dict[str, Column] = dict(zip(nodes, answer.signal.T, strict=True))
    for side, bounds in (("lower", answer.lower), ("upper", answer.upper)):
        if bounds is not None:
            for node, values in zip(nodes, bounds.T, strict=True):
                columns[_unused(f"{node}_{side}", columns)] = values
    return columns


def source_columns(answer: Sources) -> dict[str, Column]:
    """A rank that `alerted` leaves no node for has an empty name and probability 0."""
    columns: dict[str, Column] = {}
    rows, names = np.arange(len(answer.top)), np.array(answer.nodes, dtype=object)
    for rank, nodes in enumerate(answer.top.T, start=1):
        possible = True if answer.possible is None else answer.possible[rows, nodes]
        columns[f"source_{rank}"] = sources = np.where(possible, names[nodes], "").tolist()
        columns[f"probability_{rank}"] = answer.probabilities[rows, nodes]
        if answer.causes is not None:
            columns[f"cause_{rank}"] = np.where(possible, answer.causes[rows, nodes], np.nan)
        if answer.paths and any(answer.paths):
            ways = zip(answer.paths, sources, strict=True)
            columns[f"path_{rank}"] = [" → ".join(paths.get(name, ())) for paths, name in ways]
    if answer.unusual is not None:
        columns["unusual"] = answer.unusual
    if answer.source_set is not None:
        columns["source_set"] = [";".join(compress(names, row)) for row in answer.source_set]
    return columns


def passed_through(extras: Mapping[str, Column], answers: dict[str, Column]) -> dict[str, Column]:
    """The input's other columns, then the answers, which keep their names if two collide."""
    taken = {**extras, **answers}
    kept = {_unused(name, taken) if name in answers else name: x for name, x in extras.items()}
    return kept | answers


def _unused(name: str, taken: Mapping[str, Column]) -> str:
    while name in taken:
        name += "_"
    return name
