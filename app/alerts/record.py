"""Storing an incident from readings at hand, with no Prometheus, as the demo does."""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
import polars as pl

from upriver.app.alerts.diagnosis import Diagnosis, find_sources, read_incident
from upriver.app.alerts.evidence import Evidence
from upriver.app.alerts.intake import file_alerts
from upriver.app.alerts.jobs import JobQueue
from upriver.app.alerts.webhook import AlertmanagerWebhook, WebhookAlert
from upriver.app.inference.predictor import Predictor
from upriver.app.registry.names import Reference
from upriver.app.registry.registry import Registry
from upriver.models.data.readings import Readings, precise


def record_incident(
    registry: Registry,
    model: str,
    *,
    during: Readings,
    before: Readings,
    alerted: Sequence[str],
    title: str,
) -> str:
    """Diagnose and store it, and return its id. The readings' times are dates in UTC."""
    reference = Reference.parse(model)
    version = registry.resolve(reference)
    predictor = Predictor.load(registry.bundle_path(version))
    earlier, now = _long_table(before), _long_table(during)
    incident = read_incident(predictor.manifest, earlier, now)
    answer = find_sources(predictor, incident, list(alerted), [])
    found = Diagnosis(version.number, list(alerted), [], answer, Evidence.of(earlier, now))

    start: datetime = now["time"].sort()[0].replace(tzinfo=UTC)
    labels = [{"alertname": title, "node": node} for node in alerted] or [{"alertname": title}]
    webhook = AlertmanagerWebhook([WebhookAlert(start, labels=own) for own in labels])
    filed, jobs = file_alerts(registry.database, reference, webhook), JobQueue(registry.database)
    if job := jobs.take("diagnose_at", filed):
        jobs.save(job, found, again=None, notify=False)
    return filed


def _long_table(readings: Readings) -> pl.DataFrame:
    assert readings.times is not None
    values = precise(readings)
    rows, nodes, measurements = np.nonzero(~np.isnan(values))
    return pl.DataFrame(
        {
            "time": readings.times.astype("datetime64[us]")[rows],
            "node": np.array(readings.nodes)[nodes],
            "measurement": np.array(readings.measurements)[measurements],
            "value": values[rows, nodes, measurements].astype(np.float64),
        }
    )
