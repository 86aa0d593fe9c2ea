"""Incidents on the wire. `shop` has two measurements and `slow` has one: see `incident_bundle`."""

import numpy as np
import pytest
from scipy.special import softmax

from tests.support.bundles import incident_bundle
from upriver.app.client import Client
from upriver.app.inference.predictor import Predictor

SHOP, SLOW = "/v1/models/shop/sources", "/v1/models/slow/sources"
CSV = {"content-type": "text/csv"}
WINDOW = {"brook": {"latency": [5, 40]}, "sea": {"cpu": [3, 3]}}
BASELINE = {"brook": {"latency": [5, 5, 5]}, "sea": {"cpu": [3, 3, 3]}}
DURING = "incident,time,node,cpu,latency\na,1,brook,2,5\na,2,brook,9,5\nb,7,sea,2,80\nb,7,ads,1,1\n"
BEFORE = "time,node,cpu,latency\n0,brook,2,5\n0,sea,2,5\n0,ads,1,1\n"


def test_each_source_names_its_measurement(post):
    body = {"window": WINDOW, "times": [60, 120], "baseline": BASELINE, "top_k": 1}
    (source,) = post(SHOP, json=body | {"alerted_measurement": "cpu"}).json()["sources"]
    found = {"measurement": "latency", "began": 120, "before": 5, "after": 40}
    assert source == {"node": "brook", "probability": pytest.approx(1), **found}


def test_the_series_behind_a_diagnosis_come_on_request(post):
    window = WINDOW | {"sea": {"cpu": [None, 3.1]}}
    body = {"window": window, "times": [60, 120], "baseline": BASELINE, "top_k": 1}
    answer = post(SHOP, json=body | {"alerted": "sea", "explain": True, "series": True}).json()
    source, alerted = answer["series"]
    assert source == {
        "node": "brook",
        "measurement": "latency",
        "during": {"times": [60, 120], "values": [5, 40]},
        "before": {"times": [0, 1, 2], "values": [5, 5, 5]},
    }
    assert (alerted["node"], alerted["during"]["values"]) == ("sea", [None, 3.1])
    body |= {"alerted": "sea", "alerted_measurement": "Latency", "explain": True, "series": True}
    assert post(SHOP, json=body).json()["series"][-1]["measurement"] == "latency"


def test_tables_in_the_body_get_an_answer_for_each_incident(post):
    answer = post(SHOP, json={"window": DURING, "baseline": BEFORE, "top_k": 1}).json()
    assert answer["incidents"] == ["a", "b"]
    assert [(one["node"], one["after"]) for (one,) in answer["sources"]] == [
        ("brook", 9),
        ("sea", 80),
    ]
    assert post(SHOP, content=DURING, headers=CSV).json()["incidents"] == ["a", "b"]


def test_text_in_a_request_is_never_a_path(post, tmp_path):
    (path := tmp_path / "now.csv").write_text(DURING)
    for body in ({"window": str(path)}, {"window": WINDOW, "baseline": str(path)}):
        assert post(SHOP, json=body).status_code == 422


def test_a_table_of_one_measurement_is_signals_unless_it_is_called_an_incident(post):
    table = "spring,brook,river,sea\n10,10,10,10\n,,,\n10,30,10,10\n"
    rows = post(SLOW, content=table, headers=CSV).json()
    assert (rows["unusual"], rows["sources"][1]) == ([False, None, True], [])
    assert post(f"{SLOW}?during=true", content=table, headers=CSV).json()["unusual"] is True


def test_signals_reach_a_windowed_model_in_every_form(post, server):
    signals, before = np.float32([[10, 12, 10, 10], [10, 10, 10, 11]]), np.full((1, 4), 9)
    raw = {"content-type": "application/octet-stream", "accept": "application/octet-stream"}
    answer = np.frombuffer(post(SLOW, content=signals.tobytes(), headers=raw).content, "<f4")
    np.testing.assert_allclose(answer, softmax(signals, axis=1).ravel(), rtol=1e-5)
    described = server.http.get("/v2/models/slow").json()["inputs"]
    assert [(one["name"], one["shape"]) for one in described] == [
        ("signal", [-1, 4]),
        ("baseline", [-1, 4]),
    ]
    for name, shape in (("signal", [4]), ("window", [1, 4, 1])):
        inputs = [
            {"name": key, "datatype": "FP32", "shape": [len(x), *shape], "data": x.ravel().tolist()}
            for key, x in ((name, signals), ("baseline", before))
        ]
        outputs = post("/v2/models/slow/infer", json={"inputs": inputs}).json()["outputs"]
        np.testing.assert_allclose(outputs[0]["data"], answer, rtol=1e-5)


