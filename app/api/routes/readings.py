"""Showing a client what the service reads from a table, so that none needs a reader of its own."""

from itertools import islice
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Request, Response

from upriver.app.api.bodies import counted_response
from upriver.app.api.messages import Reply, StreamedReply
from upriver.app.api.openapi import CSV, Ref
from upriver.app.api.routes.predictions import Claim, read_call
from upriver.app.api.schemas import RecentRows, TableRow
from upriver.app.api.service import TheService
from upriver.app.api.wire.answers import by_name
from upriver.app.api.wire.streaming import json_reply
from upriver.app.inference.inputs import InputReader
from upriver.app.inference.screening import Screen
from upriver.app.serving.limits import BatchLimits
from upriver.app.tasks.forecast.inputs import ForecastReader
from upriver.models.arrays import Floats
from upriver.models.bundle.manifest import Manifest
from upriver.models.data.timeline import as_text
from upriver.models.errors import InputError
from upriver.models.notices import Notices

router = APIRouter(tags=["predictions"])

_OTHER_COLUMNS = 3
_FEWEST_RECENT_ROWS = 30
_RECENT_HORIZONS = 4


@router.post(
    "/v1/models/{ref}/readings",
    response_model=TableRow | RecentRows,
    openapi_extra={"requestBody": {"required": True, "content": CSV}},
)
async def readings(
    ref: Ref,
    request: Request,
    service: TheService,
    claim: Claim,
    row: Annotated[int, Query(ge=1)] = 1,
) -> Response:
    """What a prediction would take from a CSV table: one row or, for a forecast, the last rows."""
    model = await service.models.get(ref)
    bundle, call = model.predictor.bundle, await read_call(service, request, claim)

    def describe(limits: BatchLimits) -> Reply | StreamedReply:
        reader = InputReader(bundle.manifest, bundle.graph, centre=False)
        with Notices(quiet=True) as notices:
            if bundle.manifest.forecast:
                fields = _recent_rows(bundle.manifest, reader, call.body, limits)
            else:
                fields = _one_row(bundle.manifest, reader, call.body, row, limits)
        if notices.texts:
            fields["notices"] = notices.texts
        origin = {"model": model.name, "version": model.version}
        return json_reply(origin | fields, reader.row_values)

    reply, _ = await service.codecs.read(describe, call, claim)
    return await counted_response(request, reply, service.codecs, claim)


def _one_row(
    manifest: Manifest, reader: InputReader, body: bytes, row: int, limits: BatchLimits
) -> dict[str, Any]:
    from upriver.app.inference.tables import read_model_table  # slow to import

    table = read_model_table(manifest, body, max_cells=limits.values, every_row=True)
    if row > len(table.values):
        raise InputError(f"the table has no row {row}: it has {len(table.values):,}")
    signal = _shown(manifest, table.values[row - 1 : row, :, manifest.predicted_position])[0]
    others = islice(table.extras.items(), _OTHER_COLUMNS)
    fields = {
        "rows": len(table.values),
        "signal": by_name(manifest.nodes, signal, np.flatnonzero(np.isfinite(signal))),
        "other": {title: texts[row - 1] for title, texts in others},
    }
    if reader.is_windowed:
        limits.check(1, reader.row_values)
        steps = reader.from_table(table, None)[row - 1 : row][0]
        window = np.ascontiguousarray(steps.transpose(1, 2, 0), np.float64)
        fields["window"] = {
            node: dict(zip(manifest.measurements, series, strict=True))
            for node, series in zip(manifest.nodes, window, strict=True)
        }
    return fields


def _recent_rows(
    manifest: Manifest, reader: InputReader, body: bytes, limits: BatchLimits
) -> dict[str, Any]:
    from upriver.app.tasks.forecast.tables import ForecastTable  # slow to import

    table = ForecastTable.read(ForecastReader(manifest, reader), body, max_cells=limits.values)
    read = table.table.readings().in_full()
    times = np.arange(1, len(read.values) + 1) if read.times is None else read.times
    values = read.values[:, :, manifest.predicted_position]
    # Later rows may hold only the drivers' coming values.
    rows = np.flatnonzero(~np.isnan(values).all(axis=1))
    count = max(_FEWEST_RECENT_ROWS, _RECENT_HORIZONS * manifest.horizon)
    rows = rows[np.argsort(times[rows], kind="stable")][-count:]
    series = _shown(manifest, values[rows])
    return {
        "times": as_text(times[rows]).tolist(),
        "series": dict(zip(manifest.nodes, np.ascontiguousarray(series.T), strict=True)),
    }


def _shown(manifest: Manifest, signals: Floats) -> Floats:
    """`[rows, nodes]` of the predicted measurement, with codes such as -999 as gaps."""
    if not len(signals):
        return signals
    return Screen(manifest, manifest.predicted_position, centre=False).cleaned(signals)
