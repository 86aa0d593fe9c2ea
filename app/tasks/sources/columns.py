"""A source answer as the columns of `upriver predict`."""

import numpy as np

from upriver.app.tasks.columns import Column, Columns
from upriver.app.tasks.sources.answer import FINDING_FIELDS, Sources
from upriver.app.tasks.sources.findings import Finding

_ONLY_IF_USED = ("member", "noise_ratio")


def answer_columns(answer: Sources) -> Columns:
    """A rank that `alerted` leaves no node for has an empty name and probability 0.

    A row with no readings is empty throughout.
    """
    columns: Columns = {}
    findings: Columns = {}
    rows, names = np.arange(len(answer.top)), np.array(answer.nodes, dtype=object)
    every = [one for own in answer.findings or () for one in own.values()]
    unused = [field for field in _ONLY_IF_USED if not any(getattr(one, field) for one in every)]
    fields = [field for field in FINDING_FIELDS if field not in unused]
    answered = True if answer.possible is None else answer.possible.any(axis=1)
    for rank, nodes in enumerate(answer.top.T, start=1):
        possible = True if answer.possible is None else answer.possible[rows, nodes]
        columns[f"source_{rank}"] = sources = np.where(possible, names[nodes], "").tolist()
        columns[f"probability_{rank}"] = np.where(
            answered, answer.probabilities[rows, nodes], np.nan
        )
        if answer.causes is not None:
            causes = answer.causes[rows, nodes].astype(np.float32)  # more digits would be made up
            columns[f"cause_{rank}"] = np.where(possible, causes, np.nan)
        if answer.paths and any(answer.paths):
            ways = zip(answer.paths, sources, strict=True)
            columns[f"path_{rank}"] = [" → ".join(paths.get(name, ())) for paths, name in ways]
        if answer.findings:
            found = [own.get(name) for own, name in zip(answer.findings, sources, strict=True)]
            findings |= {f"{field}_{rank}": _column(found, field) for field in fields}
    if answer.unusual is not None:
        words = {True: "true", False: "false", None: ""}
        columns["unusual"] = [words[flag] for flag in answer.unusual.tolist()]
    if answer.source_set is not None:
        columns["source_set"] = [";".join(answer.members(row)) for row in rows.tolist()]
    return columns | findings


def _column(found: list[Finding | None], field: str) -> Column:
    cells = [one and getattr(one, field) for one in found]
    if field in ("before", "after", "noise_ratio"):
        return np.array(cells, np.float64)
    return ["" if cell is None else str(cell) for cell in cells]
