"""From a graph and a history to a trained forecast model."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from upriver.models.bundle.forecasting import Forecasting
from upriver.models.errors import InputError
from upriver.models.idle_options import changed, report_idle
from upriver.models.io.graphs import GraphSource, read_graph
from upriver.models.io.options import GraphOptions, Period, TableOptions
from upriver.models.io.tables import TableSource, read_table
from upriver.models.io.tables.merged import merged_for_training
from upriver.models.nn.forecast.features import ForecastFeatures
from upriver.models.nn.forecast.network import ForecastNetwork
from upriver.models.nn.part import Part
from upriver.models.nn.structure import Structure
from upriver.training.core.arguments import check_measurement, options_or_defaults
from upriver.training.core.centring import centred_table
from upriver.training.core.environment import training_on
from upriver.training.core.jobs import run_jobs
from upriver.training.core.memory import require_memory
from upriver.training.core.progress import Progress
from upriver.training.core.rows import Rows
from upriver.training.core.selection import Fit
from upriver.training.core.trained import manifest_of
from upriver.training.forecast.candidates.architectures import NETWORKS, SIMPLEST
from upriver.training.forecast.candidates.smoothing import smoothing, uses_routing
from upriver.training.forecast.comparison import Comparison, compare_candidates
from upriver.training.forecast.features.origins import rows_to_learn
from upriver.training.forecast.features.periods import choose_cycles
from upriver.training.forecast.features.routing import RoutingFitter
from upriver.training.forecast.features.scaling import choose_scale
from upriver.training.forecast.features.setup import ForecastSetup, scaled_readings
from upriver.training.forecast.features.window import check_window, choose_window
from upriver.training.forecast.history import ForecastHistory, history_of
from upriver.training.forecast.trained import TrainedForecast
from upriver.training.options import TrainingOptions

_LONGEST_HORIZON = 512
_IDLE_OPTIONS = ("single_filter", "shifts", "compression", "multiple_sources")


def train_forecast(
    graph: GraphSource,
    *,
    signals: TableSource,
    horizon: int,
    window: int | None = None,
    measurement: str | None = None,
    drivers: Sequence[str] | str = (),
    options: TrainingOptions | None = None,
    graph_options: GraphOptions | None = None,
    table_options: TableOptions | None = None,
) -> TrainedForecast:
    """Learn to forecast every node, from 1 to `horizon` steps after a window of `signals`.

    `window` is how many steps the model sees: by default it chooses. `measurement` names the one
    to forecast, where a table has several. `drivers` are measurements or columns, such as rain,
    whose coming values a request may give.
    """
    options, table_options = options_or_defaults(options), table_options or TableOptions()
    _check(horizon, window, measurement, options)
    report_idle(changed(options), dict.fromkeys(_IDLE_OPTIONS, "on a forecast"))
    named = read_graph(graph, graph_options, beside=(signals,))
    drivers = [drivers] if isinstance(drivers, str) else list(dict.fromkeys(map(str, drivers)))
    signals, members = merged_for_training(signals, named.nodes, table_options, equal_say=False)
    with training_on(named, options) as structure:
        table = read_table(signals, structure.graph, table_options, other_columns=drivers)
        table.require(structure.graph.nodes)
        require_memory(structure.graph, len(table.values), options, len(table.measurements))
        table, levels = centred_table(table)
        history = history_of(table, int(horizon), measurement, drivers)
        del table  # as large as the history
        length = None if window is None else int(window)
        model = _train(structure, history, length, options, table_options.period)
    model = model.with_members(members)
    if levels is None:
        return model
    levels = np.pad(levels, [(0, 0), (0, len(history.shared_drivers))])
    return model.with_levels(levels, levels[:, history.measurement])


def _check(horizon: int, window: int | None, measurement: object, options: TrainingOptions) -> None:
    if not isinstance(horizon, int | np.integer) or not 1 <= horizon <= _LONGEST_HORIZON:
        raise InputError(
            f"`horizon` must be a whole number of steps from 1 to {_LONGEST_HORIZON}, not {horizon}"
        )
    if not isinstance(window, int | np.integer | None):
        raise InputError(f"`window` must be a whole number of steps, not {window}")
    check_measurement(measurement)
    if options.split == "random":
        raise InputError('a forecast is tested on the last rows, and cannot use `split="random"`')


def _train(
    structure: Structure,
    history: ForecastHistory,
    window: int | None,
    options: TrainingOptions,
    period: Period | None,
) -> TrainedForecast:
    if window is not None:
        check_window(window, history)
    scaling = choose_scale(history)
    scaled = scaled_readings(history, scaling)[:, :, history.measurement]
    cycles = choose_cycles(scaled, torch.as_tensor(history.clock), history.timeline)
    del scaled
    router = RoutingFitter(structure.graph, history, scaling, window)
    routes = router.if_worthwhile()

    rows = history.training_rows
    earlier_routes = router.fitted(rows) if routes else None
    earlier = ForecastSetup(structure, history, scaling, cycles, rows, earlier_routes)
    length = window or choose_window(earlier)
    comparison = compare_candidates(earlier, length, options)
    del earlier

    setup = ForecastSetup(structure, history, scaling, cycles, len(history), routes)
    features = setup.features(length)
    bodies = _refitted(setup, features, comparison, options)
    if (
        routes
        and comparison.blend.name == SIMPLEST
        and not uses_routing(bodies[0], features.columns)
    ):
        setup.routes = None  # which would double the cost of each forecast
        features = setup.features(length)
        bodies = [smoothing(structure, features.columns, rows_to_learn(setup, features))]
    network = _network(setup, features, bodies, comparison)
    manifest = manifest_of(
        comparison.blend.name,
        network,
        structure,
        [history.readings.values],
        task="forecast",
        accepts_gaps=True,
        measurements=history.readings.measurements,
        measurement=history.readings.measurements[history.measurement],
        step_seconds=history.timeline.step_seconds,
        period=period,
        metrics=comparison.scores,
        leaderboard=comparison.leaderboard,
        forecast=_facts(setup, comparison),
        seed=options.seed,
    )
    backtest = comparison.backtest
    curves = {name: entry.curve for name, entry in comparison.entries.items()}
    held_out = backtest.as_held_out(network)
    return TrainedForecast(network, structure, manifest, held_out, curves, backtest)


def _refitted(
    setup: ForecastSetup,
    features: ForecastFeatures,
    comparison: Comparison,
    options: TrainingOptions,
) -> list[Part]:
    """Once the choices are made, the held-out rows are free to learn from."""
    rows, members = rows_to_learn(setup, features), comparison.blend.medians
    slowest_first = sorted(members, key=lambda name: name not in NETWORKS)
    titles = {name: f"{name}, all rows" for name in slowest_first}
    jobs = {titles[name]: partial(_again, comparison.entries[name].fit, rows) for name in titles}
    bodies = run_jobs(jobs, setup.structure, rows, options)
    return [bodies[titles[name]] for name in members]


def _network(
    setup: ForecastSetup, features: ForecastFeatures, bodies: list[Part], comparison: Comparison
) -> ForecastNetwork:
    network = ForecastNetwork(features, *bodies)
    network.shares = comparison.blend.shares()
    if features.drivers:
        network.widening[0] = comparison.widening
    network.floor[torch.as_tensor(setup.history.never_negative)] = 0
    return network.eval()


def _again(fit: Fit, rows: Rows, _: Progress) -> Part:
    assert fit.again is not None
    return fit.again(rows)


def _facts(setup: ForecastSetup, comparison: Comparison) -> Forecasting:
    history = setup.history
    return Forecasting(
        timeline=history.timeline,
        last_clock=history.clock[-1],
        drivers=tuple(history.readings.measurements[index] for index in history.drivers),
        shared_drivers=history.shared_drivers,
        scale="logarithmic" if setup.scaling.logarithmic else "linear",
        seasons=tuple(dict.fromkeys(season.cycle.period for season in setup.seasons)),
        weekends_apart=any(season.cycle.days != "all" for season in setup.seasons),
        routing_lags=setup.routes.routing.lags if setup.routes else 0,
        blend=comparison.blend.medians,
        mean_changes=tuple(np.nan_to_num(setup.mean_changes)),
        by_step=comparison.by_step,
        graph_gain=comparison.graph_gain,
    )
