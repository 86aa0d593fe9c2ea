"""Several tables of readings as one. Their nodes, measurements and time steps may all differ."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from upriver.models.arrays import Indices
from upriver.models.data.readings import Moments, Readings, as_readings, precise
from upriver.models.errors import InputError, quoted

# Unix times of 2001 and later. In each finer unit they are a thousand times larger.
_EARLIEST_UNIX_SECONDS = 1e9
_MICROSECONDS = 1e6


def joined(
    tables: Sequence[Readings], nodes: Sequence[str], measurements: Sequence[str]
) -> Readings:
    """Every row is kept, in time order, with gaps where a table has no row for that time.

    Tables without times lie side by side if they hold different series, and else end to end.
    """
    if len(tables) == 1:
        return _in_time_order(_on_axes(tables[0], nodes, measurements))
    places = [_places(table, nodes, measurements) for table in tables]
    times, rows = _timed_rows(tables) or (None, _untimed_rows(tables, places))
    dtype = np.result_type(*(precise(table) for table in tables))
    length = max(int(own.max()) for own in rows) + 1
    values = np.full((length, len(nodes) * len(measurements)), np.nan, dtype)
    for table, own_rows, own_places in zip(tables, rows, places, strict=True):
        cells = np.ix_(own_rows, own_places[own_places >= 0])
        new, old = precise(table).reshape(len(own_rows), -1)[:, own_places >= 0], values[cells]
        clashes = ~np.isnan(new) & ~np.isnan(old) & ~np.isclose(new, old, atol=0)
        if clashes.any():
            row, column = np.argwhere(clashes)[0]
            node, measurement = divmod(cells[1][0, column], len(measurements))
            when = "" if times is None else f" at {times[own_rows[row]]}"
            raise InputError(
                f"two tables give different readings of {quoted(measurements[measurement])} for "
                f"{quoted(nodes[node])}{when}. If they measure different things, name them apart"
            )
        values[cells] = np.where(np.isnan(new), old, new)
    return as_readings(values.reshape(length, len(nodes), -1), nodes, measurements, times)


def rows_of(readings: Readings, rows: Indices) -> Readings:
    times = None if readings.times is None else readings.times[rows]
    exact = None if readings.exact is None else readings.exact[rows]
    return replace(readings, values=readings.values[rows], times=times, exact=exact)


def comparable(times: Sequence[Moments]) -> list[Moments]:
    """Beside dates, numbers must be Unix times."""
    if all(own.dtype.kind != "M" for own in times):
        return list(times)
    return [own.astype("datetime64[us]") if own.dtype.kind == "M" else _dates(own) for own in times]


def _dates(numbers: Moments) -> Moments:
    if numbers.min() < _EARLIEST_UNIX_SECONDS:
        raise InputError(
            f"one table has dates, and another has times such as {numbers.min():g}, so they "
            "cannot be joined. Give all of them dates"
        )
    per_second = 1000 ** (np.log10(numbers.min() / _EARLIEST_UNIX_SECONDS) // 3)
    microseconds: Moments = np.rint(numbers * (_MICROSECONDS / per_second)).astype(np.int64)
    return microseconds.astype("datetime64[us]")


def _on_axes(table: Readings, nodes: Sequence[str], measurements: Sequence[str]) -> Readings:
    if tuple(table.nodes) == tuple(nodes) and table.measurements == tuple(measurements):
        return replace(table, nodes=nodes)
    given, places = precise(table), _places(table, nodes, measurements)
    rows, is_wanted = len(given), places >= 0
    values = np.full((rows, len(nodes) * len(measurements)), np.nan, given.dtype)
    values[:, places[is_wanted]] = given.reshape(rows, len(places))[:, is_wanted]
    return as_readings(values.reshape(rows, len(nodes), -1), nodes, measurements, table.times)


def _in_time_order(readings: Readings) -> Readings:
    """Rows stay apart even where they share a time."""
    if readings.times is None or (readings.times[1:] >= readings.times[:-1]).all():
        return readings
    return rows_of(readings, np.argsort(readings.times, kind="stable"))


def _places(table: Readings, nodes: Sequence[str], measurements: Sequence[str]) -> Indices:
    """Where each of the table's series goes in a flattened `[nodes, measurements]`, or -1."""

    def positions(own: Sequence[str], names: Sequence[str]) -> Indices:
        position = {name: index for index, name in enumerate(names)}
        return np.array([position.get(name, -1) for name in own], np.int64)

    node, measured = positions(table.nodes, nodes), positions(table.measurements, measurements)
    places = node[:, None] * len(measurements) + measured
    return np.where((node[:, None] < 0) | (measured < 0), -1, places).ravel()


def _timed_rows(tables: Sequence[Readings]) -> tuple[Moments, list[Indices]] | None:
    times = [table.times for table in tables if table.times is not None]
    if not times:
        return None
    if len(times) < len(tables):
        raise InputError(
            "only some of the tables have a column of times: to be joined, all need one"
        )
    if any(len(np.unique(own)) < len(own) for own in times):
        raise InputError(
            "two rows of a table have the same time, so it cannot be joined to another"
        )
    every, rows = np.unique(np.concatenate(comparable(times)), return_inverse=True)
    return every, np.split(rows, np.cumsum([len(own) for own in times[:-1]]))


def _untimed_rows(tables: Sequence[Readings], places: Sequence[Indices]) -> list[Indices]:
    rows: list[Indices] = []
    filled = np.zeros(max(own.max() for own in places) + 1, np.int64)
    for table, own in zip(tables, places, strict=True):
        series = own[(own >= 0) & ~np.isnan(table.values).all(axis=0).ravel()]
        rows.append(filled[series].max(initial=0) + np.arange(len(table.values)))
        filled[series] = rows[-1][-1] + 1
    return rows
