"""The `/v1` prediction requests, from JSON, raw float32 or CSV. OpenAPI shows these types."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar
from urllib.parse import parse_qs

import msgspec
from msgspec import Meta, Struct

from upriver.app.api.messages import Call
from upriver.app.api.wire.decoding import decode_float32, decode_json
from upriver.app.inference.inputs import Batch
from upriver.app.inference.query import ModelInfo
from upriver.app.serving.limits import BatchLimits
from upriver.models.bundle.manifest import Manifest
from upriver.models.errors import InputError, listing

if TYPE_CHECKING:
    from upriver.models.io.tables.signal_table import SignalTable

RAW_TYPE = b"application/octet-stream"
CSV_TYPE = b"text/csv"
BODY_ONLY = ("signal", "signals", "window", "windows", "times", "baseline")
# Windows are read series by series and date by date. This many take a few milliseconds.
_WINDOWS_ON_LOOP = 32
_ENTRIES_ON_LOOP = 1024

Reading = float | None
JsonSignal = list[Reading] | dict[str, Reading]
JsonSeries = list[Reading] | None
JsonWindow = dict[str, JsonSeries | dict[str, JsonSeries]] | list[list[Reading | list[Reading]]]
Time = float | str
Count = Annotated[int, Meta(ge=1)]


@dataclass(slots=True)
class GivenRows:
    """A request's checked readings, and the form that they came in, which its answer follows."""

    readings: Batch
    named: list[bool] | None
    """Whether each row came by name. None for raw float32."""
    single: bool
    """Whether it was one `signal` or `window`, and no batch."""


class PredictionRequest(Struct, forbid_unknown_fields=True, gc=False):
    signal: Annotated[
        JsonSignal | None, Meta(description="In node order, or by name. Null is unobserved.")
    ] = None
    signals: Annotated[
        list[JsonSignal] | None, Meta(description="A batch, in place of `signal`.")
    ] = None
    fill: Annotated[float | None, Meta(description="The value of each unobserved node.")] = None

    def read(self, model: ModelInfo, limits: BatchLimits) -> GivenRows:
        signals = self.signals if self.signal is None else [self.signal]
        if not signals or (self.signal is not None and self.signals is not None):
            windows = "a `window`, " if model.reader.is_windowed else "either "
            raise InputError(f"give {windows}`signal`, or `signals` with at least one signal in it")
        limits.check(len(signals), model.reader.row_values)
        readings = model.reader.from_signals(signals, self.fill)
        named = [isinstance(signal, dict) for signal in signals]
        return GivenRows(readings, named, self.signal is not None)


class WindowRequest(PredictionRequest):
    """For a task whose models may take windows."""

    window: Annotated[
        JsonWindow | None,
        Meta(
            description="For a model trained with a window, in place of `signal`: each node's "
            "series from oldest to newest, perhaps by measurement, or else rows in node order."
        ),
    ] = None
    windows: Annotated[
        list[JsonWindow] | None, Meta(description="A batch, in place of `window`.")
    ] = None
    times: Annotated[
        list[Time | list[Time]] | None,
        Meta(
            description="The time of each row, as numbers or ISO dates: one list for all windows, "
            "or one for each. Without it, the rows are successive steps."
        ),
    ] = None

    def read(self, model: ModelInfo, limits: BatchLimits) -> GivenRows:
        if self.window is None and self.windows is None:
            if self.times is not None:
                raise InputError("`times` goes with a `window`")
            return PredictionRequest.read(self, model, limits)
        require_only_one(self.signal, self.signals, self.window, self.windows)
        windows = (self.windows or []) if self.window is None else [self.window]
        times = sum(len(each) if isinstance(each, list) else 1 for each in self.times or ())
        if len(windows) > _WINDOWS_ON_LOOP or sum(map(len, windows)) + times > _ENTRIES_ON_LOOP:
            limits.require_thread()
        readings = model.reader.from_windows(windows, self.times, self.fill, limits.check)
        named = [isinstance(window, dict) for window in windows]
        return GivenRows(readings, named, self.windows is None)


Kind = TypeVar("Kind", bound=PredictionRequest)


class RequestReader(Generic[Kind]):
    def __init__(self, kind: type[Kind]) -> None:
        self._kind = kind
        self._decoder = msgspec.json.Decoder(kind)
        self._options = lru_cache(64)(self._parse_options)

    def read(self, call: Call, model: ModelInfo, limits: BatchLimits) -> tuple[Kind, GivenRows]:
        body_type, reader = media_type(call), model.reader
        # Any other type is read as JSON, since `curl -d` calls its JSON a form.
        if not body_type.startswith((RAW_TYPE, CSV_TYPE)):
            request = self.from_json(call, limits)
            return request, request.read(model, limits)
        request = self.options(call)
        if body_type.startswith(RAW_TYPE):
            rows = decode_float32(call.body, reader.spec, reader.row_shape)
            limits.check(len(rows), reader.row_values)
            return request, GivenRows(reader.from_tensor(rows, request.fill), None, False)
        table = read_csv(call.body, model.manifest, request.fill, limits)
        named = [True] * len(table.values)
        return request, GivenRows(reader.from_table(table, request.fill), named, False)

    def from_json(self, call: Call, limits: BatchLimits) -> Kind:
        """Options in the query string take the place of the body's."""
        try:
            request = decode_json(self._decoder, call.body, 2 * limits.values)
        except InputError as error:
            raise type(error)(f"{error}{self._advice(call.body, str(error))}") from error
        if call.query_string:
            return msgspec.structs.replace(request, **self._options(call.query_string))
        return request

    def _advice(self, body: bytes, refusal: str) -> str:
        if body.lstrip()[:1] not in (b"{", b"[", b""):
            return ". Send a table as the whole body, with `Content-Type: text/csv`"
        if "unknown field" in refusal:
            return f". The fields are {listing(self._kind.__struct_fields__, 20)}"
        return ""

    def options(self, call: Call) -> Kind:
        """The request that the query string alone makes."""
        return self._kind(**self._options(call.query_string))

    def _parse_options(self, query_string: bytes) -> dict[str, Any]:
        given = parse_qs(query_string.decode(errors="replace"), keep_blank_values=True)
        if misplaced := [name for name in BODY_ONLY if name in given]:
            raise InputError(f"`{misplaced[0]}` belongs in a JSON body, not in the query string")
        options = {name: texts if name == "nodes" else texts[-1] for name, texts in given.items()}
        try:
            request = msgspec.convert(options, self._kind, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"in the query string: {error}") from error
        return {name: getattr(request, name) for name in options}


def media_type(call: Call) -> bytes:
    return call.headers.get(b"content-type", b"").lower()


def require_only_one(*forms: object) -> None:
    if sum(form is not None for form in forms) != 1:
        raise InputError("give only one of `signal`, `signals`, `window` and `windows`")


def read_csv(
    body: bytes, manifest: Manifest, fill: float | None, limits: BatchLimits
) -> "SignalTable":
    limits.require_thread()
    from upriver.app.inference.tables import read_signals  # slow to import, and rarely needed

    table = read_signals(manifest, body, None, fill, limits.values)
    # Its windows are cut a batch at a time, so only its own cells count.
    limits.check(len(table.values), table.values[0].size)
    return table
