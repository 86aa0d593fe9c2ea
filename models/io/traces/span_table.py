"""Tables of spans: which column is which, and in what unit."""

import polars as pl

from upriver.models.errors import InputError, quoted
from upriver.models.io.columns.kinds import GAPS, are_numbers
from upriver.models.io.columns.numbers import read_numbers
from upriver.models.io.names import cleaned, words
from upriver.models.io.options import TableOptions
from upriver.models.io.raw_table import LOOKED_AT, RawTable
from upriver.models.io.times.find import find_times
from upriver.models.notices import NoticeLog

log = NoticeLog(__name__)

# Titles without their spacing, case and unit. The first that a table has is taken.
_TITLES = {
    "incident": ("incident", "incidentid"),
    "trace": ("traceid", "contexttraceid", "trace"),
    "span": ("spanid", "contextspanid", "span", "id"),
    "parent_trace": ("parenttraceid",),
    "parent": ("parentspanid", "parentid", "parentspan", "parent"),
    "service": (
        *("servicename", "service", "resourceservicename", "processservicename"),
        *("localendpointservicename", "cmdbid", "node", "podname", "pod"),
    ),
    "peer": ("peerservice", "remoteendpointservicename"),
    "kind": ("spankind", "kind"),
    "start": ("starttime", "start", "starttimestamp", "timestamp", "time", "ts"),
    "end": ("endtime", "end", "endtimestamp"),
    "duration": ("duration", "latency", "elapsed", "elapsedtime"),
}
_TEXT_ROLES = ("incident", "trace", "span", "parent_trace", "parent", "service", "peer", "kind")
_STATUS_TITLES = {
    *("error", "iserror", "haserror", "failed", "status", "statuscode", "otelstatuscode"),
    *("httpstatus", "httpstatuscode", "httpresponsestatuscode"),
}
_MICROSECONDS = {
    **dict.fromkeys(("ns", "nano", "nanos", "nanoseconds"), 1e-3),
    **dict.fromkeys(("us", "µs", "μs", "micro", "micros", "microseconds"), 1.0),
    **dict.fromkeys(("ms", "milli", "millis", "milliseconds"), 1e3),
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1e6),
}
_UNIT_WORDS = {*_MICROSECONDS, "unix", "utc"}
_UNITS = {1e-3: "nanoseconds", 1.0: "microseconds", 1e3: "milliseconds", 1e6: "seconds"}
_YEARS = (2e14, 1e16)  # 1976 to 2286, in Unix microseconds: only one unit fits
_KIND_CODES = {"1": "internal", "2": "server", "3": "client", "4": "producer", "5": "consumer"}


def is_span_table(header: list[str]) -> bool:
    mentions_parent = "parent" in "".join(header[:LOOKED_AT]).lower()  # quick, and seldom true
    return mentions_parent and {"trace", "span", "parent"} <= _columns(header).keys()


def table_spans(raw: RawTable, options: TableOptions) -> pl.DataFrame:
    """A column for each key of `_TITLES` but `end`, and `error`. Times are in microseconds."""
    found = _columns(raw.header)
    if options.node_column:
        found["service"] = raw.column(options.node_column)
    if options.time_column:
        found["start"] = raw.column(options.time_column)
    if not {"service", "start"} <= found.keys() or not {"duration", "end"} & found.keys():
        raise InputError(
            f"{raw.name} is a table of spans, so it needs the columns 'service', 'start', and "
            "'end' or one such as 'duration_ms'"
        )
    found.setdefault("parent_trace", found["trace"])
    blank = pl.repeat("", len(raw), eager=True)
    texts = {role: raw.text(found[role]) if role in found else blank for role in _TEXT_ROLES}
    if (unnamed := texts["span"] == "").any():
        raise raw.error(unnamed.arg_true()[0], found["span"], "the span has no id")
    for role in ("service", "peer", "kind"):
        spellings = texts[role].unique()
        names = _kinds(spellings) if role == "kind" else cleaned(spellings)
        texts[role] = texts[role].replace_strict(spellings, names.replace("", None))
    start, unit = _moments(raw, found["start"], options)
    spans = pl.DataFrame(texts).with_columns(start=start, error=_failures(raw))
    spans = spans.with_columns(pl.col("span", "parent").str.strip_chars().str.strip_suffix(".0"))
    if "end" in found:
        duration = _moments(raw, found["end"], options)[0] - start
    else:
        duration = _durations(raw, found["duration"], spans, unit)
    return spans.with_columns(duration=pl.when(duration >= 0).then(duration))


