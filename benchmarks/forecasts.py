"""Forecasts of four real series with default options, beside Chronos-2 and LightGBM.

    python -m benchmarks.forecasts DATA/series [--seeds 3] [--origins 24] [--only danube]

Each model learns from the rows before the test period, and forecasts from the last of those on.
The score is the mean absolute error, each node's over its mean one-step change in the training
rows, divided by the same for persistence. The peers run in an environment of their own, which the
first run installs, and Chronos-2 is downloaded from Hugging Face. `--origins 0` leaves them out.
"""

import argparse
import subprocess
import tempfile
import time
import timeit
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

import upriver
from benchmarks.report import Figure, report
from tests.support.environments import python_of
from upriver.app.inference.predictor import Predictor
from upriver.models.arrays import Floats, Indices
from upriver.models.nn.forecast.network import ForecastNetwork
from upriver.models.nn.structure import Structure
from upriver.training.forecast.features.origins import held_out_origins, training_origins
from upriver.training.forecast.features.periods import choose_cycles
from upriver.training.forecast.features.routing import RoutingFitter
from upriver.training.forecast.features.scaling import choose_scale
from upriver.training.forecast.features.setup import ForecastSetup, scaled_readings
from upriver.training.forecast.history import history_of

# The training rows, the horizon and the target.
SERIES = {
    "danube": (7_305, 3, 0.73),
    "flu-regions": (549, 4, 0.67),
    "flu-states": (251, 4, 0.78),
    "traffic": (1_612, 12, 0.75),
}
# Chronos-2 takes seconds for each, and longer with more nodes.
ORIGINS = {"danube": 60, "flu-regions": 60, "flu-states": 20, "traffic": 8}
CASES_FOR_TREES = 60_000


@dataclass
class Series:
    folder: Path
    rows: int
    horizon: int

    def __post_init__(self) -> None:
        nodes = self.folder / "nodes.txt"  # only the undirected graphs have one
        options = upriver.GraphOptions(undirected=True, nodes=nodes) if nodes.exists() else None
        self.graph = upriver.read_graph(self.folder / "graph.csv", options)
        self.table = upriver.read_table(self.folder / "readings.csv", self.graph)
        self.readings = self.table.readings()
        self.values = self.readings.values[:, :, 0]
        self.origins = np.arange(self.rows - 1, len(self.values) - self.horizon)

    def actual(self, origins: Indices) -> Floats:
        return self.values[origins[:, None] + np.arange(1, self.horizon + 1)]

    def score(self, forecast: Floats, origins: Indices) -> float:
        unit = np.abs(np.diff(self.values[: self.rows], axis=0)).mean(axis=0)
        ours, persistence = (
            (np.abs(each - self.actual(origins)) / unit).mean()
            for each in (forecast, self.values[origins, None])
        )
        return float(ours / persistence)


def trained(series: Series, seed: int, bundle: Path) -> float:
    """The CPU seconds of training and export."""
    history = series.table.take(np.arange(series.rows))
    options = upriver.TrainingOptions(seed=seed, quiet=True)
    started = time.process_time()
    model = upriver.train_forecast(
        series.graph, signals=history, horizon=series.horizon, options=options
    )
    model.save(bundle)
    return time.process_time() - started


def figures(
    series: Series, target: float, seeds: int, origins: int, scratch: Path
) -> Iterator[Figure]:
    name, bundle, every = series.folder.name, scratch / "model.upriver", series.origins
    scores, seconds, inside, forecasts, gains = [], [], [], [], []
    for seed in range(seeds):
        seconds.append(trained(series, seed, bundle))
        model = upriver.load(bundle)
        answer = model.forecast(series.table, start=series.readings.times[every[0]], interval=True)
        forecast, lower, upper = (
            x[: len(every)] for x in (answer.forecast, answer.lower, answer.upper)
        )
        forecasts.append(forecast)
        scores.append(series.score(forecast, every))
        inside.append((lower <= series.actual(every)) & (series.actual(every) <= upper))
        gains.append(model.manifest.forecast.graph_gain.all_steps)
    each = " ".join(f"{score:.3f}" for score in scores)
    yield Figure(f"{name}: error over persistence's", np.mean(scores), "≤", target, each)
    yield Figure(f"{name}: coverage", np.mean(inside), "≥", 0.86)
    yield Figure(f"{name}: coverage", np.mean(inside), "≤", 0.94)
    if name == "danube":
        wetness = (series.values / series.values[: series.rows].mean(axis=0)).mean(axis=1)
        wet = wetness >= np.quantile(wetness[every], 0.95)
        from_wet, of_wet = wet[every], wet[every[:, None] + np.arange(1, series.horizon + 1)]
        held = np.mean(inside, axis=0)
        detail = f"{held[of_wet].mean():.3f} of the forecasts for those days"
        what = f"{name}: coverage, from the wettest twentieth of days"
        yield Figure(what, held[from_wet].mean(), "≥", 0.85, detail)
    yield Figure(f"{name}: error that the graph took off, in training", np.mean(gains))
    yield Figure(f"{name}: training and export, CPU seconds", max(seconds), "≤", 60)
    if origins:
        yield from beside_peers(series, model, np.array(forecasts), origins, scratch)


