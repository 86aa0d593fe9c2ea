"""A forecast model, from training to every way of asking it."""

import io
import json

import numpy as np
import polars as pl
import pytest

from tests.support.bundles import chain
from tests.support.commands import output_of
from tests.support.servers import TOKEN, running_server
from upriver.app.client import Client
from upriver.app.inference.evaluation import evaluate
from upriver.app.inference.predictor import Predictor
from upriver.app.inference.torch_runtime import TorchRuntime
from upriver.models.errors import InputError

NODES = ("a-spring", "b-brook", "c-river", "d-sea")
ROWS, TRAINED, HORIZON, WINDOW = 360, 300, 3, 8
FORECAST = "/v1/models/river/forecast"
DAYS = np.datetime64("2020-01-01") + np.arange(ROWS)
START = str(DAYS[TRAINED - 1])


def river():
    """Each site has a weekly round, the day's rain, and what was upstream the day before."""
    random = np.random.default_rng(0)
    rain = random.gamma(1, 2, ROWS).round(2)
    flows = 10 + 3 * (np.arange(ROWS) % 7 < 2)[:, None] + rain[:, None] + random.random((ROWS, 4))
    for node in range(1, 4):
        flows[1:, node] += 0.5 * flows[:-1, node - 1]
    columns = dict(zip(NODES, flows.round(2).T, strict=True))
    return pl.DataFrame({"date": DAYS, **columns, "rain": rain})


FRAME = river()
FLOWS = FRAME.select(NODES).to_numpy()
LAST = FRAME[TRAINED - WINDOW : TRAINED]
REQUEST = {
    "window": LAST.drop("date").to_dict(as_series=False),
    "times": [str(day) for day in LAST["date"]],
}
COMING = {"rain": FRAME["rain"][TRAINED : TRAINED + HORIZON].to_list()}


def same(answer, expected):
    np.testing.assert_allclose(np.reshape(answer, expected.shape), expected, rtol=1e-4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forecast")
    graph = chain(NODES)
    edges = [f"{NODES[a]},{NODES[b]}\n" for a, b in zip(graph.sources, graph.targets, strict=True)]
    (folder / "graph.csv").write_text("source,target\n" + "".join(edges))
    FRAME[:TRAINED].write_csv(folder / "history.csv")
    FRAME.write_csv(folder / "all.csv")
    printed = output_of(
        *("train", "forecast", "--graph", folder / "graph.csv", "--horizon", HORIZON),
        *("--signals", folder / "history.csv", "--window", WINDOW, "--drivers", "rain"),
        *("--epochs", 12, "--out", folder / "river.upriver"),
    )
    (folder / "printed").write_text(printed)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return Predictor.load(folder / "river.upriver")


def test_training_says_what_it_chose_and_how_well_it_did(folder):
    printed = (folder / "printed").read_text()
    for words in ("of 7 steps (a week)", "What the graph added", "seasonal mean", "ridge on lags"):
        assert words in printed
    assert "Forecasts against what happened" in (folder / "river.upriver.html").read_text()


def test_the_command_line_forecasts_and_scores_from_a_time(folder, model):
    common = (folder / "river.upriver", "--signals", folder / "all.csv", "--from", START)
    table = pl.read_csv(io.StringIO(output_of("predict", *common, "--interval")))
    bounds = [f"{node}_{side}" for side in ("lower", "upper") for node in NODES]
    assert table.columns == ["origin", "time", "step", *NODES, *bounds]
    assert table.row(1)[:3] == (START, str(DAYS[TRAINED + 1]), 2)
    same(table.select(NODES).to_numpy(), model.forecast(FRAME, start=START).forecast)

    known = table.join(FRAME.cast({"date": str}), left_on="time", right_on="date", suffix="_true")
    known = known.join(FRAME.cast({"date": str}), left_on="origin", right_on="date", suffix="_last")
    ours, true, last = (
        known.select(f"{node}{suffix}" for node in NODES).to_numpy()
        for suffix in ("", "_true", "_last")
    )
    changes = np.abs(np.diff(FLOWS[:TRAINED], axis=0)).mean(axis=0)
    expected = (np.abs(ours - true) / changes).mean() / (np.abs(last - true) / changes).mean()
    scores = json.loads(output_of("evaluate", *common, "--json"))
    assert scores["relative error"] == pytest.approx(expected, rel=1e-3)
    assert expected < 0.7
    in_python = evaluate(model, signals=FRAME, start=START)
    assert in_python["relative error"] == pytest.approx(expected, rel=1e-3)
    verdict = output_of("evaluate", *common)
    assert ("add --known-drivers" in verdict, "worse here" in verdict) == (True, False)


def test_a_score_on_rows_that_the_model_learned_from_says_so(model, caplog):
    evaluate(model, signals=FRAME, start=START)
    assert "flatters" not in caplog.text
    evaluate(model, signals=FRAME, start=str(DAYS[TRAINED - 11]))
    assert "learned from what followed 10 of these" in caplog.text


@pytest.mark.parametrize("row", [TRAINED - 1, TRAINED + 20])
def test_later_rows_cannot_reach_a_forecast(model, row):
    later = pl.int_range(ROWS) > row
    changed = FRAME.with_columns(
        pl.when(later).then(pl.col(name) * 1.5).otherwise(name) for name in (*NODES, "rain")
    )
    kept = slice(row - TRAINED + 2)
    before, after = (model.forecast(x, start=START, interval=True) for x in (FRAME, changed))
    for side in ("forecast", "lower", "upper"):
        np.testing.assert_array_equal(getattr(before, side)[kept], getattr(after, side)[kept])
    assert (before.forecast[kept.stop] != after.forecast[kept.stop]).any()
    same(model.forecast(FRAME[: row + 1]).forecast, before.forecast[kept][-1])


def test_coming_drivers_help_however_they_are_given(model):
    blind, told = (model.forecast(FRAME, start=START, known_drivers=x) for x in (False, True))
    errors = [np.abs(each.forecast[:-1, 0] - FLOWS[TRAINED:]).mean() for each in (blind, told)]
    assert errors[1] < 0.6 * errors[0]
    same(model.forecast(**REQUEST, coming=COMING).forecast, told.forecast[0])
    by_node = dict.fromkeys(NODES, COMING)
    same(model.forecast(**REQUEST, coming=by_node).forecast, told.forecast[0])
    rain_alone = FRAME[TRAINED : TRAINED + HORIZON].select("date", "rain")
    answer = model.forecast(pl.concat([FRAME[:TRAINED], rain_alone], how="diagonal"))
    assert answer.origins[0] == DAYS[TRAINED - 1]
    same(answer.forecast, told.forecast[0])


def test_a_skipped_row_is_a_gap_and_the_order_of_rows_is_free(model):
    history = FRAME[:TRAINED]
    skipped = pl.int_range(TRAINED) == TRAINED - 3
    blank = history.with_columns(pl.when(~skipped).then(name) for name in (*NODES, "rain"))
    same(
        model.forecast(history.filter(~skipped).reverse()).forecast, model.forecast(blank).forecast
    )


def test_little_is_enough_for_a_forecast(model):
    whole = model.forecast(**REQUEST).forecast
    dead = model.forecast(window=REQUEST["window"] | {NODES[1]: None}, times=REQUEST["times"])
    one_row = model.forecast(FRAME[TRAINED - 1])
    undated = model.forecast(window=REQUEST["window"])
    for answer in (dead, one_row, undated):
        np.testing.assert_allclose(answer.forecast, whole, rtol=0.25)
    assert "no readings for node 'b-brook'" in dead.notices[0]
    assert "was given 1" in one_row.notices[0]
    assert "guessed from their shape" in undated.notices[0]
    assert undated.times.tolist() == [[9, 10, 11]]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"signals": FRAME, "start": "2031-01-01"}, "after the last row"),
        ({"signals": FRAME, "start": "soon"}, "must be a time, such as 2020-12-25"),
        ({"signals": LAST.with_columns(pl.col(NODES) * np.nan)}, "no reading to forecast from"),
        ({**REQUEST, "start": START}, "go with a table"),
        ({**REQUEST, "coming": {"snow": [1]}}, "unknown measurement"),
        ({**REQUEST, "coming": {"rain": [[1]]}}, r"needs the shape \[steps\]"),
        ({**REQUEST, "coming": [COMING, COMING]}, "once for each"),
    ],
)
def test_bad_requests_name_their_cause(model, arguments, cause):
    with pytest.raises(InputError, match=cause):
        model.forecast(**arguments)