def _key(title: str) -> str:
    return "".join(word for word in words(title) if word not in _UNIT_WORDS)


def _unit(title: str) -> float | None:
    return next((_MICROSECONDS[word] for word in words(title) if word in _MICROSECONDS), None)


def _columns(header: list[str]) -> dict[str, int]:
    """Of `startTime` and `startTimeMillis`, the finer is taken."""
    by_key = {}
    for column, title in sorted(enumerate(header[:LOOKED_AT]), key=lambda c: -(_unit(c[1]) or 0)):
        by_key[_key(title)] = column
    return {
        role: next(by_key[title] for title in titles if title in by_key)
        for role, titles in _TITLES.items()
        if by_key.keys() & titles
    }


def _kinds(spellings: pl.Series) -> pl.Series:
    plain = cleaned(spellings).str.to_lowercase().replace(_KIND_CODES)
    return plain.str.extract(f"({'|'.join(_KIND_CODES.values())}|follower)$")


def _numbers(raw: RawTable, column: int) -> pl.Series:
    return pl.Series(read_numbers(raw, [column])[:, 0], nan_to_null=True)


def _moments(raw: RawTable, column: int, options: TableOptions) -> tuple[pl.Series, float | None]:
    """Unix microseconds, and the unit of a column of numbers."""
    cells, title = raw.cells(column), raw.header[column]
    if cells.dtype == pl.String and not options.date_format:  # far quicker, where it fits
        plain = cells.str.replace(" ", "T", literal=True).str.strip_suffix("Z")
        dates = plain.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", strict=False, cache=False)
        cells = cells if dates.has_nulls() else dates
    if cells.dtype == pl.Datetime:
        return cells.dt.epoch("us").cast(pl.Float64), None
    if not cells.dtype.is_numeric() and not are_numbers(raw.text(column).head(1000)):
        dated = TableOptions(time_column=title, date_format=options.date_format)
        if times := find_times(raw, [column], dated):
            return times.moments().dt.epoch("us").cast(pl.Float64), None
    numbers = _numbers(raw, column)
    typical = numbers.to_frame().median().item() or 0
    fitting = [unit for unit in _UNITS if _YEARS[0] < typical * unit < _YEARS[1]]
    if not (unit := fitting[0] if fitting else _unit(title)):
        raise _unknown_unit(raw, title)
    return numbers * unit, unit


def _durations(raw: RawTable, column: int, spans: pl.DataFrame, unit: float | None) -> pl.Series:
    """In the unit of their title, or else the one that lets spans hold their children."""
    cells, title = raw.cells(column), raw.header[column]
    if cells.dtype == pl.Duration:
        return cells.dt.total_nanoseconds() / 1000
    numbers = _numbers(raw, column)
    if stated := _unit(title):
        return numbers * stated
    spans = spans.with_columns(duration=numbers).filter(pl.col("duration") > 0)
    own = ["incident", "trace", "service"]  # one service, and so one clock
    pairs = spans.join(spans, left_on=[*own, "parent"], right_on=[*own, "span"])
    delays = (pairs["start"] - pairs["start_right"]) / pairs["duration_right"]
    if (least := delays.quantile(0.75) or 0) > 0 and (unit is None or least > 2 * unit):
        unit = next((one for one in _UNITS if least <= 2 * one), None)
    if unit is None:
        raise _unknown_unit(raw, title)
    log.info("%s: %s is taken to be in %s.", raw.name, quoted(title), _UNITS[unit])
    return numbers * unit


def _unknown_unit(raw: RawTable, title: str) -> InputError:
    return InputError(
        f"{raw.name} does not show the unit of {quoted(title)}. End the title with _s, _ms, _us "
        "or _ns"
    )


def _failures(raw: RawTable) -> pl.Series:
    """Null where no column tells. As a status, 2 is OpenTelemetry's error, and 5xx HTTP's."""
    failed = []
    for column, title in enumerate(raw.header[:LOOKED_AT]):
        if _key(title) in _STATUS_TITLES:
            cells = raw.text(column).str.strip_chars().str.to_lowercase().str.strip_suffix(".0")
            if "status" in _key(title):
                failed.append(cells.str.contains(r"^(2|5\d\d)$|error|fail"))
            else:
                failed.append(~cells.is_in([*GAPS, "0", "false", "f", "no"]))
    if not failed:
        return pl.repeat(None, len(raw), dtype=pl.Boolean, eager=True)
    return pl.select(pl.any_horizontal(one.alias(str(i)) for i, one in enumerate(failed)))[:, 0]