def beside_peers(
    series: Series, model: Predictor, forecasts: Floats, count: int, scratch: Path
) -> Iterator[Figure]:
    """LightGBM is given our own features and weights, and forecasts from every origin."""
    name, manifest = series.folder.name, model.manifest
    history = history_of(series.table, series.horizon, None, ())
    scaling = choose_scale(
        replace(history, readings=series.table.take(np.arange(series.rows)).readings())
    )
    structure = Structure(series.graph.without_self_loops())
    known = scaled_readings(history, scaling)[: series.rows, :, 0]
    cycles = choose_cycles(known, torch.tensor(history.clock[: series.rows]), history.timeline)
    routes = None
    if lags := manifest.forecast.routing_lags:
        routes = RoutingFitter(structure.graph, history, scaling, lags).fitted(series.rows)
    setup = ForecastSetup(structure, history, scaling, cycles, series.rows, routes)
    features = setup.features(manifest.window)
    train = training_origins(setup, features, CASES_FOR_TREES).rows
    asked = held_out_origins(setup, features, series.values.size)
    sample = np.linspace(0, len(series.origins) - 1, count + 2).round().astype(int)[1:-1]
    np.savez(
        scratch / "given.npz",
        series=series.values,
        origins=series.origins[sample],
        features=train.inputs,
        changes=train.targets,
        weights=train.weights,
        asked=asked.rows.inputs,
    )
    script = Path(__file__).with_name("forecast_peers.py")
    files = (scratch / "given.npz", scratch / "answers.npz")
    subprocess.run([python_of("forecasters"), "-P", script, *files], check=True)
    peers = np.load(scratch / "answers.npz")

    changes = torch.tensor(peers["trees"]).float().unsqueeze(2).expand(-1, -1, 3, -1)
    trees = ForecastNetwork(features).in_own_units(changes, asked.levels)[:, 0].numpy()
    yield Figure(f"{name}: LightGBM", series.score(trees[: len(series.origins)], series.origins))
    ours = np.mean([series.score(each[sample], series.origins[sample]) for each in forecasts])
    theirs = series.score(peers["chronos"], series.origins[sample])
    yield Figure(f"{name}: Chronos-2, from {count} origins", theirs, detail=f"ours {ours:.3f}")

    last = slice(series.rows - manifest.window, series.rows)
    request = {"window": series.values[last], "times": series.readings.times[last]}
    timer = timeit.Timer(lambda: model.forecast(**request, interval=True), timer=time.process_time)
    seconds = min(timer.repeat(10, 20)) / 20
    detail = f"{1e3 * seconds:.2f} ms against {float(peers['seconds']):.2f} s"
    ratio = float(peers["seconds"]) / seconds
    yield Figure(f"{name}: Chronos-2's CPU for one forecast, over ours", ratio, "≥", 1000, detail)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--origins", type=int, help="for Chronos-2")
    parser.add_argument("--only", nargs="+", choices=SERIES, default=list(SERIES))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report(
            figure
            for name in arguments.only
            for figure in figures(
                Series(arguments.data / name, *SERIES[name][:2]),
                SERIES[name][2],
                arguments.seeds,
                ORIGINS[name] if arguments.origins is None else arguments.origins,
                Path(scratch),
            )
        )


if __name__ == "__main__":
    main()
