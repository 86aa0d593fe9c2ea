"""One attempt at an incident: fetch the readings around its start, and find its source."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

from upriver.app.alerts.config import read_config
from upriver.app.alerts.diagnosis import Diagnosis, find_sources, read_incident
from upriver.app.alerts.evidence import Evidence
from upriver.app.alerts.labels import Labels, alerted_measurements, alerted_nodes
from upriver.app.alerts.prometheus import Prometheus, Steps
from upriver.app.serving.reading_metrics import COUNTS
from upriver.app.serving.resolver import LoadedModel
from upriver.models.errors import InputError
from upriver.models.incidents.incident import Incident
from upriver.models.notices import Notices

# The alerts of a storm start together, so their readings are fetched once, and kept this long.
_KEPT_FOR = timedelta(seconds=30)


@dataclass(frozen=True)
class _Fetched:
    at: datetime
    incident: Incident
    evidence: Evidence
    notices: list[str]


@dataclass(frozen=True)
class _Pending:
    at: datetime
    start: datetime
    seconds: dict[str, float]
    """How long each alert that fired at `start` had waited, by its name."""


class Investigator:
    """For use by one thread at a time."""

    def __init__(self, path: Path) -> None:
        self._prometheus = Prometheus(read_config(path))
        self.config = self._prometheus.config
        self._fetched: dict[tuple[str, int, Steps, datetime], _Fetched] = {}
        self._pending: _Pending | None = None

    def close(self) -> None:
        self._prometheus.close()

    def window_end(self, start: datetime) -> datetime:
        step = self.config.step
        return _in_milliseconds(start) + self.config.after_alert // step * step

    def diagnose(
        self, model: LoadedModel, start: datetime, now: datetime, alerts: list[Labels]
    ) -> Diagnosis:
        """With as much of the window as has passed by `now`."""
        manifest = model.predictor.manifest
        fetched = self._around(model, start, self._lead(start, now, alerts), now)
        with Notices(quiet=True, counts=COUNTS[model.name]) as notices:
            alerted = alerted_nodes(alerts, self.config.node_label, manifest.nodes)
            measurements = alerted_measurements(alerts, manifest.measurements)
            answer = find_sources(model.predictor, fetched.incident, alerted, measurements)
        if texts := fetched.notices + notices.texts:
            answer["notices"] = texts
        return Diagnosis(model.version, alerted, measurements, answer, fetched.evidence)

    def _lead(self, start: datetime, now: datetime, alerts: list[Labels]) -> timedelta:
        last = self._pending
        if last is None or last.start != start or now - last.at >= _KEPT_FOR:
            seconds = self._prometheus.pending_seconds(_in_milliseconds(start))
            last = self._pending = _Pending(now, start, seconds)
        names = {labels.get("alertname") for labels in alerts}
        own = [seconds for name, seconds in last.seconds.items() if name in names]
        return self.config.lead(max([0, *own]))

    def _around(
        self, model: LoadedModel, start: datetime, lead: timedelta, now: datetime
    ) -> _Fetched:
        """The steps are counted from the alert's start, so one of them shows what fired it."""
        config, step = self.config, self.config.step
        onset = _in_milliseconds(start) - lead
        first = onset - config.baseline // step * step
        steps = Steps(first, (min(now, self.window_end(start)) - first) // step + 1, step)

        self._fetched = {key: one for key, one in self._fetched.items() if now - one.at < _KEPT_FOR}
        key = model.name, model.version, steps, onset
        if key not in self._fetched:
            manifest = model.predictor.manifest
            with Notices(quiet=True) as notices:
                readings = self._prometheus.readings(steps, manifest.nodes)
                is_before = pl.col("time") < onset.astimezone(UTC).replace(tzinfo=None)
                before, during = readings.filter(is_before), readings.filter(~is_before)
                incident = read_incident(manifest, before, during)
            self._fetched[key] = _Fetched(now, incident, Evidence.of(before, during), notices.texts)
        return self._fetched[key]


def _in_milliseconds(time: datetime) -> datetime:
    """Prometheus keeps no more, so its row for a finer onset could fall in the baseline."""
    return time.replace(microsecond=time.microsecond // 1_000 * 1_000)


def open_investigators(path: Path) -> dict[str | None, Investigator]:
    """By model, from a folder of `NAME.yaml`. A single file serves all, under the key None."""
    if not path.is_dir():
        return {None: Investigator(path)}
    files = [*path.glob("*.yaml"), *path.glob("*.yml")]
    if not files:
        raise InputError(f"{path} holds no file NAME.yaml, named after its model")
    return {file.stem: Investigator(file) for file in files}