def test_it_answers_alike_under_torch_and_over_http(folder, model):
    every = model.forecast(FRAME, start=START, known_drivers=True, interval=True)
    expected = model.forecast(**REQUEST, interval=True)
    on_torch = Predictor(model.bundle, TorchRuntime(model.bundle))
    same(on_torch.forecast(FRAME, start=START, known_drivers=True).forecast, every.forecast)

    with running_server(folder / "data") as server, Client(server.url, TOKEN) as client:
        client.push(folder / "river.upriver", "river")
        post = server.http.post
        answer = post(FORECAST, json=REQUEST | {"interval": True}).json()
        assert answer["times"] == [str(day) for day in DAYS[TRAINED : TRAINED + HORIZON]]
        for side in ("forecast", "lower", "upper"):
            same(np.transpose([answer[side][node] for node in NODES]), getattr(expected, side))
        told = post(FORECAST, json=REQUEST | {"coming": COMING}).json()["forecast"]
        same(told[NODES[0]], every.forecast[0, :, 0])
        seconds = LAST["date"].dt.epoch("s").to_list()
        assert post(FORECAST, json=REQUEST | {"times": seconds}).json()["times"] == answer["times"]
        history = (folder / "history.csv").read_bytes()
        as_csv = post(FORECAST, content=history, headers={"content-type": "text/csv"}).json()
        same(as_csv["forecast"][NODES[3]], expected.forecast[0, :, 3])
        assert "notices" not in answer
        part = {"window": {node: REQUEST["window"][node] for node in NODES[1:]}}
        (notice,) = post(FORECAST, json=REQUEST | part).json()["notices"]
        assert "no readings for driver 'rain', node 'a-spring':" in notice
        assert post(FORECAST, json={"signal": FLOWS[0].tolist()}).json()["origin"] == 1
        for fault in ({"window": {}}, {"times": [1, 2]}, {"coming": []}, {"start": 3}):
            assert post(FORECAST, json=REQUEST | fault).status_code == 422

        served = client.model("river")
        remote = served.forecast(FRAME, start=START, known_drivers=True, interval=True)
        same(remote.upper, every.upper)
        np.testing.assert_array_equal(remote.times, every.times)
        same(
            served.forecast(window=REQUEST["window"]).forecast,
            on_torch.forecast(window=REQUEST["window"]).forecast,
        )

        rain = np.tile(LAST["rain"].to_numpy()[:, None], len(NODES))
        window = np.stack([LAST.select(NODES).to_numpy(), rain], axis=2)[None]
        tensors = [
            {"name": name, "datatype": "FP32", "shape": x.shape, "data": x.ravel().tolist()}
            for name, x in (("window", window), ("clock", np.array([[TRAINED - 1]])))
        ]
        (output,) = post("/v2/models/river/infer", json={"inputs": tensors}).json()["outputs"]
        assert output["shape"] == [1, HORIZON, len(NODES)]
        same(output["data"], expected.forecast)
