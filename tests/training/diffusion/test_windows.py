import tracemalloc
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch

from upriver.models.bundle.onnx_runtime import OnnxRuntime
from upriver.models.bundle.read import read_bundle
from upriver.models.bundle.verify import verify_bundle
from upriver.models.data.readings import Readings
from upriver.models.data.windows import Windows
from upriver.models.errors import InputError
from upriver.models.graph.graph import Graph
from upriver.models.io.graphs import read_graph
from upriver.models.nn.rebuild import rebuild
from upriver.training.core.trained import answers_of
from upriver.training.diffusion import train_diffusion
from upriver.training.options import TrainingOptions

GRAPH = read_graph(pl.DataFrame({"source": ["a", "b", "c"], "target": ["c", "c", "d"]}))
A, B, C, D = map(GRAPH.position, "abcd")
QUICK = TrainingOptions(budget=0.5, quiet=True)
NOISE = 0.1


def river(rows, seed=0, distractions=1):
    """Daily flows, where c takes a's after two days and b's rain at once. The rest is noise."""
    random = np.random.default_rng(seed)
    values = random.normal(10, 1, (rows + 2, len(GRAPH), 2 + distractions)).astype(np.float32)
    values[2:, C, 0] = values[:-2, A, 0] + values[2:, B, 1] + random.normal(0, NOISE, rows)
    names = ("flow", "rain", *(f"other{number}" for number in range(distractions)))
    return Readings(values[2:], GRAPH.nodes, names, np.datetime64("2020-01-01") + np.arange(rows))


def only_flow(readings):
    return replace(readings, values=readings.values[:, :, :1], measurements=("flow",))


def trained(readings, window=3, measurement="flow", **options):
    return train_diffusion(
        GRAPH,
        signals=readings,
        targets=["c"],
        window=window,
        measurement=measurement,
        options=replace(QUICK, **options),
    )


def errors_and_margins(model, windows, truth):
    answers = answers_of(model.network, torch.as_tensor(windows))
    return answers["prediction"][:, C] - truth, (answers["upper"] - answers["prediction"])[:, C]


def rmse(model, readings):
    windows = Windows(readings, model.manifest.window)[2:]
    return np.sqrt(np.mean(errors_and_margins(model, windows, readings.values[2:, C, 0])[0] ** 2))


@pytest.fixture(scope="module")
def model():
    return trained(river(500))


def test_it_finds_the_delay_and_the_measurement_that_matters(model):
    assert rmse(model, river(400, seed=1)) < 1.3 * NOISE
    manifest = model.manifest
    assert (manifest.window, manifest.measurement, manifest.step_seconds) == (3, "flow", 86_400)
    assert manifest.measurements == ("flow", "rain", "other0")
    assert manifest.accepts_gaps
    assert manifest.ignored == ("c",)


def test_many_weak_measurements_do_not_drown_the_useful_one():
    """There are six times as many readings in a window as there are training rows."""
    model = trained(river(100, distractions=45), arch="linear")
    assert rmse(model, river(300, seed=1, distractions=45)) < 4 * NOISE


def test_a_target_is_ignored_in_every_measurement_and_step(model):
    windows = Windows(river(20, seed=1), 3)[:]
    spoiled = windows.copy()
    spoiled[:, :, C] = 1e6
    honest, other = (answers_of(model.network, torch.tensor(each)) for each in (windows, spoiled))
    np.testing.assert_equal(honest, other)
    np.testing.assert_array_equal(honest["prediction"][:, A], windows[:, -1, A, 0])


@pytest.mark.parametrize("kept", [3, 2, 1, 0])
def test_intervals_cover_however_many_steps_are_missing(model, kept):
    readings = river(1000, seed=2)
    windows = Windows(readings, 3)[2:]
    windows[:, : 3 - kept] = np.nan
    errors, margins = errors_and_margins(model, windows, readings.values[2:, C, 0])
    assert 0.82 < (abs(errors) <= margins).mean() < 0.97
    assert (margins.min() > 5 * NOISE) == (kept < 3)


def test_the_margin_grows_when_a_measurement_that_matters_is_missing(model):
    windows = np.repeat(Windows(river(3, seed=2), 3)[2:], 3, axis=0)
    windows[1, :, :, 1] = windows[2, :, :, 2] = np.nan
    whole, without_rain, without_other = errors_and_margins(model, windows, 0)[1]
    assert without_rain - whole > 3 * (without_other - whole) > 0


def test_skipped_and_shuffled_rows_keep_their_place_in_time():
    whole, random = river(400), np.random.default_rng(0)
    rows = random.permutation(400)[:380]
    model = trained(
        replace(whole, values=whole.values[rows], times=whole.times[rows]), arch="linear"
    )
    assert rmse(model, river(400, seed=1)) < 1.5 * NOISE


def test_the_held_out_rows_take_no_part_in_the_choice():
    readings = river(100)
    spoiled = replace(readings, values=np.r_[readings.values[:90], 2 * readings.values[90:]])
    assert trained(readings).manifest.leaderboard == trained(spoiled).manifest.leaderboard


@pytest.mark.parametrize("seed", range(3))
def test_a_useless_window_does_a_short_series_little_harm(seed):
    def instant(rows, seed):
        readings = only_flow(river(rows, seed))
        flows = readings.values[:, :, 0]
        flows[:, C] = (
            flows[:, A] + flows[:, B] + np.random.default_rng(seed + 9).normal(0, 0.5, rows)
        )
        return readings

    windowed = trained(instant(40, seed), window=10)
    snapshot = trained(instant(40, seed), window=None, measurement=None)
    unseen = instant(500, seed=99)
    answers = answers_of(snapshot.network, torch.tensor(unseen.values[:, :, 0]))["prediction"]
    assert rmse(windowed, unseen) < 1.2 * np.sqrt(
        np.mean((answers - unseen.values[:, :, 0])[:, C] ** 2)
    )


