"""What a diffusion model must get right under default settings, with a window and without."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from sklearn.linear_model import RidgeCV

from tests.support.bundles import chain
from upriver.app.inference.predictor import Predictor
from upriver.models.data.readings import Readings
from upriver.models.data.windows import Windows
from upriver.models.graph.graph import Graph
from upriver.models.metrics import coverage, rmse
from upriver.training.core.trained import answers_of
from upriver.training.core.wild_cells import wild_cells
from upriver.training.diffusion import train_diffusion
from upriver.training.diffusion.candidates.windowed import lags
from upriver.training.options import TrainingOptions

GRAPH = chain("abcdef")
QUICK = TrainingOptions(budget=0.05, quiet=True, split="time")
with_and_without_a_window = pytest.mark.parametrize("window", [None, 2])


def flows(rows, seed=0, spread=0.8):
    """Gauges that share their weather, and err in proportion to the flow."""
    random = np.random.default_rng(seed)
    weather = random.normal(0, spread, (rows, 1)) + random.normal(0, 0.1, (rows, 6)).cumsum(axis=1)
    return np.float32(30 * np.exp(weather + random.normal(0, 0.03, (rows, 6))))


def trained(table, window=None, **options):
    settings = replace(QUICK, **options)
    return train_diffusion(GRAPH, signals=table, targets=["f"], window=window, options=settings)


def answers(model, table):
    """The prediction and its two bounds."""
    if window := model.manifest.window:
        table = Windows(Readings(table[:, :, None], model.manifest.nodes), window)[:]
    return answers_of(model.network, torch.tensor(table)).values()


def error(model, table):
    prediction, _, _ = answers(model, table)
    return rmse(prediction[:, -1:], table[:, -1:])


@pytest.fixture(scope="module", params=[None, 2])
def model(request):
    return trained(flows(1_200), request.param, arch="log-linear", gaps=True)


def test_intervals_cover_floods_and_droughts_alike(model):
    table = flows(6_000, seed=1)
    _, lower, upper = answers(model, table)
    order = table[:, 0].argsort()
    overall, dry, wet = (
        coverage(lower[rows, -1], upper[rows, -1], table[rows, -1])
        for rows in (order, order[:300], order[-300:])
    )
    assert 0.87 < overall < 0.93
    assert 0.84 < dry < 0.96
    assert wet > 0.85


def test_a_strange_input_widens_the_interval(model):
    table = flows(2, seed=1)
    strange = table * np.float32([1_000, 1, 1, 1, 1, 1])
    widths = [(up - low)[-1, -1] for _, low, up in (answers(model, t) for t in (table, strange))]
    assert widths[1] > 30 * widths[0]


def test_a_broken_gauge_is_filled_as_well_as_ridge_would(model):
    known, table = flows(1_200), flows(2_000, seed=1)
    broken = table.copy()
    broken[:, 2] = np.nan
    others = [0, 1, 3, 4]
    ridge = RidgeCV().fit(known[:, others], known[:, 2]).predict(table[:, others])
    filled, _, _ = answers(model, broken)
    assert rmse(filled[:, 2:3], table[:, 2:3]) < 1.01 * rmse(ridge[:, None], table[:, 2:3])


@with_and_without_a_window
def test_only_what_has_been_negative_is_predicted_negative(window):
    table = flows(100)
    table[:, -1] = (table[:, 0] - 25).clip(0)
    dry = flows(20, seed=1) / 50
    prediction, lower, _ = answers(trained(table, window, arch="linear"), dry)
    assert prediction.min() == lower.min() == 0
    table[:, -1] = table[:, 0] - 25
    prediction, _, _ = answers(trained(table, window, arch="linear"), dry)
    assert prediction[:, -1].max() < -20


def test_a_large_level_is_no_floor():
    """It rounds to just below all the readings, which then look as if they were never negative."""
    table = 1e10 + np.random.default_rng(0).uniform(0.1, 8, (100, 6))
    table[:, -1] = table[:, 0]
    model = trained(table, arch="linear")
    lower_down = table - 20
    prediction, _, _ = answers(model, np.float32(lower_down - model.manifest.levels))
    in_full = np.float64(prediction) + model.manifest.output_levels
    np.testing.assert_allclose(in_full[:, -1], lower_down[:, -1], rtol=0, atol=0.1)


@with_and_without_a_window
def test_one_wild_cell_costs_little_wherever_it_is(window, caplog):
    table, unseen = flows(120, spread=0.2), flows(500, seed=1, spread=0.2)
    clean = error(trained(table, window, arch="linear"), unseen)
    for row, node, factor in [
        (5, 4, -300),
        (50, 5, 100),
        (95, 4, 10),
        (100, 5, -300),
        (119, 5, 10),
    ]:
        spoiled = table.copy()
        spoiled[row, node] *= factor
        model = trained(spoiled, window, arch="linear")
        assert error(model, unseen) < 1.1 * clean
        assert model.manifest.accepts_gaps == bool(window)
        assert f"{spoiled[row, node]:.6g} at '{GRAPH.nodes[node]}' in row {row + 1}" in caplog.text


@with_and_without_a_window
@pytest.mark.parametrize(("dated", "row"), [(True, "the row of '2024-02-20'"), (False, "row 52")])
def test_a_wild_cell_is_named_by_its_row_in_the_file(window, dated, row, tmp_path, caplog):
    table = flows(120, spread=0.2)
    table[3:9, 5], table[50, 1] = np.nan, 9_000
    frame = pl.DataFrame(table, schema=list(GRAPH.nodes)).fill_nan(None)
    if dated:
        frame = frame.with_columns(date=np.datetime64("2024-01-01") + np.arange(120))
    frame.write_csv(tmp_path / "flows.csv")
    trained(tmp_path / "flows.csv", window, arch="linear")
    assert f"9000 at 'b' in {row}." in caplog.text


def test_a_flood_and_a_spiky_column_are_not_wild():
    table = flows(300, spread=0.2)
    table[100] *= 20
    rain = np.where(np.arange(300) % 40 == 0, 50 + np.arange(300), 0)
    assert not wild_cells(np.c_[table, rain]).any()


def test_a_tributarys_flood_is_not_wild_beside_a_larger_one():
    random = np.random.default_rng(0)
    rain = random.lognormal(0, 0.5, (400, 1))
    rain[150] *= 15
    springs = rain * random.lognormal(0, 0.2, (400, 3)) * [10, 20, 5]
    springs[250, 2] += 300
    gauges = springs @ [[1, 1, 1], [1, 1, 1], [0, 1, 1]] * random.lognormal(0, 0.05, (400, 3))
    assert not wild_cells(np.c_[springs, gauges]).any()


@pytest.mark.parametrize("seed", range(3))
def test_sparse_causes_and_their_effects_are_not_wild(seed):
    random = np.random.default_rng(seed)
    spread = np.linalg.inv(np.eye(20) - 0.6 * np.triu(random.random((20, 20)) < 0.12, 1))
    sources = random.choice(20, 200, p=random.dirichlet(np.ones(20)))
    causes = np.eye(20)[sources] * random.lognormal(0, 1, (200, 1))
    table = np.c_[causes, causes @ spread + random.normal(0, 0.01, causes.shape)]
    assert not wild_cells(table).any()
    table[7, 30] = 1_000
    assert np.argwhere(wild_cells(table)).tolist() == [[7, 30]]


def test_a_reading_like_a_code_is_kept_where_training_had_such_readings(tmp_path):
    table = (flows(100) - flows(100, seed=1)) * 200
    trained(table, None, arch="linear").save(tmp_path / "model")
    first = GRAPH.nodes[0]
    rows = dict.fromkeys(GRAPH.nodes, (5, 5)) | {first: (-999, 5)}
    answer = Predictor.load(tmp_path / "model").diffusion(pl.DataFrame(rows))
    assert (answer.signal[0, 0], answer.notices) == (-999, [])


@pytest.mark.parametrize(("arch", "window"), [("linear", None), ("linear", 2), ("dcn", None)])
def test_the_shipped_model_learns_from_the_newest_rows(arch, window):
    """Only the last tenth reaches the higher flows, where the relation is steeper."""
    table = flows(300, spread=0.2)
    table[270:] *= 2
    table[:, -1] = table[:, 4] + 2 * (table[:, 4] - 45).clip(0)
    model = trained(table, window, arch=arch, budget=1)
    assert error(model, table[270:]) < 0.7 * model.manifest.metrics.model


def test_predicting_nothing_does_not_win_on_rare_outbreaks():
    random = np.random.default_rng(0)
    inputs, cases = random.lognormal(0, 1, (2, 400, 6)) ** [[[1]], [[1.5]]]
    model = train_diffusion(GRAPH, inputs=inputs, outputs=cases, options=QUICK)
    prediction, _, _ = answers(model, np.float32(inputs))
    assert prediction.mean() > 0.5 * cases.mean()
    assert "better than the mean" in model.manifest.metrics.verdict()


@pytest.mark.parametrize("arch", ["log-linear", "kernel"])
def test_counts_that_are_mostly_zero_keep_their_total(arch):
    random = np.random.default_rng(0)
    inputs = np.float32(random.poisson(1, (600, 6)))
    cases = np.float32(random.poisson(30, (600, 6)) * (random.random((600, 6)) < 0.2))
    model = train_diffusion(GRAPH, inputs=inputs, outputs=cases, options=replace(QUICK, arch=arch))
    prediction, _, _ = answers(model, inputs)
    assert prediction.mean() == pytest.approx(0.2 * 30, rel=0.15)


def test_a_long_window_of_noise_is_not_taken_for_signal(monkeypatch):
    monkeypatch.setattr(lags, "_MOST_FEATURES", 100)
    graph = Graph.from_edges([], nodes=[f"n{node}" for node in range(40)])
    noise = np.random.default_rng(0).normal(size=(900, 40)).astype(np.float32)
    options = replace(QUICK, arch="linear")
    model = train_diffusion(
        graph, signals=noise[:400], targets=["n39"], window=100, options=options
    )
    assert error(model, noise[400:]) < 1.05 * noise[400:, -1].std()


def test_a_kernel_keeps_no_training_row():
    table = flows(100)
    for name, values in trained(table, arch="kernel").network.state_dict().items():
        assert len(table) not in values.shape, name
        assert np.isin(values.numpy(), table).sum() == 0, name


@pytest.mark.parametrize(("rows", "spanned"), [(12, True), (60, False)])
def test_weights_that_span_a_few_rows_are_declared(rows, spanned, caplog):
    table = np.random.default_rng(0).normal(size=(rows, 30))
    graph, options = chain([f"n{node}" for node in range(30)]), replace(QUICK, arch="linear")
    model = train_diffusion(graph, inputs=table, outputs=table, options=options)
    assert model.manifest.spans_rows == ("can give away a training row" in caplog.text) == spanned
