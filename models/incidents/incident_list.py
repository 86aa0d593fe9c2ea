"""The table that lists incidents, with their alerts and true sources."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from upriver.models.errors import InputError, listing, quoted
from upriver.models.io.files.header import TextHints
from upriver.models.io.files.open_table import open_table
from upriver.models.io.names import cleaned, words
from upriver.models.io.raw_table import RawTable
from upriver.models.io.tables import TableSource

_ID_TITLES = (["incident"], ["incident", "id"], ["incident", "name"], ["event"], ["event", "id"])


@dataclass
class Annotations:
    """What is known of an incident beside its readings, as it was written."""

    alerted: list[str] = field(default_factory=list)
    alerted_measurement: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)


def incident_ids(raw: RawTable) -> list[str] | None:
    """The incident of each row, if a column tells."""
    titles = [words(title) for title in raw.header]
    column = next((titles.index(title) for title in _ID_TITLES if title in titles), None)
    if column is None:
        return None
    ids = cleaned(raw.text(column))
    if (ids == "").any():
        raise raw.error((ids == "").arg_true()[0], column, "the incident's name is missing")
    return ids.to_list()


def read_incident_list(source: TableSource, label_column: str | None) -> RawTable:
    titles = ("alerted", "alerted_measurement", label_column or "source")
    wanted = [*_ID_TITLES, *map(words, titles)]
    raw = open_table(source, TextHints(lambda row: sum(words(cell) in wanted for cell in row)))
    if not len(raw):
        raise InputError(f"{raw.name} lists no incidents")
    if all(_column(raw, title) is None for title in titles):
        raise InputError(
            f"{raw.name} has none of the columns {listing(titles)}: it has {listing(raw.header)}"
        )
    return raw


def add_annotations(
    annotations: dict[str, Annotations], raw: RawTable, ids: Sequence[str], label_column: str | None
) -> None:
    """From any table that has such columns. An incident may have several rows."""
    titles = {"alerted": "alerted", "alerted_measurement": "alerted_measurement"}
    for name, title in (titles | {"sources": label_column}).items():
        if title is None or (column := _column(raw, title)) is None:
            continue
        cells = cleaned(raw.text(column)).to_list()
        for incident, cell in dict.fromkeys(zip(ids, cells, strict=True)):
            if cell and incident in annotations:
                getattr(annotations[incident], name).append(cell)


def listed_ids(raw: RawTable, incidents: Collection[str]) -> list[str]:
    """The incident of each row of the list. A lone incident needs no name in either table."""
    ids = incident_ids(raw)
    if ids is None and len(incidents) == 1:
        return [*incidents] * len(raw)
    if ids is None:
        raise InputError(f"{raw.name} needs a column `incident`, since there are several")
    if list(incidents) == [""] and len(set(ids)) == 1:
        return [""] * len(ids)
    if list(incidents) == [""]:
        raise InputError(
            f"{raw.name} lists several incidents, so `during` needs a column `incident`"
        )
    if set(ids).isdisjoint(incidents):
        raise InputError(
            f"{raw.name} lists {listing(ids, 3)}, and none of the incidents that have readings, "
            f"such as {quoted(next(iter(incidents)))}"
        )
    return ids


def _column(raw: RawTable, title: str) -> int | None:
    """`Alerted Measurement` is `alerted_measurement`."""
    if raw.has_column(title):
        return raw.column(title)
    return next((c for c, own in enumerate(raw.header) if words(own) == words(title)), None)
