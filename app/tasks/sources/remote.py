"""Asking a served model for sources."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from upriver.app.client.session import ModelSession, joined
from upriver.app.tasks.sources.alerted import for_each_row
from upriver.app.tasks.sources.answer import FINDING_FIELDS, Sources
from upriver.app.tasks.sources.findings import Finding
from upriver.app.tasks.sources.new_services import new_names
from upriver.app.tasks.sources.observed import Observed, SourceArguments
from upriver.app.tasks.sources.query import SourceOptions
from upriver.models.data.readings import Readings, precise
from upriver.models.incidents.incident import Incident

_VALUES_PER_REQUEST = 200_000
_INCIDENTS_PER_REQUEST = 50

_Alerts = dict[str, list[list[str]]]
"""`alerted` and `alerted_measurement` where they are given, with the names for each row."""


def ask(
    session: ModelSession, given: SourceArguments, fill: float | None, asked: SourceOptions
) -> Sources:
    options = {"top_k": asked.top_k, "source_set": asked.source_set, "explain": asked.explain}
    nodes, incidents = session.manifest.nodes, given.incidents(session.manifest)
    if incidents is None:
        observed = given.observed(session.manifest, session.reader, fill)
        answers = _ask_signals(session, observed, asked, options)
        return _as_sources(nodes, answers, asked.top_k)
    answers = _ask_windows(session, incidents, asked, options | {"fill": fill})
    sources = _as_sources(nodes + new_names(incidents, len(nodes)), answers, asked.top_k)
    sources.incidents = [one.name for one in incidents] if incidents[0].name else None
    sources.findings = list(map(_findings, joined(answers, "sources")))
    return sources


def _alerts(session: ModelSession, asked: SourceOptions, rows: int) -> _Alerts:
    given = {"alerted": asked.alerted, "alerted_measurement": asked.alerted_measurement}
    known = {*session.manifest.nodes, *session.manifest.measurements}
    return {
        key: [list(map(str, names)) for names in for_each_row(value, rows, key, known)]
        for key, value in given.items()
        if value is not None
    }


def _ask_signals(
    session: ModelSession, observed: Observed, asked: SourceOptions, options: dict[str, Any]
) -> list[dict[str, Any]]:
    rows, before = observed.readings, observed.baseline
    if session.reader.is_windowed:
        rows = rows[:, -1, :, 0]
    alerts, answers = _alerts(session, asked, len(rows)), []
    for piece in session.pieces(len(rows)):
        context: dict[str, Any] = {key: _briefly(names[piece]) for key, names in alerts.items()}
        if before is not None:
            own = before if len(before) == 1 else before[piece]
            context["baseline"] = own.reshape(-1, rows.shape[1])
        answers.append(session.post("source", rows[piece], options | context))
    return answers


def _briefly(names: list[list[str]]) -> Any:
    """A single name for all rows fits the query string, and leaves the body raw."""
    return names[0][0] if all(len(own) == 1 and own == names[0] for own in names) else names


def _ask_windows(
    session: ModelSession,
    incidents: Sequence[Incident],
    asked: SourceOptions,
    options: dict[str, Any],
) -> list[dict[str, Any]]:
    none: list[list[str]] = [[] for _ in incidents]
    given = _alerts(session, asked, len(incidents))
    alerted, measured = (given.get(key, none) for key in ("alerted", "alerted_measurement"))
    windows = [window for one in incidents for window in (one.during, one.before) if window]
    at_once = _VALUES_PER_REQUEST // max(window.values.size for window in windows)
    step, answers = min(max(at_once, 1), _INCIDENTS_PER_REQUEST), []
    for start in range(0, len(incidents), step):
        some = list(enumerate(incidents[start : start + step], start))
        body = {
            "windows": [_by_name((one.unmerged or one).during) for _, one in some],
            "times": [_times(one.during) for _, one in some],
            "baseline": [_by_name((one.unmerged or one).before) for _, one in some],
            "alerted": [[*alerted[row], *one.alerted] for row, one in some],
            "alerted_measurement": [
                [*measured[row], *one.alerted_measurements] for row, one in some
            ],
        }
        answers.append(session.post_json("source", options | body))
    return answers


def _by_name(readings: Readings | None) -> dict[str, dict[str, Any]] | None:
    if readings is None:
        return None
    series = np.ascontiguousarray(precise(readings).transpose(1, 2, 0))
    # A node that is left out, beside a new service of a like name, would be taken for misspelt.
    window: dict[str, dict[str, Any]] = {node: {} for node in readings.nodes}
    for node, measurement in np.argwhere(~np.isnan(series).all(axis=2)).tolist():
        window[readings.nodes[node]][readings.measurements[measurement]] = series[node, measurement]
    return window


def _times(readings: Readings) -> list[Any]:
    """Rows that have no times, or share some, are numbered."""
    times = readings.times
    if times is None or len(np.unique(times)) < len(times):
        return list(range(len(readings.values)))
    return list(times.astype(str).tolist() if times.dtype.kind == "M" else times.tolist())


def _findings(ranking: list[dict[str, Any]]) -> dict[str, Finding]:
    return {
        source["node"]: Finding(**{name: source[name] for name in FINDING_FIELDS if name in source})
        for source in ranking
        if "measurement" in source
    }


def _as_sources(nodes: tuple[str, ...], answers: list[dict[str, Any]], top_k: int) -> Sources:
    rankings, place = joined(answers, "sources"), {node: i for i, node in enumerate(nodes)}
    probabilities = np.full((len(rankings), len(nodes)), np.nan, np.float32)
    top = np.empty((len(rankings), min(top_k, len(nodes))), np.int64)
    sources = Sources(nodes, probabilities, top)
    for row, ranking in enumerate(rankings):
        ranked = [place[source["node"]] for source in ranking]
        probabilities[row, ranked] = [source["probability"] for source in ranking]
        if len(ranked) < top.shape[1]:  # `alerted` rules out every other node
            probabilities[row] = np.nan_to_num(probabilities[row])
            if sources.possible is None:
                sources.possible = np.ones(probabilities.shape, np.bool_)
            sources.possible[row] = np.isin(np.arange(len(nodes)), ranked)
            ranked += np.flatnonzero(~sources.possible[row]).tolist()
        top[row] = ranked[: top.shape[1]]
    if unusual := joined(answers, "unusual"):
        blank, flags = [flag is None for flag in unusual], np.array(unusual, np.bool_)
        sources.unusual = np.ma.masked_array(flags, blank) if any(blank) else flags
    if members := joined(answers, "source_set"):
        sources.scores = np.full(probabilities.shape, -np.inf)
        for row, names in enumerate(members):
            sources.scores[row, [place[name] for name in names]] = -np.arange(len(names))
        sources.source_set = np.isfinite(sources.scores)
    if causes := joined(answers, "causes"):
        sources.causes = np.array([[row.get(node, np.nan) for node in place] for row in causes])
        sources.paths = joined(answers, "paths")
    return sources
