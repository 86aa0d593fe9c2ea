"""Reading incidents from the tables `during`, `baseline` and `incidents`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from upriver.models.data.members import unmerged
from upriver.models.data.readings import Readings
from upriver.models.errors import InputError, listing, quoted, unknown_node
from upriver.models.incidents.cycles import with_cycles_merged
from upriver.models.incidents.incident import Incident, measurement_of_alert
from upriver.models.incidents.incident_list import (
    Annotations,
    add_annotations,
    incident_ids,
    listed_ids,
    read_incident_list,
)
from upriver.models.incidents.joining import comparable, joined, rows_of
from upriver.models.incidents.own_names import Services
from upriver.models.incidents.pods import incident_of
from upriver.models.incidents.recordings import (
    Expected,
    Recording,
    TableSources,
    common_measurements,
    read_recordings,
)
from upriver.models.io.tables import TableSource
from upriver.models.notices import NoticeLog

log = NoticeLog(__name__)

_Parts = dict[str, list[Readings]]
"""Each incident's rows, from each table that has some."""


def read_incidents(
    during: TableSources,
    expected: Expected,
    baseline: TableSources | None = None,
    incidents: TableSource | None = None,
    label_column: str | None = "source",
) -> list[Incident]:
    """In the order of `during`, whose column `incident` tells them apart if there are several.

    A `baseline` without that column serves them all. Alerts and true sources come from
    `incidents`, or from columns of `during` itself.
    """
    if usual := expected.members:
        apart = replace(expected, nodes=unmerged(expected.nodes), members=None)
        read = read_incidents(during, apart, baseline, incidents, label_column)
        return [with_cycles_merged(incident, expected.nodes, usual) for incident in read]
    if not (now := read_recordings(during, expected)):
        raise InputError("`during` needs at least one table")
    measurements, tables = common_measurements(now, expected)
    parts, unnamed = _by_incident(now, tables)
    if not parts:
        parts = {"": unnamed}
    else:
        _share_out_by_time(unnamed, parts)
    earlier = read_recordings(baseline, replace(expected, measurements=measurements))
    baselines = _baselines(earlier, replace(expected, measurements=measurements), parts)
    annotations = _annotations(now, incidents, label_column, parts)

    services = {name: own for one in (*now, *earlier) for name, own in one.services.items()}
    names = tuple(services)
    windows = (*parts.values(), *baselines.values())
    longest = max(sum(len(part.values) for part in own) for own in windows)
    request = replace(expected, nodes=names).request()  # each incident is padded to the longest
    request.check_size(
        f"the batch of {len(parts):,} incident(s)", len(parts) * longest, len(measurements)
    )
    read = []
    for name, own in parts.items():
        before = joined(baselines[name], names, measurements) if baselines.get(name) else None
        incident = incident_of(joined(own, names, measurements), before, services, expected.nodes)
        try:
            read.append(
                _with_annotations(replace(incident, name=name), annotations[name], services)
            )
        except InputError as error:
            raise InputError(f"incident {quoted(name)}: {error}" if name else str(error)) from error
    return read


def _by_incident(
    recordings: Sequence[Recording], tables: Sequence[Readings]
) -> tuple[_Parts, list[Readings]]:
    """The rows of each incident, and the tables that name no incidents."""
    parts: _Parts = {}
    unnamed = []
    for recording, readings in zip(recordings, tables, strict=True):
        ids = incident_ids(recording.table.others)
        if ids is None:
            unnamed.append(readings)
            continue
        rows: dict[str, list[int]] = {}
        for row, name in enumerate(ids):
            rows.setdefault(name, []).append(row)
        for name, own in rows.items():
            parts.setdefault(name, []).append(rows_of(readings, np.array(own)))
    return parts, unnamed


def _share_out_by_time(tables: Sequence[Readings], parts: _Parts) -> None:
    """Rows that name no incident go to those during which they fall. A lone one takes them all."""
    for table in tables:
        if len(parts) == 1:
            next(iter(parts.values())).append(table)
            continue
        placed = np.zeros(len(table.values), np.bool_)
        for own in parts.values():
            if table.times is None or own[0].times is None:
                break
            times, span = comparable([table.times, own[0].times])
            step = (span.max() - span.min()) / max(len(span) - 1, 1)
            inside = (times >= span.min() - step) & (times <= span.max() + step)
            if inside.any():
                own.append(rows_of(table, np.flatnonzero(inside)))
            placed |= inside
        if not placed.any():
            raise InputError(
                "one table of `during` has a column `incident`, and another has neither that nor "
                "any time within an incident. Give it the column too"
            )


def _baselines(
    recordings: Sequence[Recording], expected: Expected, names: Collection[str]
) -> _Parts:
    if not recordings:
        return {}
    parts, shared = _by_incident(recordings, common_measurements(recordings, expected)[1])
    if list(names) == [""] and len(parts) == 1:
        parts = {"": next(iter(parts.values()))}
    if parts and parts.keys().isdisjoint(names):
        have = "no column `incident`" if list(names) == [""] else listing(list(names), 3)
        raise InputError(
            f"`baseline` has the incidents {listing([*parts], 3)}, and `during` {have}"
        )
    baselines = {name: parts.get(name, []) + shared for name in names}
    if lacking := [name for name in names if not baselines[name]]:
        log.warning("`baseline` has no rows for the incident %s.", listing(lacking))
    return baselines


def _annotations(
    during: Sequence[Recording],
    listed: TableSource | None,
    label_column: str | None,
    names: Collection[str],
) -> dict[str, Annotations]:
    annotations = {name: Annotations() for name in names}
    for raw in (recording.table.others for recording in during):
        only = [*names] * len(raw) if len(names) == 1 else None
        if ids := incident_ids(raw) or only:
            add_annotations(annotations, raw, ids, label_column)
    if listed is not None:
        raw = read_incident_list(listed, label_column)
        ids = listed_ids(raw, names)
        add_annotations(annotations, raw, ids, label_column)
        if unlisted := sorted(set(names) - set(ids)):
            log.warning("%s does not list the incident %s.", raw.name, listing(unlisted))
        if unread := sorted(set(ids) - set(names)):
            log.warning("`during` has no rows for the incident %s.", listing(unread))
    return annotations


def _with_annotations(
    incident: Incident, annotations: Annotations, services: Mapping[str, str]
) -> Incident:
    nodes, measurements = incident.during.nodes, incident.during.measurements
    known = set(nodes)

    def named(cells: Sequence[str]) -> tuple[str, ...]:
        parts = (part for cell in cells for part in ([cell] if cell in known else cell.split(";")))
        names = [services.get(name, name) for part in parts if (name := part.strip())]
        names = [one for name in names for one in ([name] if name in known else unmerged([name]))]
        if not set(names) <= known:
            names = list(Services(nodes).of(names).values())
        if unknown := [name for name in names if name not in known]:
            raise unknown_node(unknown[0], nodes)
        return tuple(dict.fromkeys(names))

    measured = [name for cell in annotations.alerted_measurement for name in cell.split(";")]
    places = (measurement_of_alert(name, measurements) for name in measured)
    return replace(
        incident,
        alerted=named(annotations.alerted),
        alerted_measurements=tuple(measurements[place] for place in dict.fromkeys(places)),
        sources=named(annotations.sources),
    )
