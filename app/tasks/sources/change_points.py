"""Where one series left its level, and whether it shifted or only grew noisier."""

import numpy as np

from upriver.models.data.levels import LARGEST_EXACT_INTEGER
from upriver.models.data.statistics import Series

# A reading has left its level when it is this many spreads away, and this share of the peak.
_SPREADS_AWAY = 2.0
_SHARE_OF_PEAK = 0.1
_FLOAT32_ROUNDING = float(np.finfo(np.float32).eps)
FIRST_PART = 3
"""Without a baseline, the first third of a window stands in for one."""
# Failing that, so many rows do, for a change of so many typical steps.
_FIRST_ROWS, _CLEAR_STEPS = 2, 8
# Noise has widened if so many rows stray so many times further, and to each side of the level.
_FEWEST_FOR_NOISE, _LEAST_NOISE_RATIO, _LEAST_SHARE_ON_A_SIDE = 6, 2.0, 0.15


def early_rows(values: Series) -> Series:
    return values[: max(1, len(values) // FIRST_PART)]


def middle(values: Series) -> np.floating:
    """The lower median, which is one of the readings."""
    found: np.floating = np.sort(values)[(len(values) - 1) // 2]
    return found


def level_and_change(now: Series, baseline: Series) -> tuple[np.floating, slice | None]:
    """Neither has gaps, and one of them may be empty."""
    usual = baseline if len(baseline) else early_rows(now)
    level = middle(usual)
    change = _change(now, usual, level) if len(now) else None
    if change is None and not len(baseline) and len(usual) > _FIRST_ROWS:
        # The change may have begun among the rows that stood in for the baseline.
        first = now[:_FIRST_ROWS]
        clear = _CLEAR_STEPS * np.median(np.abs(np.diff(now.astype(np.float64))))
        earlier = _change(now, first, middle(first))
        if earlier and earlier.start and np.abs(now[earlier] - middle(first)).max() > clear:
            return middle(first), earlier
    return level, change


def typical(moved: Series, level: np.floating) -> np.floating:
    """A reading of those that moved. A fault that comes and goes has ordinary ones among them."""
    away = np.abs(moved.astype(np.float64) - level)
    far = np.flatnonzero(away >= away.mean() / 2)
    found: np.floating = moved[far[np.argsort(away[far])[len(far) // 2]]]
    return found


def noise_ratio(since: Series, usual: Series, level: np.floating) -> float | None:
    """None unless the change is one of noise. A shift or a burst leaves by one side only."""
    if len(since) < _FEWEST_FOR_NOISE or len(usual) < _FIRST_ROWS:
        return None
    away, spread = since.astype(np.float64) - level, _spread(usual, level)
    far = max(_SPREADS_AWAY * spread, _SHARE_OF_PEAK * np.abs(away).max())
    sides = (away > far).sum(), (away < -far).sum()
    if not spread or min(sides) <= _LEAST_SHARE_ON_A_SIDE * sum(sides):
        return None
    ratio = _spread(since, level) / spread
    return float(f"{ratio:.2g}") if ratio >= _LEAST_NOISE_RATIO else None


def _change(now: Series, usual: Series, level: np.floating) -> slice | None:
    """The run of rows that lies farthest from the level, by Page's cumulative sum."""
    away, spread = np.abs(now.astype(np.float64) - level), _spread(usual, level)
    allowance = max(_SPREADS_AWAY * spread, _SHARE_OF_PEAK * away.max())
    if not spread and abs(level) <= LARGEST_EXACT_INTEGER:
        # A baseline and a window may hold the same reading with different numbers of digits.
        allowance = max(allowance, _FLOAT32_ROUNDING * abs(level))
    sums = np.zeros(len(now) + 1)
    sums[1:] = (away - allowance).cumsum()
    rises = sums - np.minimum.accumulate(sums)
    end = int(rises.argmax())
    return slice(int(sums[:end].argmin()), end) if rises[end] > _SPREADS_AWAY * spread else None


def _spread(values: Series, level: np.floating) -> float:
    away = values.astype(np.float64) - level
    return float(np.sqrt(away @ away / len(away)))
