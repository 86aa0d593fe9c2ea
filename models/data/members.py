"""One reading for a merged cycle, from those of its members. Their levels may be far apart."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from upriver.models.arrays import Doubles
from upriver.models.data.codes import is_code
from upriver.models.data.readings import Readings, as_readings, precise
from upriver.models.data.statistics import Series, count, mean, median, root_mean_square
from upriver.models.errors import listing
from upriver.models.graph.merge import members
from upriver.models.notices import NoticeLog

log = NoticeLog(__name__)

_MAD_TO_DEVIATION = 1.4826
_ORDINARY_SPREADS = 3
_SPREAD_OF_A_CONSTANT = 0.01
"""As a share of its level."""


class MemberStatistics(BaseModel):
    """One measurement of one member, in the training rows."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    level: float
    spread: float = Field(gt=0)
    correlation: float = Field(ge=0, le=1, description="The mean one among the cycle's members.")


class Members(BaseModel):
    """A member with no reading is estimated from the others, so a gap does not move the cycle."""

    model_config = ConfigDict(frozen=True)

    usual: dict[str, tuple[MemberStatistics | None, ...]] = Field(
        description="For each member, by measurement. Null where it had no readings."
    )
    equal_say: bool = Field(
        description="Each member's move counts in its own spreads, and not in raw units."
    )

    @classmethod
    def of(cls, readings: Readings, nodes: Sequence[str], equal_say: bool) -> Self | None:
        """From `readings` under the members' own names. None if there are none."""
        place = _places(readings.nodes)
        usual: dict[str, tuple[MemberStatistics | None, ...]] = {}
        for names in map(members, nodes):
            if names := [name for name in names if name in place]:
                series = precise(readings)[:, [place[name] for name in names]].astype(np.float64)
                by_measurement = [_statistics(each) for each in np.moveaxis(series, 2, 0)]
                usual |= dict(zip(names, zip(*by_measurement, strict=True), strict=True))
        return cls(usual=usual, equal_say=equal_say) if usual else None

    def merged(self, readings: Readings, nodes: Sequence[str]) -> Readings:
        """Of the `nodes`. A reading under a merged node's own name is taken as it is."""
        place, given = _places(readings.nodes), precise(readings)
        values = np.full((len(given), len(nodes), given.shape[2]), np.nan, given.dtype)
        whole = [index for index, node in enumerate(nodes) if node in place]
        values[:, whole] = given[:, [place[nodes[index]] for index in whole]]
        for index, node in enumerate(nodes):
            for measurement in range(given.shape[2]) if members(node) else ():
                own = values[:, index, measurement]
                combined = self._combined(
                    members(node), given[:, :, measurement], place, measurement
                )
                values[:, index, measurement] = np.where(np.isnan(own), combined, own)
        return as_readings(values, nodes, readings.measurements, readings.times)

    def departure(self, name: str, series: Series) -> float:
        """How far a member's `[time, measurements]` lie from its training rows, in spreads."""
        moves = [
            root_mean_square((values - own.level) / own.spread)
            for values, own in zip(series.T, self.usual.get(name, ()), strict=False)
            if own
        ]
        return float(np.fmax.reduce(moves, initial=0))

    def factors(self, node: str) -> dict[tuple[str, int], float]:
        """By member and measurement: the change that alone moves the merged `node` by 1.

        For members that have an `equal_say`.
        """
        spreads = {
            (name, measurement): own.spread
            for name in members(node)
            for measurement, own in enumerate(self.usual.get(name, ()))
            if own
        }
        by_measurement: defaultdict[int, list[float]] = defaultdict(list)
        for (_, measurement), spread in spreads.items():
            by_measurement[measurement].append(spread)
        return {
            key: spread * len(by_measurement[key[1]]) / fmean(by_measurement[key[1]])
            for key, spread in spreads.items()
        }

    def _combined(
        self, names: Sequence[str], values: Series, place: dict[str, int], measurement: int
    ) -> Doubles:
        entries = {name: self.usual.get(name, ())[measurement:] for name in names}
        known = {name: own[0] for name, own in entries.items() if own and own[0]}
        gaps = np.full(len(values), np.nan)
        if not known:
            return gaps
        level, spread, correlation = np.array(
            [(own.level, own.spread, own.correlation) for own in known.values()]
        ).T
        series = np.stack([values[:, place[name]] if name in place else gaps for name in known], 1)
        moves = (_without_codes(series, list(known), level, spread) - level) / spread
        # The best estimate of a missing move, where all pairs are equally correlated.
        seen = count(moves, axis=1)[:, None].clip(1)
        expected = (
            mean(moves, axis=1)[:, None] * seen * correlation / (1 + (seen - 1) * correlation)
        )
        moves = np.where(np.isnan(moves), expected, moves)
        units = spread.mean() if self.equal_say else spread
        combined: Doubles = (level + units * moves).mean(axis=1)
        return combined


def unmerged(nodes: Sequence[str]) -> tuple[str, ...]:
    """With the members of each merged node in its place."""
    return tuple(name for node in nodes for name in members(node) or [node])


def _without_codes(series: Series, names: list[str], level: Doubles, spread: Doubles) -> Series:
    """Once it is merged, a code such as -999 can no longer be told from a fault."""
    codes = is_code(series, level - _ORDINARY_SPREADS * spread, level + _ORDINARY_SPREADS * spread)
    if codes.any():
        found = ", ".join(f"{code:g}" for code in np.unique(series[codes]).tolist())
        where = listing([names[member] for member in np.flatnonzero(codes.any(axis=0))])
        log.warning("Took the code %s as a gap, for %s.", found, where)
    return np.where(codes, np.nan, series)


def _places(names: Sequence[str]) -> dict[str, int]:
    return {name: index for index, name in enumerate(names)}


def _statistics(series: Doubles) -> list[MemberStatistics | None]:
    """For each column of `[rows, members]`."""
    level = median(series)
    spread = _MAD_TO_DEVIATION * median(np.abs(series - level))
    for fallback in (root_mean_square(series - level), _SPREAD_OF_A_CONSTANT * np.abs(level), 1):
        spread = np.where(spread > 0, spread, fallback)
    moves = (series - level) / spread
    seen = count(moves, axis=1)
    squares, products = np.nansum(moves**2, axis=1), np.nansum(moves, axis=1) ** 2
    correlation = (products - squares).sum() / max(((seen - 1) * squares).sum(), 1)
    return [
        MemberStatistics(level=own, spread=size, correlation=correlation.clip(0, 1))
        if np.isfinite(own)
        else None
        for own, size in zip(level, spread, strict=True)
    ]