def test_a_bundle_of_every_architecture_answers_as_its_network_did(summed, tmp_path):
    names = ["dcn", "aagcn", "log-linear", "snapshot-linear"]
    model = summed([trained(river(120), arch=arch, epochs=2) for arch in names])
    model.save(tmp_path / "model.upriver")
    verify_bundle(tmp_path / "model.upriver")
    bundle = read_bundle(tmp_path / "model.upriver")
    windows = Windows(river(7, seed=1), 3)[:]
    windows[4, -1, A] = windows[5, :, :, 1] = windows[6] = np.nan
    expected = answers_of(model.network, torch.tensor(windows))
    exported = OnnxRuntime(bundle.onnx).run({"window": windows}, list(expected))
    rebuilt = answers_of(rebuild(bundle), torch.tensor(windows))
    for (name, values), served in zip(expected.items(), exported, strict=True):
        assert np.isfinite(values).all()
        np.testing.assert_allclose(served, values, rtol=1e-4)
        np.testing.assert_allclose(rebuilt[name], values, rtol=1e-5)


@pytest.mark.parametrize("arch", ["dcn", "aagcn"])
def test_a_graph_network_learns_what_no_regression_can(arch):
    """What arrives at d is how far c's flow was from its usual level, the day before."""
    flows = np.random.default_rng(0).normal(size=(601, len(GRAPH))).astype(np.float32)
    outputs = flows[1:].copy()
    outputs[:, D] = abs(flows[:-1, C])
    scores = {
        name: train_diffusion(
            GRAPH,
            inputs=flows[1:],
            outputs=outputs,
            window=2,
            options=replace(QUICK, arch=name, epochs=20),
        ).manifest.metrics.model
        for name in (arch, "linear")
    }
    assert scores[arch] < 0.7 * scores["linear"]


def test_a_measurement_alone_means_a_window_of_one():
    model = trained(river(200), window=None, arch="linear")
    assert model.manifest.window == 1
    assert rmse(model, river(400, seed=1)) == pytest.approx(1, abs=0.15)  # a's flow stays unknown


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_unit_of_the_readings_makes_no_difference(unit):
    scaled, unseen = (
        replace(each, values=unit * each.values) for each in (river(200), river(200, 1))
    )
    assert rmse(trained(scaled, arch="linear"), unseen) < 1.5 * NOISE * unit


def test_ten_times_the_window_takes_no_more_memory():
    """Windows are cut by NumPy, which tracemalloc sees. The longer ones would fill 25 MB."""

    def peak(window):
        tracemalloc.start()
        trained(readings, window, arch="snapshot-upstream")
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    readings = river(1_000, distractions=6)
    trained(river(50), arch="snapshot-upstream")  # the imports are not counted
    assert peak(200)[0] - peak(20)[0] < 2**20  # one batch


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"window": 0}, "1 or more, not 0"),
        ({"window": 2.5}, "whole number"),
        ({"window": 40}, "is 40 steps, and the training rows.*span only 35"),
        ({"split": "random"}, "needs rows in time order"),
        ({"measurement": None}, "several measurements: .*flow.*rain.*other0.*`measurement`"),
        ({"measurement": None, "window": None}, "several measurements"),
        ({"measurement": "flwo"}, "unknown measurement.*flow"),
    ],
)
def test_what_cannot_have_a_window_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        trained(river(50), **settings)


def test_rows_that_share_their_times_are_no_series():
    table = pl.DataFrame(river(40).values[:, :, 0], schema=list(GRAPH.nodes))
    with pytest.raises(InputError, match=r"two rows have the time 0.* and different"):
        trained(table.with_columns(time=np.arange(40) // 4), measurement=None)


def test_a_measurement_that_only_the_targets_have_is_learned_from_the_others():
    readings, unseen = river(200), river(200, seed=1)
    for each in (readings, unseen):
        each.values[:, C, 0] = 2 * each.values[:, B, 1]
        each.values[:, [A, B, D], 0] = np.nan
    model = trained(readings)
    assert rmse(model, unseen) < NOISE
    assert np.isfinite(answers_of(model.network, Windows(unseen, 3))["upper"]).all()


def test_constant_late_and_wild_side_measurements_do_no_harm():
    readings, unseen = river(200, distractions=3), river(200, seed=1, distractions=3)
    readings.values[:, :, 2] = 7
    readings.values[:170, :, 3] = np.nan
    unseen.values[::5, A, 2:] = 1e9
    assert rmse(trained(readings), unseen) < 2 * NOISE


def test_arguments_of_other_types_are_taken_or_refused_plainly():
    graph, table = Graph.from_edges([("0", "1")]), {"0": np.arange(20.0), "1": np.arange(20.0)}
    model = train_diffusion(graph, signals=table, targets=0, options=replace(QUICK, arch="linear"))
    assert model.manifest.targets == ("0",)
    for wrong in ({"measurement": 0}, {"options": {"seed": 1}}):
        with pytest.raises(InputError, match=f"`{next(iter(wrong))}` must be"):
            train_diffusion(graph, signals=table, targets=0, **wrong)