def test_a_signal_may_have_a_window_as_its_baseline(post):
    body = {"signal": {"sea": 50, "brook": 12}, "baseline": {"sea": [49, 51], "brook": [8, 8]}}
    assert post(SLOW, json=body).json()["sources"][0]["node"] == "brook"


def test_a_repeated_alert_in_the_query_adds_to_the_first(post):
    body = {"signals": [[10] * 4] * 2, "top_k": 4}
    answer = post(f"{SLOW}?alerted=river&alerted=spring", json=body).json()
    assert list(map(len, answer["sources"])) == [3, 3]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"window": {}}, "no usable reading"),
        ({"windows": []}, "at least one window"),
        ({"window": {"sea": [1]}}, "several measurements"),
        ({"window": {"sea": {"cpus": [1]}}}, "did you mean 'cpu'"),
        ({"window": {"rivr": {"cpu": [1]}}}, "none for the node 'river'"),
        ({"window": {"sea": {"cpu": [1], "latency": [1, 2]}}}, "the same steps"),
        ({"window": {"sea": {"cpu": [1e39]}}}, "too large for float32"),
        ({"window": [[1, 2, 3, 4]]}, "[time, 4, 2]"),
        ({"window": WINDOW, "times": [1]}, "2 rows, and 1 `times`"),
        ({"window": WINDOW, "signal": [1, 2, 3, 4]}, "only one of"),
        ({"window": WINDOW, "alerted_measurement": "disk"}, "unknown measurement 'disk'"),
        ({"windows": [WINDOW] * 2, "baseline": [BASELINE] * 3}, "there are 3 for 2"),
    ],
)
def test_a_bad_window_is_refused_with_its_cause(server, body, cause):
    refusal = server.http.post(SHOP, json=body)
    assert refusal.status_code == 422
    assert cause in refusal.json()["detail"]


def test_short_windows_cannot_be_padded_past_the_limit(server):
    windows = [{"sea": {"cpu": [1] * 20_000}}, *[{"sea": {"cpu": [1]}}] * 2_000]
    assert server.http.post(SHOP, json={"windows": windows}).status_code == 413


@pytest.mark.parametrize(
    ("name", "given"),
    [
        (
            "shop",
            {"window": DURING.encode(), "baseline": BEFORE.encode(), "alerted": {"river", "sea"}},
        ),
        ("shop", {"windows": [WINDOW, {}], "baseline": [BASELINE, None]}),
        ("slow", {"signals": [[9, 30, 9, 9], [None] * 4], "baseline": [9] * 4, "alerted": "sea"}),
        (
            "slow",
            {"signals": [9, 30, 9, 9], "baseline": [[9] * 4] * 3, "alerted": ["sea", "brook"]},
        ),
    ],
)
def test_the_client_answers_as_the_bundle_does(server, tmp_path, name, given):
    measurements = ["ms"] if name == "slow" else ["cpu", "latency"]
    local = Predictor.load(incident_bundle(tmp_path / name, measurements=measurements))
    remote = Client(str(server.http.base_url)).model(name)
    ours, theirs = (
        model.sources(**given, source_set=True, explain=True) for model in (local, remote)
    )
    for row in range(len(ours.top)):
        assert (theirs.ranking(row), theirs.members(row)) == (ours.ranking(row), ours.members(row))
    assert (theirs.findings, theirs.incidents, theirs.paths) == (
        ours.findings,
        ours.incidents,
        ours.paths,
    )
    assert theirs.unusual.tolist() == ours.unusual.tolist()
