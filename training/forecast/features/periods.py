"""Finding a series' seasons: those of the calendar, and any other that its spectrum shows."""

import math
from dataclasses import replace

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter
from torch import Tensor

from upriver.models.arrays import Doubles
from upriver.models.data.timeline import DAY, WEEK, YEAR, Timeline
from upriver.training.forecast.features.profile import (
    Cycle,
    Season,
    fit_season,
    fit_seasons,
    without_trend,
)
from upriver.training.forecast.sample_size import autocorrelation_time, effective_nodes

_CALENDAR = (DAY, WEEK, YEAR)
_A_MONDAY = np.array(["1970-01-05"], "datetime64[us]")
_FEWEST_CALENDAR_CYCLES = 1.5
_FEWEST_DAYS_OF_A_KIND = 1.5
_FEWEST_OTHER_CYCLES = 3
_MOST_OTHER_SEASONS = 2
_LEAST_EXPLAINED, _LEAST_FOR_WEEKENDS = 0.001, 0.02
# A period that was picked for its peak explains a little even of noise.
_LEAST_FOR_OTHERS = 0.1
# So does any period of a short series: about as much as this many rows hold. Beyond this period
# it is more, since a longer profile has more waves with which to follow the noise.
_CHANCE_ROWS, _SHORT_PERIOD = 14, 24
_NODES_SAMPLED = 64
_STEPS_SAMPLED = 8_192
_PADDING = 16
# Frequencies are in cycles over the whole series.
_PEAK_REACH, _RESOLUTION = 3, 0.25
_NARROWEST_BACKGROUND, _BACKGROUNDS_IN_A_SPECTRUM = 15, 50
_LOG_ODDS_AGAINST_A_PEAK, _MEAN_OVER_MEDIAN = 3, 1.4


def choose_cycles(series: Tensor, clock: Tensor, timeline: Timeline) -> list[Cycle]:
    """Each must predict the cycles that it was not fitted to."""
    series = series[:, :: math.ceil(series.shape[1] / _NODES_SAMPLED)]
    chosen: list[Cycle] = []

    def accepted(cycles: list[Cycle], least: float) -> bool:
        nonlocal series
        seasons = fit_seasons(series, clock, cycles)
        chance = _by_chance(series, clock, seasons)
        if useful := sum(season.explained for season in seasons) > least + chance:
            chosen.extend(cycles)
            series = series - sum(season.at(clock) for season in seasons)
        return useful

    for seconds in _CALENDAR if timeline.kind == "dates" else ():
        period = timeline.steps_in(seconds)
        if 2 <= period <= float(clock[-1] + 1) / _FEWEST_CALENDAR_CYCLES:
            cycles = _days(series, clock, timeline) if seconds == DAY else [Cycle(period)]
            accepted(cycles, _LEAST_EXPLAINED)
    for _ in range(_MOST_OTHER_SEASONS):
        peak = _longest_peak(_changes(series.numpy(force=True), clock.numpy(force=True)))
        if peak is None or not accepted([Cycle(peak)], _LEAST_FOR_OTHERS):
            break
    return chosen


def _by_chance(series: Tensor, clock: Tensor, seasons: list[Season]) -> float:
    """The share that such seasons could explain of a series that has none."""
    left = without_trend(series, clock, seasons[0].cycle.whole)
    left = left - sum(season.at(clock) for season in seasons)
    length = max(1.0, seasons[0].cycle.period / _SHORT_PERIOD)
    inflation = length * autocorrelation_time(left) / effective_nodes(left.nan_to_num())
    return _CHANCE_ROWS / len(left) * math.sqrt(inflation)


def _days(series: Tensor, clock: Tensor, timeline: Timeline) -> list[Cycle]:
    """One daily profile, or one for workdays and one for weekends if that predicts better."""
    period = timeline.steps_in(DAY)
    if not math.isclose(timeline.steps_in(WEEK), 7 * period):  # some days are closed
        return [Cycle(period)]
    alike = Cycle(period, monday=float(timeline.clock(_A_MONDAY)[0]) % (7 * period))
    apart = [replace(alike, days="workdays"), replace(alike, days="weekends")]
    if min(int(cycle.holds(clock).sum()) for cycle in apart) < _FEWEST_DAYS_OF_A_KIND * period:
        return [Cycle(period)]
    together, *each = (fit_season(series, clock, cycle).explained for cycle in (alike, *apart))
    return apart if sum(each) > together + _LEAST_FOR_WEEKENDS else [Cycle(period)]


def _changes(series: Doubles, clock: Doubles) -> Doubles:
    """Standardised, on an even grid of the latest steps. Unlike levels, they have no trend."""
    grid = np.arange(max(clock[0], clock[-1] - _STEPS_SAMPLED), clock[-1] + 0.5)
    seen = ~np.isnan(series)
    even = [
        np.interp(grid, clock[rows], values[rows])
        for values, rows in zip(series.T, seen.T, strict=True)
        if rows.any()
    ]
    changes = np.diff(np.array(even).reshape(-1, len(grid)), axis=1)
    changes = changes[changes.std(axis=1) > 1e-3]
    standard: Doubles = (changes - changes.mean(1, keepdims=True)) / changes.std(1, keepdims=True)
    return standard


def _longest_peak(changes: Doubles) -> float | None:
    """The period of the slowest wave that stands out further than chance allows."""
    nodes, steps = changes.shape
    if not nodes:
        return None
    power = (np.abs(np.fft.rfft(changes, _PADDING * steps)) ** 2).mean(axis=0)
    span = max(_NARROWEST_BACKGROUND, steps // _BACKGROUNDS_IN_A_SPECTRUM)
    background = median_filter(power[::_PADDING], size=span, mode="mirror")
    ratios = power / np.repeat(background, _PADDING)[: len(power)].clip(min=1e-9)
    # Nodes that move together count as fewer, and slow waves do so more than single steps.
    independent = nodes / np.linalg.norm(changes @ changes.T / steps)
    surprise = (math.log(steps) + _LOG_ODDS_AGAINST_A_PEAK) / independent
    # The upper tail of a mean of exponentials, as the powers of noise are.
    threshold = _MEAN_OVER_MEDIAN * (1 + math.sqrt(2 * surprise) + surprise)
    highest = maximum_filter1d(power, 2 * _PEAK_REACH * _PADDING + 1, mode="constant")
    peaks = np.flatnonzero((ratios > threshold) & (power == highest))
    peaks = peaks[peaks >= (_FEWEST_OTHER_CYCLES - _RESOLUTION) * _PADDING]
    if not len(peaks):
        return None
    period = _PADDING * steps / float(peaks[0])
    whole = round(period)
    return float(whole) if abs(steps / whole - steps / period) < _RESOLUTION else period
