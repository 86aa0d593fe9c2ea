"""`POST /v1/models/{ref}/forecast`. An answer has the shape of its request."""

import math
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from msgspec import Meta

from upriver.app.api.messages import Call, Reply, StreamedReply
from upriver.app.api.wire.answers import FromModel, raw_reply
from upriver.app.api.wire.requests import (
    CSV_TYPE,
    RAW_TYPE,
    GivenRows,
    JsonSeries,
    Reading,
    RequestReader,
    Time,
    WindowRequest,
    media_type,
)
from upriver.app.api.wire.streaming import json_reply
from upriver.app.inference.query import ModelInfo
from upriver.app.serving.limits import BatchLimits
from upriver.app.tasks.forecast.coming import with_drivers_at_nodes
from upriver.app.tasks.forecast.inputs import ForecastReader
from upriver.app.tasks.forecast.query import ForecastInputs, ForecastQuery
from upriver.models.arrays import Floats
from upriver.models.data.timeline import as_text
from upriver.models.errors import InputError

if TYPE_CHECKING:
    from upriver.app.serving.resolver import LoadedModel

ComingValues = dict[str, JsonSeries | dict[str, JsonSeries]]
NodeSteps = dict[str, list[float]] | list[list[float]]


class ForecastRequest(WindowRequest):
    interval: Annotated[bool, Meta(description="Add each node's 90% interval.")] = False
    coming: Annotated[
        ComingValues | list[ComingValues | list[list[list[Reading]]]] | None,
        Meta(
            description="The drivers' values from the next step on, by driver or by node and "
            "driver. A list has one for each window, by name or as `[steps, nodes, measurements]`."
        ),
    ] = None
    start: Annotated[
        Time | None, Meta(description="For a CSV body: forecast from every row from this time on.")
    ] = None

    def read(self, model: ModelInfo, limits: BatchLimits) -> GivenRows:
        if model.manifest.forecast and model.manifest.forecast.drivers:
            # A driver that is named once is copied to every node.
            limits.check(len(self.windows or ()), model.reader.row_values)
            self.window = with_drivers_at_nodes(self.window, model.manifest)
            self.windows = self.windows and [
                with_drivers_at_nodes(window, model.manifest) for window in self.windows
            ]
        return WindowRequest.read(self, model, limits)


class ForecastAnswer(FromModel):
    origin: Time | list[Time]
    """The time of the newest row. Rows without times count from 1."""
    times: list[Time] | list[list[Time]]
    forecast: NodeSteps | list[NodeSteps]
    """By node, or a row for each step. For a batch, this and the others are lists."""
    lower: NodeSteps | list[NodeSteps] = []
    upper: NodeSteps | list[NodeSteps] = []


_READER = RequestReader(ForecastRequest)


class DecodedForecast:
    def __init__(self, model: "LoadedModel", call: Call, limits: BatchLimits) -> None:
        info = model.predictor.info
        info.require("forecast")
        self._model, self._raw = model, False
        reader = ForecastReader(info.manifest, info.reader)
        if media_type(call).startswith(CSV_TYPE):
            request = _READER.options(call)
            given = _from_table(reader, request, call.body, limits)
            self._named, self._single = [True] * len(given.windows), request.start is None
        else:
            request, given = self._from_windows(reader, call, limits)
        self.query = ForecastQuery(info, given, request.interval)

    def _from_windows(
        self, reader: ForecastReader, call: Call, limits: BatchLimits
    ) -> tuple[ForecastRequest, ForecastInputs]:
        request, given = _READER.read(call, self._model.predictor.info, limits)
        batch, named, self._single = given.readings, given.named, given.single
        if request.start is not None:
            raise InputError("`start` goes with a table: send the body as text/csv")
        if request.coming is not None:
            limits.require_thread()
        # The coming steps can be much larger than the window.
        limits.check(len(batch), reader.manifest.horizon * math.prod(batch.shape[2:]))
        self._named, accept = named or [False] * len(batch), call.headers.get(b"accept", b"")
        self._raw = RAW_TYPE in accept or (named is None and b"json" not in accept)
        windows = request.windows if request.window is None else [request.window]
        if request.times is None and (request.signal is not None or request.signals is not None):
            coming = reader.coming(request.coming, len(batch))
            return request, reader.untimed(batch, np.ones(len(batch), np.int64), coming)
        return request, reader.placed(batch, windows, request.times, request.coming)

    def reply(self, outputs: list[Floats]) -> Reply | StreamedReply:
        answer, model = self.query.answer(outputs), self._model
        if self._raw and answer.lower is None:
            return raw_reply(model, answer.forecast)
        moments = as_text(np.column_stack([answer.origins, answer.times]))
        fields: dict[str, Any] = {
            "origin": moments[:, 0].tolist(),
            "times": moments[:, 1:].tolist(),
        }
        for name, values in zip(self.query.outputs, outputs, strict=True):
            fields[name] = map(self._shaped, values, self._named)
        if self._single:
            fields = {name: next(iter(values)) for name, values in fields.items()}
        origin = {"model": model.name, "version": model.version}
        return json_reply(origin | fields, outputs[0].size)

    def _shaped(self, steps: Floats, named: bool) -> Any:
        if not named:
            return np.ascontiguousarray(steps)
        nodes = self._model.predictor.manifest.nodes
        return dict(zip(nodes, np.ascontiguousarray(steps.T), strict=True))


def _from_table(
    reader: ForecastReader, request: ForecastRequest, body: bytes, limits: BatchLimits
) -> ForecastInputs:
    limits.require_thread()
    from upriver.app.tasks.forecast.tables import ForecastTable  # slow to import

    table = ForecastTable.read(reader, body, max_cells=limits.values)
    given = table.inputs(request.start, request.fill)
    limits.check(len(given.windows), reader.manifest.horizon * len(reader.manifest.nodes))
    return given
