"""The pictures of a forecast's report."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from upriver.models.data.forecasts import mean_change
from upriver.models.data.statistics import mean
from upriver.training.report.charts import blank_chart

if TYPE_CHECKING:  # only a forecast's run should wait for that package
    from upriver.training.forecast.trained import Backtest

_ORIGINS_DRAWN = 150
_MODEL, _ACTUAL, _BASELINES = "#0072b2", "#17252f", ("#8a99a6", "#e69f00", "#009e73")


def skill_by_step(errors: Mapping[str, Sequence[float]]) -> Figure:
    figure, axes = blank_chart("Step", "Relative error")
    axes.set_prop_cycle(color=(_MODEL, *_BASELINES))
    for name, values in errors.items():
        axes.plot(range(1, len(values) + 1), values, marker=".", label=name)
    axes.set_ylim(0, min(2.0, 1.1 * max(map(max, errors.values()))))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.legend(frameon=False, loc="lower right")
    return figure


def nodes_to_draw(test: "Backtest") -> dict[str, int]:
    """The nodes with the least, the middle and the most error, each against its mean change."""
    errors = mean(np.abs(test.forecast - test.actual), axis=(0, 1))
    errors /= mean_change(test.history.series)
    order = np.argsort(errors)[: max(1, int((~np.isnan(errors)).sum()))]
    ranks = {0: "least error", len(order) - 1: "most error", len(order) // 2: "typical"}
    return {ranks[rank]: int(order[rank]) for rank in sorted(ranks)}


def against_actual(test: "Backtest", node: int, levels: Sequence[float]) -> Figure:
    """The furthest step that the latest origins can be checked on, with its interval.

    `levels` are those that training subtracted, if it did.
    """
    checked = (~np.isnan(test.actual)).any(axis=(0, 2))
    step, latest = int(np.flatnonzero(checked)[-1]), slice(-_ORIGINS_DRAWN, None)
    times = test.history.readings.times
    origins = test.origins + 1 if times is None else times[test.origins]
    when = test.history.timeline.after(origins[latest], step + 1)[:, step]
    forecast, lower, upper, actual = (
        values[latest, step, node].astype(np.float64) + (levels[node] if levels else 0)
        for values in (test.forecast, test.lower, test.upper, test.actual)
    )
    figure = Figure(figsize=(10.8, 2.4))
    axes = figure.add_axes((0.07, 0.14, 0.92, 0.72))
    axes.fill_between(when, lower, upper, color=_MODEL, alpha=0.2, lw=0, label="90% interval")
    axes.plot(when, forecast, color=_MODEL, label=f"Forecast, {step + 1} step(s) before")
    axes.plot(when, actual, ".-", color=_ACTUAL, lw=0.8, markersize=3, label="What happened")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 0.97), ncols=3)
    return figure
