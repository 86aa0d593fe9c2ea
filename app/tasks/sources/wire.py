"""`POST /v1/models/{ref}/sources`, and its answer."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson

from upriver.app.api.messages import Call, Reply, StreamedReply
from upriver.app.api.wire.answers import AnswerSchema, FromModel, by_name, raw_reply
from upriver.app.api.wire.requests import RAW_TYPE
from upriver.app.api.wire.streaming import json_reply
from upriver.app.serving.limits import BatchLimits
from upriver.app.tasks.sources.answer import FINDING_FIELDS, Sources
from upriver.app.tasks.sources.query import SourceOptions, SourceQuery
from upriver.app.tasks.sources.request import ArrivalRequest, SourceReader, SourceRequest
from upriver.app.tasks.sources.series import series_of_each
from upriver.models.arrays import Floats

if TYPE_CHECKING:
    from upriver.app.serving.resolver import LoadedModel


class RankedSource(AnswerSchema):
    """All after `probability` comes only for a window, and only where it can be told."""

    node: str
    probability: float
    measurement: str = ""
    """The one that gave it away."""
    began: str | float = ""
    """The time of the first row that moved. Without `times`, that row's number from 0."""
    before: float = 0
    after: float = 0
    """A typical reading while it lasted. It is absent for a series that went silent."""
    member: str = ""
    """Of a merged cycle, the member that these readings belong to."""
    noise_ratio: float = 0
    """Where the readings swing to both sides of their level: how many times wider than before."""


class TimeSeries(AnswerSchema):
    times: list[str | float]
    values: list[float | None]


class TellingSeries(AnswerSchema):
    node: str
    measurement: str
    during: TimeSeries
    before: TimeSeries | None = None


class SourceAnswer(FromModel):
    """For a batch, each field from `sources` on is a list, with an entry per signal or window."""

    sources: list[RankedSource] | list[list[RankedSource]]
    """Empty for an entry of a batch that has no readings."""
    unusual: bool | list[bool | None] = []
    """Whether the reading holds an incident at all, from models that can tell."""
    source_set: list[str] | list[list[str]] = []
    causes: dict[str, float] | list[dict[str, float]] = []
    paths: dict[str, list[str]] | list[dict[str, list[str]]] = []
    series: list[TellingSeries] | list[list[TellingSeries]] = []
    incidents: list[str] = []
    """Their names, for a table with a column `incident`."""


_READER, _ARRIVAL_READER = SourceReader(SourceRequest), SourceReader(ArrivalRequest)


class DecodedSources:
    def __init__(self, model: "LoadedModel", call: Call, limits: BatchLimits) -> None:
        info = model.predictor.info
        info.require("source")
        reader = _ARRIVAL_READER if info.manifest.process == "arrivals" else _READER
        request, observed, self._single = reader.observe(call, info, limits)
        if request.explain or (request.alerted and not info.ancestry.is_warm):
            limits.require_thread()
        if observed.incidents:  # each ranked source of each gets a finding
            limits.check(len(observed.incidents) * min(request.top_k, len(info.manifest.nodes)), 1)
        asked = SourceOptions(
            request.top_k,
            request.alerted,
            request.alerted_measurement,
            request.source_set,
            request.explain,
        )
        self.query = SourceQuery(info, observed, asked, limits.check)
        if self.query.has_several_alerts:
            limits.require_thread()
        self._model, self._charted = model, observed.incidents if request.series else None
        self._alerted_measurement = request.alerted_measurement
        extras = request.source_set or request.explain or observed.incidents
        self._raw = not extras and RAW_TYPE in call.headers.get(b"accept", b"")

    def reply(self, outputs: list[Floats]) -> Reply | StreamedReply:
        answer, model = self.query.answer(outputs), self._model
        if self._raw:
            return raw_reply(model, answer.probabilities)
        fields: dict[str, Any] = {"model": model.name, "version": model.version}
        by_row = source_fields(answer)
        if self._charted:
            by_row["series"] = series_of_each(answer, self._charted, self._alerted_measurement)
        for key, rows in by_row.items():
            fields[key] = next(iter(rows)) if self._single else rows
        return json_reply(fields, outputs[0].size)


def ranked_sources(answer: Sources, row: int) -> list[dict[str, Any]]:
    """One row's ranking, as `RankedSource`s."""
    findings = answer.findings[row] if answer.findings else {}
    ranking: list[dict[str, Any]] = [
        {"node": node, "probability": chance} for node, chance in answer.ranking(row)
    ]
    for source in ranking if findings else ():
        if finding := findings.get(source["node"]):
            pairs = ((name, getattr(finding, name)) for name in FINDING_FIELDS)
            source |= {name: value for name, value in pairs if value is not None}
    return ranking


def source_fields(answer: Sources) -> dict[str, Iterable[Any]]:
    nodes, rows = answer.nodes, range(len(answer.top))
    # Encoding each row at once frees its dicts early.
    fields: dict[str, Iterable[Any]] = {
        "sources": (orjson.Fragment(orjson.dumps(ranked_sources(answer, row))) for row in rows)
    }
    if answer.unusual is not None:
        fields["unusual"] = answer.unusual.tolist()
    if answer.source_set is not None:
        fields["source_set"] = map(answer.members, rows)
    if answer.causes is not None and answer.paths is not None:
        fields["causes"] = (
            by_name(nodes, row, np.flatnonzero(np.isfinite(row))) for row in answer.causes
        )
        fields["paths"] = iter(answer.paths)
    if answer.incidents is not None:
        fields["incidents"] = answer.incidents
    return fields
