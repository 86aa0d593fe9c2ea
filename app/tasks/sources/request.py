"""The body of `POST /v1/models/{ref}/sources`, in each of its forms. OpenAPI shows these types."""

from typing import Annotated, Any
from urllib.parse import parse_qs

from msgspec import Meta

from upriver.app.api.messages import Call
from upriver.app.api.wire.decoding import decode_float32
from upriver.app.api.wire.requests import (
    CSV_TYPE,
    RAW_TYPE,
    Count,
    JsonSeries,
    JsonWindow,
    PredictionRequest,
    Reading,
    RequestReader,
    Time,
    media_type,
    read_csv,
    require_only_one,
)
from upriver.app.inference.query import ModelInfo
from upriver.app.serving.limits import BatchLimits
from upriver.app.tasks.sources import observed
from upriver.app.tasks.sources.incidents import IncidentReader, takes_only_windows
from upriver.app.tasks.sources.observed import Observed
from upriver.models.data.windows import Windows
from upriver.models.errors import InputError

Names = str | list[str | list[str] | None] | None
NamedBaseline = dict[str, Reading | JsonSeries | dict[str, Reading | JsonSeries]]
Baseline = (
    NamedBaseline | list[Reading | NamedBaseline | list[Reading | list[Reading | JsonSeries]]]
)
Arrivals = list[Reading | str] | dict[str, Reading | str]


class SourceRequest(PredictionRequest):
    window: Annotated[
        JsonWindow | str | None,
        Meta(
            description="An incident, in place of `signal`: each node's series from oldest to "
            "newest, perhaps by measurement; or rows in node order; or the text of a CSV table, "
            "whose column `incident` may tell several apart."
        ),
    ] = None
    windows: Annotated[
        list[JsonWindow] | None, Meta(description="A batch, in place of `window`.")
    ] = None
    times: Annotated[
        list[Time | list[Time]] | None,
        Meta(description="The time of each row: one list for all windows, or one for each."),
    ] = None
    during: Annotated[
        bool, Meta(description="Take a CSV body as incidents, and not as one signal to a row.")
    ] = False
    top_k: Annotated[Count, Meta(description="How many nodes to rank.")] = 3
    baseline: Annotated[
        Baseline | str | None,
        Meta(description="The signal or window before the incident: one for all, or one for each."),
    ] = None
    alerted: Annotated[
        Names,
        Meta(
            description="The node that raised the alarm, or a list of several. In a batch, a list "
            "has an entry for each signal or window."
        ),
    ] = None
    alerted_measurement: Annotated[
        Names, Meta(description="The measurement that raised it, given as `alerted` is.")
    ] = None
    source_set: Annotated[
        bool, Meta(description="Add the nodes that hold the source with 90% probability.")
    ] = False
    explain: Annotated[
        bool, Meta(description="Add the estimated causes, and the paths to the alerted node.")
    ] = False
    series: Annotated[
        bool, Meta(description="For a window, add the series that gave the leading sources away.")
    ] = False


class ArrivalRequest(SourceRequest):
    signal: Annotated[
        Arrivals | None,
        Meta(
            description="In node order, or by name. Null is unobserved. Only a model of arrival "
            'times takes text: a date, or "never".'
        ),
    ] = None  # type: ignore[assignment]
    signals: Annotated[
        list[Arrivals] | None, Meta(description="A batch, in place of `signal`.")
    ] = None  # type: ignore[assignment]


class SourceReader(RequestReader[SourceRequest]):
    def observe(
        self, call: Call, model: ModelInfo, limits: BatchLimits
    ) -> tuple[SourceRequest, Observed, bool]:
        """The request, what it shows the network, and whether it is no batch."""
        body_type = media_type(call)
        if body_type.startswith(RAW_TYPE):
            if len(model.manifest.measurements) > 1 and not model.reader.spec.is_fixed:
                request = self.options(call)
                return request, _of_raw_window(request, call.body, model, limits), False
            request, given = self.read(call, model, limits)
            assert not isinstance(given.readings, Windows)
            return request, Observed(given.readings), False
        if body_type.startswith(CSV_TYPE):
            request = self.options(call)
            if request.during or takes_only_windows(model.manifest):
                return request, *_of_windows(request, call.body, model, limits)
            rows = read_csv(call.body, model.manifest, request.fill, limits).snapshots()
            return request, Observed(model.reader.from_signals(rows, request.fill)), False

        request = self.from_json(call, limits)
        if request.window is None and request.windows is None:
            return request, *_of_signals(request, model, limits)
        require_only_one(request.signal, request.signals, request.window, request.windows)
        return request, *_of_windows(request, _as_body(request.window), model, limits)

    def _parse_options(self, query_string: bytes) -> dict[str, Any]:
        options = super()._parse_options(query_string)
        for name, texts in parse_qs(query_string.decode(errors="replace")).items():
            if name in ("alerted", "alerted_measurement") and len(texts) > 1:
                options[name] = [texts]
        return options


def _of_raw_window(
    request: SourceRequest, body: bytes, model: ModelInfo, limits: BatchLimits
) -> Observed:
    """Bytes cannot say where windows of any length end, so all the rows are one."""
    rows = decode_float32(body, model.reader.spec, model.reader.row_shape[1:])
    limits.check(1, rows.size)
    return Observed(model.reader.from_tensor(rows[None], request.fill))


def _of_signals(
    request: SourceRequest, model: ModelInfo, limits: BatchLimits
) -> tuple[Observed, bool]:
    if request.times is not None:
        raise InputError("`times` goes with a `window`")
    given = request.read(model, limits)
    assert not isinstance(given.readings, Windows)
    baseline: Any = request.baseline
    if isinstance(baseline, str):
        raise InputError("`baseline` may be a table only beside a `window`")
    if isinstance(baseline, list) and baseline and isinstance(baseline[0], list | dict):
        limits.check(len(baseline), model.reader.row_values)
    elif isinstance(baseline, dict) and isinstance(next(iter(baseline.values()), 0), list | dict):
        limits.require_thread()
        baseline = IncidentReader(model.manifest, None, limits.check).baseline_rows(baseline)
    seen = observed.of_signals(model.manifest, model.reader, given.readings, baseline, request.fill)
    return seen, given.single


def _of_windows(
    request: SourceRequest, window: Any, model: ModelInfo, limits: BatchLimits
) -> tuple[Observed, bool]:
    limits.require_thread()
    reader = IncidentReader(model.manifest, None, limits.check, limits.values)
    incidents = reader.read(window, request.windows, request.times, _as_body(request.baseline))
    seen = observed.of_incidents(
        model.manifest, model.reader, incidents, request.fill, limits.check
    )
    return seen, request.windows is None and not incidents[0].name


def _as_body(given: Any) -> Any:
    """A request's text is a table itself, and never the path of one."""
    return given.encode() if isinstance(given, str) else given
