"""What gave a source away, in the user's own units, so that a person can check it."""

from dataclasses import dataclass, replace

import numpy as np

from upriver.app.tasks.sources.change_points import (
    early_rows,
    level_and_change,
    middle,
    noise_ratio,
    typical,
)
from upriver.models.arrays import Doubles, Floats
from upriver.models.data.members import Members
from upriver.models.data.readings import Readings, precise
from upriver.models.data.statistics import Series, median, root_mean_square
from upriver.models.graph.merge import members
from upriver.models.incidents.incident import Incident

# As a share of the level.
_LEAST_NOISE = 0.01
_DIGITS = 7
_ROWS_TO_BE_DOWN = 3
# In evidence: a blip of one row gives way to a lasting change that is no further behind.
_NEARLY_AS_STRONG = 1.0
# In evidence: a series below this has kept within its noise.
_MOVED = 0.8


@dataclass(frozen=True, slots=True)
class Finding:
    measurement: str
    began: str | float | None = None
    """The time of the first row that moved. Without times, that row's number from 0."""
    before: float | None = None
    after: float | None = None
    """A typical reading while it lasted. None for a series that went silent."""
    member: str | None = None
    """Of a merged cycle, the member that these readings belong to."""
    noise_ratio: float | None = None
    """Where the readings swing to both sides of their level: how many times wider than before."""


def movement(incident: Incident, nodes: slice | list[int]) -> Doubles:
    """`[nodes, measurements]`: how far each series lies from its baseline, in spreads, or 0."""
    now = precise(incident.during)[:, nodes]
    usual = early_rows(now) if incident.before is None else precise(incident.before)[:, nodes]
    level = median(usual).astype(np.float64)
    spread = root_mean_square(usual - level) + _LEAST_NOISE * np.abs(level)
    moved: Doubles = root_mean_square(now - level) / np.fmax(spread, np.finfo(np.float32).tiny)
    return np.nan_to_num(moved)


def finding(
    incident: Incident, node: int, evidence: Floats | None, cycles: Members | None = None
) -> Finding | None:
    """From the measurement with the most `evidence`. None for a node with no readings at all."""
    during, before = incident.during, incident.before
    if (apart := incident.unmerged) and (names := members(during.nodes[node])):
        places = [apart.during.nodes.index(name) for name in names]
        moved = movement(apart, places).max(axis=1)
        if cycles and before is None:  # the fault may be older than the window
            now = precise(apart.during)
            moved[:] = [cycles.departure(apart.during.nodes[at], now[:, at]) for at in places]
        member = int(moved.argmax())
        if found := finding(apart, places[member], evidence):
            return replace(found, member=names[member])
    has_readings = ~np.isnan(during.values[:, node]).all(axis=0)
    if before is not None:
        has_readings |= ~np.isnan(before.values[:, node]).all(axis=0)
    if not has_readings.any():
        return None
    strength = (
        evidence if evidence is not None and evidence.any() else movement(incident, [node])[0]
    )
    return _most_telling(incident, node, np.where(has_readings, strength, -np.inf))


def _most_telling(incident: Incident, node: int, strength: Floats | Doubles) -> Finding:
    """The strongest measurement, unless it moved for one row or only ceased to be reported."""
    strongest, *others = np.argsort(-strength, kind="stable").tolist()
    first, rows = _described(incident, node, strongest)
    if first.after is None:  # a rate that fell to 0 says more than the latency that it left empty
        is_reported = ~np.isnan(incident.during.values[-1, node])
        rivals = [each for each in others if is_reported[each] and strength[each] > _MOVED]
    else:
        least = strength[strongest] - _NEARLY_AS_STRONG
        rivals = [each for each in others if rows == 1 and strength[each] >= least]
    described = (_described(incident, node, each) for each in rivals)
    return next((found for found, rows in described if rows > 1), first)


def silent_throughout(during: Readings, measurement: int) -> Finding:
    """For a node that has no readings, in a window without a baseline."""
    is_due = ~np.isnan(during.values[:, :, measurement]).all(axis=1)
    return Finding(during.measurements[measurement], _time(during, int(is_due.argmax())))


def _described(incident: Incident, node: int, measurement: int) -> tuple[Finding, int]:
    """With the number of rows that the change lasted."""
    during, before = incident.during, incident.before
    name, series = during.measurements[measurement], precise(during)[:, node, measurement]
    rows, now = np.flatnonzero(~np.isnan(series)), _observed(series)
    usual = now[:0] if before is None else _observed(precise(before)[:, node, measurement])
    level, change = level_and_change(now, usual)
    # Other nodes show in which later rows this measurement was due.
    end = rows[-1] + 1 if len(rows) else 0
    missed = end + np.flatnonzero(~np.isnan(during.values[end:, :, measurement]).all(axis=1))
    is_down = len(missed) >= _ROWS_TO_BE_DOWN and np.isnan(during.values[missed, node]).all()
    if change is not None and not (is_down and len(missed) > len(now[change])):
        moved, since = now[change], now[change.start :]
        ratio = noise_ratio(since, usual if len(usual) else now[: change.start], level)
        after = middle(since) if ratio else typical(moved, level)
        began = _time(during, rows[change.start])
        return Finding(name, began, _number(level), _number(after), noise_ratio=ratio), len(moved)
    if not len(rows) or len(missed) > 1:
        began_to_miss = _time(during, missed[0]) if len(missed) else None
        return Finding(name, began_to_miss, _number(level)), len(missed)
    return Finding(name, None, _number(level) if len(usual) else None, _number(middle(now))), 0


def _observed(series: Series) -> Series:
    return series[~np.isnan(series)]


def _number(value: np.floating) -> float:
    """Without the digits that widening float32 makes up."""
    return float(value) if value.dtype == np.float64 else float(f"{value:.{_DIGITS}g}")


def _time(readings: Readings, row: int) -> str | float:
    if readings.times is None:
        return int(row)
    time = readings.times[row]
    if isinstance(time, np.datetime64):
        return str(time.astype("datetime64[us]")).removesuffix(".000000")
    return int(time) if time == int(time) else float(time)
