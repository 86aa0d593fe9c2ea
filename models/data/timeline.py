"""The time steps of a forecast: where a moment lies among them, and which moments come next."""

from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from upriver.models.arrays import Doubles
from upriver.models.data.calendars import MonthDays, Opening
from upriver.models.data.readings import Moments
from upriver.models.data.windows import median_interval

DAY = 86_400.0
WEEK = 7 * DAY
YEAR = 365.2425 * DAY
_MONTH, _MONTH_TOLERANCE = YEAR / 12, 1.6 * DAY
# Rows that come two or three times a month lie about so many days apart.
_TIMES_A_MONTH = {14: 2, 15: 2, 16: 2, 10: 3}
_LEAST_SHARE_ON_MONTH_DAYS = 0.75
_EPOCH = np.datetime64(0, "us")
_SECOND = np.timedelta64(1, "s")


class Timeline(BaseModel):
    """A model's clock, which counts the steps since its first training row.

    >>> months = np.array(["2024-01-31", "2024-02-29", "2024-03-31"], "datetime64[us]")
    >>> as_text(Timeline.of(months).after(months[-1:], 2)).tolist()
    [['2024-04-30', '2024-05-31']]
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    kind: Literal["dates", "numbers", "rows"] = Field(description="What the times were.")
    start: float = Field(0.0, description="Dates are in seconds since 1970, UTC.")
    step: float = Field(1.0, gt=0, description="In the unit of `start`. A month is 1/12 of a year.")
    opening: Opening | None = Field(None, description="The clock counts only these steps.")
    month_days: MonthDays | None = Field(None, description="For steps of months, or parts of one.")

    @classmethod
    def of(cls, times: Moments | None) -> Self:
        if times is None:
            return cls(kind="rows")
        distinct = np.unique(times)
        dated, start = times.dtype.kind == "M", float(_as_numbers(distinct[:1])[0])
        intervals = np.diff(distinct) / _SECOND if dated else np.diff(distinct)
        step = median_interval(intervals) or 1.0
        if not dated:
            return cls(kind="numbers", start=start, step=step)
        if months := _whole_months(step):
            days = MonthDays.of(distinct, 1)
            return cls(kind="dates", start=start, step=months * _MONTH, month_days=days)
        if (per_month := _TIMES_A_MONTH.get(round(step / DAY))) and (intervals % step).any():
            days = MonthDays.of(distinct, per_month)
            if days.share_of(distinct) >= _LEAST_SHARE_ON_MONTH_DAYS:
                return cls(kind="dates", start=start, step=_MONTH / per_month, month_days=days)
        # Rows on a few days of each week are daily ones, with the other days closed.
        shortest = DAY if DAY < step < WEEK - DAY else step
        opening = _opening(intervals.cumsum(), shortest)
        return cls(kind="dates", start=start, step=shortest if opening else step, opening=opening)

    @property
    def step_seconds(self) -> float | None:
        return self.step if self.kind == "dates" else None

    def places(self, times: Moments) -> bool:
        """Whether these times are of the kind that the model learned from."""
        return self.kind == ("dates" if times.dtype.kind == "M" else "numbers")

    def clock(self, times: Moments) -> Doubles:
        steps = (_as_numbers(times) - self.start) / self.step
        if self.opening:
            return self.opening.open_steps(np.rint(steps))
        return np.rint(steps) if self.month_days else steps  # months differ in length

    def steps_in(self, seconds: float) -> float:
        """The steps of the clock in a day, a week or a year."""
        if self.opening is None:
            return seconds / self.step
        cycle = self.opening.cycle
        if seconds >= cycle * self.step:
            return seconds / self.step / cycle * self.opening.open
        return self.opening.open / self.opening.open_days

    def without_closed(self, times: Moments) -> Moments:
        """As if no time passed while closed, so that Monday is one step after Friday."""
        if self.opening is None or not self.places(times):
            return times
        seconds = _as_numbers(times) - self.start
        off_the_step = seconds - np.rint(seconds / self.step) * self.step
        return np.asarray(_EPOCH + _duration(self.clock(times) * self.step + off_the_step))

    def after(self, origins: Moments, horizon: int) -> Moments:
        """`[origins, horizon]`: the time of each coming step."""
        steps = np.arange(1, horizon + 1)
        if origins.dtype.kind != "M":
            step = int(self.step) if self.step.is_integer() and self.step < 2**53 else self.step
            return np.asarray(origins[:, None] + steps * step)
        origins, months = origins.astype("datetime64[us]"), _whole_months(self.step)
        if self.month_days:
            return self.month_days.after(origins, max(1, months) * steps)
        if self.opening is None:
            return np.asarray(origins[:, None] + _duration(self.step * steps.astype(float)))
        now = np.rint((_as_numbers(origins[:, None]) - self.start) / self.step)
        later = self.opening.all_steps(
            np.floor(self.opening.open_steps(now)) + np.asarray(steps, float)
        )
        return np.asarray(origins[:, None] + _duration(np.rint(later - now) * self.step))


def as_text(times: Moments) -> Moments:
    """Dates in ISO form, all as fine as the finest needs. Numbers stay, whole where they can."""
    if times.dtype.kind != "M":
        whole = times.dtype.kind == "f" and ((times % 1 == 0) & (np.abs(times) < 2**63)).all()
        return times.astype(np.int64) if whole else times
    for unit in ("D", "s", "ms"):
        if (times == (coarse := times.astype(f"datetime64[{unit}]"))).all():
            return np.datetime_as_string(coarse)
    return np.datetime_as_string(times)


def _as_numbers(times: Moments) -> Doubles:
    return np.asarray((times - _EPOCH) / _SECOND if times.dtype.kind == "M" else times, np.float64)


def _whole_months(seconds: float) -> int:
    """0 for a step that is no number of months. Four weeks are none."""
    months = round(seconds / _MONTH)
    return months if abs(seconds - months * _MONTH) < _MONTH_TOLERANCE else 0


def _duration(seconds: Doubles) -> Moments:
    return np.rint(seconds * 1e6).astype("timedelta64[us]")


def _opening(seconds: Doubles, step: float) -> Opening | None:
    """From the time of each later row since the first."""
    steps = np.unique(np.rint(np.append(0, seconds) / step).astype(np.int64))
    cycles = [round(span / step) for span in (WEEK, DAY) if span % step == 0]
    return next(filter(None, (Opening.of(steps, cycle) for cycle in cycles)), None)
