"""From a graph and a history to a trained forecast model."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from upriver.models.errors import InputError
from upriver.models.idle_options import changed, report_idle
from upriver.models.io.graphs import GraphSource, read_graph
from upriver.models.io.options import GraphOptions, Period, TableOptions
from upriver.models.io.tables import TableSource, read_table
from upriver.models.io.tables.merged import merged_for_training
from upriver.models.nn.forecast.network import ForecastNetwork
from upriver.models.nn.part import Part
from upriver.models.nn.structure import Structure
from upriver.training.core.arguments import check_measurement, options_or_defaults
from upriver.training.core.centring import centred_table
from upriver.training.core.environment import training_on
from upriver.training.core.jobs import run_jobs
from upriver.training.core.progress import Progress
from upriver.training.core.rows import Rows
from upriver.training.core.selection import Fit
from upriver.training.core.trained import describe
from upriver.training.forecast.candidates.architectures import NETWORKS
from upriver.training.forecast.comparison import Contest
from upriver.training.forecast.features.origins import damaged_origins, training_origins
from upriver.training.forecast.features.periods import choose_cycles
from upriver.training.forecast.features.routing import RoutingFitter
from upriver.training.forecast.features.scaling import choose_scaling
from upriver.training.forecast.features.setup import ForecastSetup, scaled_readings
from upriver.training.forecast.features.window import choose_window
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
    scaling = choose_scaling(history)
    scaled = scaled_readings(history, scaling)[:, :, history.measurement]
    cycles = choose_cycles(scaled, torch.as_tensor(history.clock), history.timeline)
    del scaled
    setup_on = partial(ForecastSetup, structure, history, scaling, cycles)
    router = RoutingFitter(structure.graph, history, scaling, window)
    routes = router.if_worthwhile()
    setup = setup_on(
        history.training_rows, router.fitted(history.training_rows) if routes else None
    )
    length = choose_window(setup, window)
    contest = Contest(setup, length, options)
    del setup
    whole = setup_on(len(history), routes)
    network = _finished(whole, length, contest, options)
    manifest = describe(
        contest.name,
        network,
        structure,
        [history.readings.values],
        task="forecast",
        accepts_gaps=True,
        measurements=history.readings.measurements,
        measurement=history.readings.measurements[history.measurement],
        step_seconds=history.step_seconds,
        period=period,
        metrics=contest.scores,
        leaderboard=contest.leaderboard,
        forecast=contest.facts(whole),
        seed=options.seed,
    )
    held_out = contest.held_out(network)
    return TrainedForecast(network, structure, manifest, held_out, contest.curves, contest.backtest)


def _finished(
    setup: ForecastSetup, length: int, contest: Contest, options: TrainingOptions
) -> ForecastNetwork:
    """Once the choices are made, the held-out rows are free to learn from."""
    features = setup.features(length)
    origins = training_origins(setup, features)
    rows = origins.rows + damaged_origins(setup, features, origins).rows
    del origins
    blended = contest.blend.medians
    slowest_first = sorted(blended, key=lambda name: name not in NETWORKS)
    jobs = {name: partial(_again, contest.fits[name], rows) for name in slowest_first}
    bodies = run_jobs(jobs, setup.structure, rows, options)
    network = ForecastNetwork(features, *(bodies[name] for name in blended))
    network.shares = contest.blend.shares()
    if features.drivers:
        network.widening[0] = contest.widening
    network.floor[torch.as_tensor(~(setup.history.series < 0).any(axis=0))] = 0
    return network.eval()


def _again(fit: Fit, rows: Rows, _: Progress) -> Part:
    assert fit.again is not None
    return fit.again(rows)
