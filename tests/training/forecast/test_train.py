"""Forecasts of generated series whose best forecast is known."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.support.series import autoregressive, backtest, best_baseline, daily, error, line
from tests.support.series_kinds import trial
from tests.support.shapes import shaped_dag
from upriver.app.inference.predictor import Predictor
from upriver.app.inference.torch_runtime import TorchRuntime
from upriver.models.data.readings import Readings
from upriver.models.data.timeline import Timeline
from upriver.models.errors import InputError
from upriver.training.forecast import train_forecast
from upriver.training.forecast.features.periods import choose_cycles
from upriver.training.options import TrainingOptions

GRAPH = line(5)


def first(readings, rows):
    times = None if readings.times is None else readings.times[:rows]
    return replace(readings, values=readings.values[:rows], times=times)


def trained(readings, graph=GRAPH, horizon=3, window=None, measurement=None, **options):
    options = TrainingOptions(**{"epochs": 4, "quiet": True} | options)
    return train_forecast(
        graph,
        signals=readings,
        horizon=horizon,
        window=window,
        measurement=measurement,
        options=options,
    )


def skill(model, readings, rows):
    answers, actual, last = backtest(model, readings, rows - 1)
    return error(answers["forecast"], actual) / error(last, actual)


@pytest.mark.parametrize("rows", [40, 200])
@pytest.mark.parametrize("memory", [0, 0.7, 1])
def test_it_is_no_worse_than_the_baselines_where_the_graph_says_nothing(memory, rows):
    values = 50 + autoregressive(np.random.default_rng(rows), rows + 300, 5, memory)
    model = trained(daily(GRAPH, values[:rows]))
    answers, actual, _ = backtest(model, daily(GRAPH, values), rows - 1)
    assert error(answers["forecast"], actual) < 1.03 * best_baseline(values, rows, 3)
    assert 0.8 < ((answers["lower"] <= actual) & (actual <= answers["upper"])).mean() < 0.97
    assert model.manifest.forecast.seasons == ()
    assert "nothing" in model.manifest.forecast.what_the_graph_added()


@pytest.mark.parametrize(
    ("kind", "rows", "most"),
    [
        ("trends", 40, 0.9),
        ("growth", 40, 1.0),
        ("counts", 40, 1.05),
        ("spikes", 40, 1.05),
        ("mixed", 40, 1.0),
        ("level-shifts", 100, 1.08),
        ("two-seasons", 40, 1.0),
        ("quick-river", 60, 0.95),
        ("slow-river", 100, 0.85),
    ],
)
def test_the_simplest_model_matches_the_best_simple_forecast_of_a_short_series(kind, rows, most):
    trials = [trial(kind, rows, seed, arch="smoothing") for seed in range(2)]
    assert np.mean([each.ratio for each in trials]) < most
    assert 0.82 < np.mean([each.coverage for each in trials]) < 0.96
    if kind != "two-seasons":  # where a neighbour does say where in the season it is
        routed = [bool(each.model.manifest.forecast.routing_lags) for each in trials]
        assert routed == ["river" in kind] * 2


def test_a_slight_lead_on_the_held_out_rows_of_a_walk_is_not_trusted():
    assert trial("walks", 250, seed=100).ratio < 1.03


def test_short_walks_that_move_together_get_no_season():
    random = np.random.default_rng(0)
    for _ in range(20):
        walks = (random.normal(size=(40, 1)) + 0.4 * random.normal(size=(40, 5))).cumsum(axis=0)
        timeline = Timeline.of(daily(GRAPH, walks).times)
        assert not choose_cycles(torch.tensor(walks).float(), torch.arange(40.0).double(), timeline)


@pytest.mark.parametrize("share_missing", [0, 0.4])
def test_two_years_of_slow_noise_get_no_season_unless_they_have_one(share_missing):
    random, clock = np.random.default_rng(0), torch.arange(700.0).double()
    timeline = Timeline.of(daily(GRAPH, np.zeros((700, 5))).times)
    year = 2 * np.sin(2 * np.pi * np.arange(700) / 365.25)[:, None]
    for _ in range(8):
        noise = autoregressive(random, 700, 2, 0.8)
        noise[random.random(noise.shape) < share_missing] = np.nan
        assert not choose_cycles(torch.tensor(noise).float(), clock, timeline)
        assert choose_cycles(torch.tensor(noise + year).float(), clock, timeline)


def test_a_delay_longer_than_the_usual_window_is_found_and_routed():
    values = np.random.default_rng(0).normal(size=(400, 5)).cumsum(axis=0)
    for node in range(1, 5):
        values[20:, node] = values[:-20, node - 1]
    readings = daily(GRAPH, values[100:])
    model = trained(first(readings, 200), arch="smoothing")
    answers, actual, _ = backtest(model, readings, 199)
    assert error(answers["forecast"][:, :, 1:], actual[:, :, 1:]) < 0.05


@pytest.mark.parametrize(("row", "reading"), [(0, 1e20), (100, 5_000), (180, -4_000), (199, 1e9)])
def test_one_wild_cell_changes_little(row, reading, caplog):
    values = 50 + autoregressive(np.random.default_rng(0), 300, 5, 0.7)
    spoiled = values[:200].copy()
    spoiled[row, 2] = reading
    models = (trained(daily(GRAPH, each), arch="smoothing") for each in (values[:200], spoiled))
    clean, other = (backtest(model, daily(GRAPH, values), 199)[0] for model in models)
    for name, answer in clean.items():
        assert error(other[name][:, :, 2], answer[:, :, 2]) < 0.1, name
    assert (
        f"{reading:.6g} at 'n2' in the row of '{np.datetime64('2020-01-01') + row}" in caplog.text
    )


def test_nodes_that_never_move_do_not_narrow_the_intervals_of_the_others():
    values = np.full((400, 5), 100.0)
    values[:, 0] += np.random.default_rng(0).normal(size=400)
    readings = daily(GRAPH, values)
    answers, actual, _ = backtest(trained(first(readings, 200), arch="smoothing"), readings, 199)
    inside = ((answers["lower"] <= actual) & (actual <= answers["upper"])).mean(axis=(0, 1))
    assert (inside > 0.85).all()


def test_it_measures_what_the_graph_adds():
    graph = line(12)
    values = np.random.default_rng(0).normal(size=(400, 12))
    for row in range(1, 400):
        values[row, 1:] = 0.3 * values[row, 1:] + 0.95 * values[row - 1, :-1]
    facts = trained(daily(graph, values), graph, horizon=1, epochs=8).manifest.forecast
    assert facts.graph_gain.all_steps > 0.4
    assert "less error" in facts.what_the_graph_added()


def tides(upstream_share):
    """Stations with a strong season, each of which takes in a share of the one before it."""
    values = autoregressive(np.random.default_rng(0), 800, 12, 0.9)
    values += 20 + 8 * np.sin(2 * np.pi * np.arange(800) / 24)[:, None]
    for node in range(1, 12, 2):
        values[2:, node] += upstream_share * values[:-2, node - 1]
    return daily(line(12), values)


def test_a_gain_at_the_first_steps_is_kept_and_told_however_long_the_horizon():
    readings = tides(1.0)
    blend, alone = (
        trained(first(readings, 600), line(12), horizon=24, window=16, epochs=1, arch=arch)
        for arch in ("auto", "smoothing")
    )
    errors = []
    for model in (blend, alone):
        answers, actual, _ = backtest(model, readings, 599)
        errors.append([error(answers["forecast"][:, step], actual[:, step]) for step in (0, -1)])
    first_step, last_step = np.divide(*errors)
    assert first_step < 0.95
    assert last_step < 1.03
    assert blend.manifest.forecast.graph_gain.first_step > 0.05
    assert not alone.manifest.forecast.routing_lags  # its rule for routing knows no season


@pytest.mark.parametrize("times", ["hours", "numbers", "none"])
def test_it_finds_a_season_whatever_the_times_are(times):
    random, steps = np.random.default_rng(0), np.arange(400)
    values = 4 * random.normal(size=(24, 5))[steps % 24] + random.normal(size=(400, 5))
    hours = np.datetime64("2024-01-01", "us") + steps * np.timedelta64(1, "h")
    moments = {"hours": hours, "numbers": 5.0 * steps, "none": None}[times]
    readings = Readings(np.float32(values)[:, :, None], GRAPH.nodes, times=moments)
    model = trained(first(readings, 300), arch="smoothing")
    assert model.manifest.forecast.seasons == (24,)
    answers, actual, _ = backtest(model, readings, 299)
    assert error(answers["forecast"], actual) < 0.9  # the noise alone gives 0.8


@pytest.mark.parametrize("rows", [1, 3, 6, 24])
def test_a_window_too_short_to_place_in_its_season_gets_intervals_that_hold(rows):
    season = 10 * np.sin(2 * np.pi * np.arange(300)[:, None] / 24 + np.arange(5) / 4)
    values = np.float32(season + np.random.default_rng(0).normal(size=(300, 5)))
    model = trained(daily(GRAPH, values[:200]), window=24, arch="smoothing")
    origins = np.arange(200, 296)
    windows = torch.tensor(values[origins[:, None] + np.arange(-23, 1), :, None])
    windows[:, :-rows] = torch.nan
    with torch.no_grad():
        answers = model.network(windows, torch.full((len(origins), 1), torch.nan))
    forecast, lower, upper = (each.numpy() for each in answers)
    actual = values[origins[:, None] + np.arange(1, 4)]
    assert ((lower <= actual) & (actual <= upper)).mean() > 0.8
    assert error(forecast, actual) < 1.1 * error(values[origins, None], actual)


def test_weekends_get_a_profile_of_their_own():
    random = np.random.default_rng(0)
    hours = np.datetime64("2024-01-03T05", "us") + np.arange(500) * np.timedelta64(1, "h")
    workday = np.is_busday(hours.astype("datetime64[D]")).astype(int)
    values = 4 * random.normal(size=(2, 24, 5))[workday, np.arange(500) % 24]
    values += random.normal(size=(500, 5))
    readings = Readings(np.float32(values)[:, :, None], GRAPH.nodes, times=hours)
    model = trained(first(readings, 300), arch="smoothing")
    assert model.manifest.forecast.weekends_apart
    answers, actual, _ = backtest(model, readings, 299)
    assert error(answers["forecast"], actual) < 1.1


def test_it_follows_growth_and_its_intervals_grow_with_the_level_and_the_step():
    changes = np.random.default_rng(0).normal(0.03, 0.02, (200, 5))
    readings = daily(GRAPH, 10 * np.exp(changes.cumsum(axis=0)))
    model = trained(first(readings, 120))
    assert model.manifest.forecast.scale == "logarithmic"
    assert skill(model, readings, 120) < 0.55
    answers, _, _ = backtest(model, readings, 119)
    widths = answers["upper"] - answers["lower"]
    assert (np.diff(widths, axis=1) > 0).all()
    assert (widths[-1] > 4 * widths[0]).all()


def test_counts_are_never_forecast_below_zero():
    counts = np.random.default_rng(0).poisson([0.1, 0.5, 2, 20, 0], (200, 5))
    answers, _, _ = backtest(trained(daily(GRAPH, counts[:150])), daily(GRAPH, counts), 149)
    assert answers["lower"].min() == 0
    assert answers["upper"][:, :, 4].max() < 0.1


def test_it_learns_through_gaps_dead_gauges_skipped_rows_and_uneven_steps():
    random = np.random.default_rng(0)
    whole = daily(GRAPH, 20 + autoregressive(random, 400, 5, 0.2))
    values = np.where(random.random((300, 5, 1)) < 0.15, np.nan, whole.values[:300])
    values[:, 0], values[150:, 1], values[:260, 2] = np.nan, np.nan, np.nan
    times = whole.times[:300] + random.integers(-3, 4, 300) * np.timedelta64(1, "h")
    kept = random.permutation(300)[:270]
    model = trained(Readings(np.float32(values[kept]), GRAPH.nodes, times=times[kept]))
    assert skill(model, whole, 300) < 0.85


def test_another_measurement_is_an_input():
    values = np.random.default_rng(0).normal(size=(300, 5, 2))
    values[2:, :, 0] = 0.1 * values[2:, :, 0] + values[:-2, :, 1]
    readings = Readings(np.float32(values), GRAPH.nodes, ("flow", "rain"))
    with pytest.raises(InputError, match="Name the one to forecast"):
        trained(readings)
    model = trained(first(readings, 250), horizon=2, measurement="flow", arch="linear")
    assert skill(model, readings, 250) < 0.2


@pytest.fixture(scope="module")
def rained_on():
    """A model of stores that rain fills and that drain by a quarter a day, and its readings."""
    random = np.random.default_rng(0)
    rain = random.gamma(1, 8, (900, 5)) * (random.random((900, 5)) < 0.3)
    flows = 1 + rain * random.lognormal(0, 0.1, rain.shape)
    for row in range(1, len(flows)):
        flows[row] += 0.75 * flows[row - 1]
    readings = Readings(np.float32(np.stack([flows, rain], axis=2)), GRAPH.nodes, ("flow", "rain"))
    options = TrainingOptions(arch="linear", quiet=True)
    history = first(readings, 600)
    model = train_forecast(GRAPH, signals=history, horizon=2, drivers="rain", options=options)
    return model, readings


@pytest.mark.parametrize("known", [False, True])
def test_intervals_hold_nine_in_ten_with_and_without_the_coming_drivers(rained_on, known):
    answers, actual, _ = backtest(*rained_on, 599, known_drivers=known)
    assert 0.85 < ((answers["lower"] <= actual) & (actual <= answers["upper"])).mean() < 0.97


def test_a_coming_storm_raises_a_low_flow_in_full(rained_on):
    assert rained_on[0].manifest.forecast.scale == "logarithmic"
    answers, actual, last = backtest(*rained_on, 599, known_drivers=True)
    storms = (actual > 20) & (last < 8)
    assert 0.85 < np.median(answers["forecast"][storms] / actual[storms]) < 1.15


def test_the_last_rows_are_learned_from():
    values = np.random.default_rng(0).normal(size=(100, 5))
    early, late = (
        trained(daily(GRAPH, values + shift * (np.arange(100) >= 90)[:, None]), arch="linear")
        for shift in (0, 1)
    )
    means = [backtest(x, daily(GRAPH, values), 50)[0]["forecast"].mean() for x in (early, late)]
    assert means[1] - means[0] > 0.05


def test_business_days_skip_their_weekends_in_training_in_requests_and_in_answers(tmp_path):
    days = np.busday_offset("2024-01-01", np.arange(63)).astype("datetime64[us]")
    values = np.random.default_rng(0).normal(size=(63, 5)) + 9 * (np.arange(63) % 5 == 0)[:, None]
    values[:, 4] = np.nan
    readings = Readings(np.float32(values)[:, :, None], GRAPH.nodes, times=days)
    trained(first(readings, 60), window=8, arch="smoothing").save(tmp_path / "days.upriver")
    model = Predictor.load(tmp_path / "days.upriver")
    assert model.manifest.forecast.seasons == (5,)
    from_table = model.forecast(first(readings, 60))
    from_window = model.forecast(window=values[52:60], times=days[52:60])
    np.testing.assert_array_equal([from_table.times[0], from_window.times[0]], [days[60:]] * 2)
    np.testing.assert_allclose(from_table.forecast, from_window.forecast, atol=1e-4)
    assert error(from_table.forecast[0], values[60:]) < 1.2
    for (notice,) in (from_table.notices, from_window.notices):
        assert "Neither training nor these rows had a reading of 'n4'" in notice


def test_the_sparse_form_exports_and_rebuilds(tmp_path):
    graph = shaped_dag("components", 2_100)
    readings = daily(graph, np.random.default_rng(0).gamma(2, size=(24, 2_100)))
    model = trained(readings, graph, horizon=2, window=4, arch="dcn", epochs=1, width=4)
    assert not model.structure.dense
    model.save(tmp_path / "large.upriver")
    on_onnx = Predictor.load(tmp_path / "large.upriver")
    on_torch = Predictor(on_onnx.bundle, TorchRuntime(on_onnx.bundle))
    answers = [each.forecast(readings).forecast for each in (on_onnx, on_torch)]
    np.testing.assert_allclose(*answers, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"horizon": 0}, "`horizon` must be a whole number"),
        ({"horizon": 13}, "needs at least 42 rows with readings, and there are 40"),
        ({"horizon": 2, "window": 33}, "`window` must be from 2 to 32"),
        ({"horizon": 2, "drivers": "rain"}, "neither a measurement nor a column"),
        ({"horizon": 2, "options": TrainingOptions(split="random")}, "tested on the last rows"),
    ],
)
def test_what_cannot_be_learned_is_refused_with_its_cause(arguments, cause):
    readings = daily(GRAPH, np.random.default_rng(0).normal(size=(40, 5)))
    with pytest.raises(InputError, match=cause):
        train_forecast(GRAPH, signals=readings, **arguments)
