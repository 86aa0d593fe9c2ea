"""What a column's title says that it holds."""

from upriver.models.io.names import words
from upriver.models.io.raw_table import LOOKED_AT

DATE_WORDS = {"timestamp", "datetime", "date"}
STAMP_WORDS = DATE_WORDS | {"time", "timepoint", "epoch", "unixtime", "ts", "t"}
YEAR_PARTS = {"quarter", "doy"}
CYCLIC_WORDS = {"year", "month", "week", "day", "hour", "minute", "second", "step", "period"}
CYCLIC_WORDS |= YEAR_PARTS | {"timestep", "frame", "tick", "epiweek", "yearweek"}
DOUBTFUL_TIMES = {"t", "seconds", "frame", "tick"}
"""Beside another time, a column with such a title holds a measurement."""
TOTALS = ("total", "totals", "grand total")
SUMMARIES = (*TOTALS, "sum", "mean", "average", "all")
INDEX_TITLES = ("", "Unnamed: 0")

_TIME_QUALIFIERS = {
    *("s", "ms", "us", "ns", "sec", "seconds", "millis", "utc", "gmt", "local", "unix", "stamp"),
    *("sample", "sampling", "index", "iso", "epi", "mmwr", "point"),
}
_IDENTIFIERS = {
    *("id", "uuid", "key", "index", "row", "run", "sample", "observation", "case", "incident"),
    *("trial", "experiment", "event", "step"),
}
_EPISODES = {"incident", "event", "run", "trial", "experiment", "case", "episode", "scenario"}
_LABELS = {"source", "sources", "label", "cause", "origin", "culprit", "class"}
_MEASUREMENTS = {
    *("measurement", "measure", "metric", "determinand", "determinant", "parameter", "param"),
    *("variable", "analyte", "characteristic", "quantity", "indicator", "pollutant", "field"),
}
_NAMING = {"name", "label", "id", "code", "cd", "type", "definition", "notation", "key"}
_PARTS_IN_TURN = {
    "year": ("yyyy", "yy", "yr"),
    "month": ("mm", "mo", "mon", "mnth"),
    "day": ("dd", "dy", "da"),
    "hour": ("hh", "hr"),
    "minute": ("mm", "mi", "mn"),
}
_BESIDE_YEAR = {
    **dict.fromkeys(("dayofyear", "yday", "jday", "julianday"), "doy"),
    "qtr": "quarter",
    "hr": "hour",
}
_HAPPENINGS = {"event", "start", "end", "obs", "observation", "created", "record", "recorded"}
_PLACES = {
    *("lat", "lon", "lng", "long", "x", "y", "z", "elevation", "elev", "altitude", "alt"),
    *("height", "depth", "area", "datum", "population", "slope", "length", "distance", "fips"),
}
_OF_PLACES = {
    *("station", "site", "gauge", "sensor", "catchment", "drainage", "drain", "basin", "utm"),
    *("m", "ft", "km", "sq", "mi", "2", "deg", "dec", "va", "asl", "masl", "coord"),
}
_NUMBERING = {"id", "uuid", "key", "no", "number", "name"}


def time_words(title: str) -> set[str]:
    """The words of a title that says when, without its units and the like. Empty for any other.

    >>> time_words("Timestamp (UTC)"), time_words("response_time")
    ({'timestamp'}, set())
    """
    return _time_words(words(title))


def _time_words(every: list[str]) -> set[str]:
    named = {"second"} if every == ["seconds"] else set(every) - _TIME_QUALIFIERS
    return named if named <= STAMP_WORDS | CYCLIC_WORDS else set()


def spelled_out(header: list[str]) -> list[str]:
    """With the parts of a date in full. Only a run of them shows that `mm` is no measurement.

    >>> spelled_out(["YYYY", "MM", "DD", "mm"])
    ['year', 'month', 'day', 'mm']
    """
    titles = [title.lstrip("#").lower() for title in header[:LOOKED_AT]]
    for start in range(len(titles)):
        run = []
        for title, (part, short) in zip(titles[start:], _PARTS_IN_TURN.items(), strict=False):
            if title not in (part, *short):
                break
            run.append(part)
        if "day" in run:
            return [*header[:start], *run, *header[start + len(run) :]]
    if "year" in titles:
        full = [_BESIDE_YEAR.get("".join(words(title)), title) for title in header[:LOOKED_AT]]
        return [*full, *header[LOOKED_AT:]]
    return header


def is_time_title(title: str) -> bool:
    return bool(time_words(title))


def may_hold_dates(title: str) -> bool:
    """Whether numbers under it are times, provided that they are such as 20240513 or Unix times."""
    named = words(title)
    if named[-1:] == ["at"] or not (DATE_WORDS | {"datum"}).isdisjoint(named):
        return True
    return is_index_title(title) or _says_only(title, STAMP_WORDS, _HAPPENINGS | _TIME_QUALIFIERS)


def is_index_title(title: str) -> bool:
    """None at all, or what pandas and Upriver call a first column that has none."""
    return title in (*INDEX_TITLES, "index", "column_1")


def is_place_title(title: str) -> bool:
    """Whether it may describe where a node is, as `ELEVATION` does and `queue_depth` does not."""
    return _says_only(title, _PLACES, _OF_PLACES)


def is_identifier(title: str) -> bool:
    """Whether the column tells rows apart, as `run_id` and `time` do."""
    every = words(title)
    return not _IDENTIFIERS.isdisjoint(every[-1:]) or bool(_time_words(every))


def is_episode_title(title: str) -> bool:
    return _says_only(title, _EPISODES, _NUMBERING)


def is_spread_title(title: str) -> bool:
    return _says_only(title, _EPISODES | {"spread", "outbreak", "cascade"}, _NUMBERING)


def is_measurement_title(title: str) -> bool:
    """Whether the column holds the names of measurements."""
    return _says_only(title, _MEASUREMENTS, _NAMING)


def is_label_title(title: str) -> bool:
    return not _LABELS.isdisjoint(words(title))


def is_unit_title(title: str) -> bool:
    return not {"unit", "units", "uom"}.isdisjoint(words(title))


def _says_only(title: str, meant: set[str], fillers: set[str]) -> bool:
    named = set(words(title)) - fillers
    return bool(named) and named <= meant
