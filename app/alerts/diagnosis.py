"""From the readings around an alert to its likely source, and the series that show it."""

from dataclasses import dataclass, replace
from typing import Any

import orjson
import polars as pl

from upriver.app.alerts.evidence import Evidence
from upriver.app.inference.predictor import Predictor
from upriver.app.tasks.sources.incidents import IncidentReader
from upriver.app.tasks.sources.observed import of_incidents
from upriver.app.tasks.sources.query import SourceOptions, SourceQuery
from upriver.app.tasks.sources.series import telling_series
from upriver.app.tasks.sources.wire import source_fields
from upriver.models.bundle.manifest import Manifest
from upriver.models.errors import InputError
from upriver.models.incidents.incident import Incident
from upriver.models.notices import NoticeLog

log = NoticeLog(__name__)

_TOP_K = 5


@dataclass(frozen=True)
class Diagnosis:
    version: int
    alerted: list[str]
    alerted_measurements: list[str]
    answer: dict[str, Any]
    """What `/sources` would answer, with `series`."""
    evidence: Evidence


def read_incident(manifest: Manifest, before: pl.DataFrame, during: pl.DataFrame) -> Incident:
    """From tables of `time,node,measurement,value`."""
    if during.is_empty():
        raise InputError("no query matched a series around the alert's start")
    if before.is_empty():
        log.warning("No query matched a series before the incident, so there is no baseline.")
    has_baseline = "baseline" in manifest.context and not before.is_empty()
    return IncidentReader(manifest).from_tables(during, before if has_baseline else None)[0]


def find_sources(
    predictor: Predictor, incident: Incident, alerted: list[str], measurements: list[str]
) -> dict[str, Any]:
    info = predictor.info
    incident = replace(incident, alerted=tuple(alerted), alerted_measurements=tuple(measurements))
    observed = of_incidents(info.manifest, info.reader, [incident], fill=None)
    asked = SourceOptions(_TOP_K, source_set=True, explain=True)
    sources = predictor.ask(SourceQuery(info, observed, asked))
    fields = {name: next(iter(rows)) for name, rows in source_fields(sources).items()}
    fields["series"] = telling_series(sources, 0, incident)
    return dict(orjson.loads(orjson.dumps(fields)))  # some fields come encoded already
