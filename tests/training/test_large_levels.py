"""Counters and byte counts: a level of 1e10 changes no answer."""

import numpy as np
import pytest

import upriver
from tests.support.bundles import NODES, chain
from tests.support.servers import TOKEN, running_server
from upriver.app.inference.evaluation import evaluate
from upriver.models.examples import diffusion_examples

LEVEL = 1e10
FAULT = 40


def table(rows):
    return dict(zip(NODES, rows.T, strict=True))


def loaded(model, tmp_path):
    model.save(tmp_path / "model.upriver")
    return upriver.load(tmp_path / "model.upriver")


@pytest.mark.parametrize("window", [None, 2])
def test_diffusion_predicts_small_changes(tmp_path, window):
    rows = LEVEL + np.random.default_rng(0).normal(size=(200, 4))
    rows[:, 3] = 3 * LEVEL + 2 * (rows[:, 2] - LEVEL)
    options = upriver.TrainingOptions(arch="linear", quiet=True)
    model = upriver.train_diffusion(
        chain(NODES), signals=table(rows[:150]), targets=["sea"], window=window, options=options
    )
    predictor = loaded(model, tmp_path)
    answer = predictor.diffusion(table(rows[150:]), interval=True)
    assert np.abs(answer.signal - rows[150:]).max() < 0.1
    assert (answer.upper - answer.lower).max() < 1
    if window is None:
        known = diffusion_examples(chain(NODES), signals=table(rows[150:]), targets=["sea"])
        assert evaluate(model, known) == evaluate(predictor, known)
        assert evaluate(predictor, known)["rmse"] < 0.1


@pytest.mark.parametrize("labelled", [False, True])
def test_faults_are_seen_and_traced(tmp_path, labelled):
    random = np.random.default_rng(0)
    sources = np.arange(120) % 4
    rows = LEVEL + random.normal(size=(120, 4)) + FAULT * np.eye(4)[sources]
    data = {"normal": table(LEVEL + random.normal(size=(300, 4)))}
    options = upriver.TrainingOptions(budget=0.5, quiet=True)
    if labelled:
        data = {"signals": table(rows[20:]) | {"source": np.array(NODES)[sources[20:]]}}
        options = upriver.TrainingOptions(arch="matched-filter", quiet=True)
    predictor = loaded(upriver.train_source(chain(NODES), options=options, **data), tmp_path)
    answer = predictor.sources(rows[:20])
    assert answer.top[:, 0].tolist() == sources[:20].tolist()
    assert labelled or answer.unusual.all()


def test_a_forecast_follows_a_small_wave(tmp_path):
    steps = np.arange(302)[:, None]
    noise = np.random.default_rng(0).normal(0, 0.1, (302, 4))
    rows = LEVEL + 10 * np.sin(steps / 3 + np.arange(4)) + noise
    options = upriver.TrainingOptions(arch="linear", quiet=True)
    model = upriver.train_forecast(
        chain(NODES), signals=table(rows[:300]), horizon=2, window=8, options=options
    )
    model.save(bundle := tmp_path / "wave.upriver")
    with running_server(tmp_path / "data") as server, upriver.Client(server.url, TOKEN) as client:
        client.push(bundle, "wave")
        for asked in upriver.load(bundle), client.model("wave"):
            answer = asked.forecast(window=rows[292:300])
            assert np.abs(answer.forecast - rows[300:]).max() < 1
            assert answer.notices == []
