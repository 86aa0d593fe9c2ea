"""The series that a person would plot to check a diagnosis."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from upriver.app.tasks.sources.alerted import Alerted, for_each_row
from upriver.app.tasks.sources.answer import Sources
from upriver.app.tasks.sources.findings import movement
from upriver.models.data.readings import Readings, precise
from upriver.models.data.statistics import has_readings
from upriver.models.data.timeline import as_text
from upriver.models.incidents.incident import Incident, measurement_of_alert

_SOURCES = 3
_OF_THE_FIRST = 3
"""Measurements of the likeliest source. The other nodes have one each."""
_NOTABLE_SPREADS = 3.0


def series_of_each(
    answer: Sources, incidents: Sequence[Incident], alerted_measurement: Alerted
) -> list[list[dict[str, Any]]]:
    """`telling_series` of a batch, whose request may name the alerted measurement."""
    known = incidents[0].during.measurements
    given = for_each_row(alerted_measurement, len(incidents), "alerted_measurement", known)
    found = []
    for row, incident in enumerate(incidents):
        names = (*map(str, given[row]), *incident.alerted_measurements)
        found.append(telling_series(answer, row, replace(incident, alerted_measurements=names)))
    return found


def telling_series(answer: Sources, row: int, incident: Incident) -> list[dict[str, Any]]:
    """What gave the leading sources away, and then what the alerted nodes showed.

    Each entry has a `node`, a `measurement`, and its `times` and `values` `during` the incident
    and, if there is a baseline, `before` it. A gap is None.
    """
    findings = answer.findings[row] if answer.findings else {}
    chosen: list[tuple[str, str]] = []
    for rank, (node, finding) in enumerate(list(findings.items())[:_SOURCES]):
        node = finding.member or node
        others = _moved(incident, node, _NOTABLE_SPREADS) if rank == 0 else []
        measurements = list(dict.fromkeys([finding.measurement, *others]))
        chosen += [(node, measurement) for measurement in measurements[:_OF_THE_FIRST]]
    known = incident.during.measurements
    alarms = [known[measurement_of_alert(name, known)] for name in incident.alerted_measurements]
    for *_, alerted in answer.paths[row].values() if answer.paths else ():
        chosen += [(alerted, name) for name in (alarms or _moved(incident, alerted, 0))[:1]]
    return [_entry(_holding(incident, pair[0]), *pair) for pair in dict.fromkeys(chosen)]


def _holding(incident: Incident, node: str) -> Incident:
    """A member of a merged cycle has its readings apart."""
    return incident if node in incident.during.nodes else incident.unmerged or incident


def _moved(incident: Incident, node: str, spreads: float) -> list[str]:
    """The node's measurements that moved at least this far, the farthest first."""
    incident = _holding(incident, node)
    position = incident.during.nodes.index(node)
    moved = movement(incident, [position])[0]
    is_read = has_readings(incident.during.values[:, position, :, None])
    order = np.argsort(-moved, kind="stable")
    return [incident.during.measurements[i] for i in order if is_read[i] and moved[i] >= spreads]


def _entry(incident: Incident, node: str, measurement: str) -> dict[str, Any]:
    place = incident.during.nodes.index(node), incident.during.measurements.index(measurement)
    entry = {"node": node, "measurement": measurement, "during": _series(incident.during, *place)}
    if incident.before is not None:
        entry["before"] = _series(incident.before, *place)
    return entry


def _series(readings: Readings, node: int, measurement: int) -> dict[str, list[Any]]:
    """Rows without times count from 0."""
    values = precise(readings)[:, node, measurement]
    times = np.arange(len(values)) if readings.times is None else as_text(readings.times)
    # Through text, a float32 keeps only the digits that were read.
    numbers = [None if np.isnan(value) else float(str(value)) for value in values]
    return {"times": times.tolist(), "values": numbers}
