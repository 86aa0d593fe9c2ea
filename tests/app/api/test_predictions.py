import gzip
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.bundles import NODES

DIFFUSION = "/v1/models/spreading/diffusion"
SOURCES = "/v1/models/tracing/sources"
RAW = {"content-type": "application/octet-stream"}
SIGNAL = [1, 2, 3, 4]
SPREAD = [1, 2.5, 4.25, 6.125]


def named(values):
    return dict(zip(NODES, values, strict=True))


@pytest.mark.parametrize(
    ("body", "answer"),
    [
        ({"signal": SIGNAL}, {"signal": SPREAD}),
        ({"signal": named(SIGNAL)}, {"signal": named(SPREAD)}),
        ({"signals": [SIGNAL]}, {"signals": [SPREAD]}),
        ({"signals": [named(SIGNAL), SIGNAL]}, {"signals": [named(SPREAD), SPREAD]}),
        ({"signal": {"river": 2}, "fill": 0}, {"signal": named([0, 0, 2, 1])}),
        ({"signal": SIGNAL, "nodes": ["sea", "spring"]}, {"signal": {"sea": 6.125, "spring": 1}}),
        (
            {"signals": [SIGNAL, [-8, 0, 0, 0]], "top_k": 1},
            {"signals": [{"sea": 6.125}, {"spring": -8}]},
        ),
        (
            {"signal": SIGNAL, "interval": True, "top_k": 1},
            {"signal": {"sea": 6.125}, "lower": {"sea": 5.875}, "upper": {"sea": 6.375}},
        ),
    ],
)
def test_a_diffusion_answer_has_the_shape_of_its_request(post, body, answer):
    assert post(DIFFUSION, json=body).json() == {"model": "spreading", "version": 1, **answer}


def test_odd_node_names_come_back_as_they_are(server, post):
    nodes = server.http.get("/v1/models/odd").json()["nodes"]
    answer = post("/v1/models/odd%40live/diffusion", json={"signal": dict.fromkeys(nodes, 0)})
    assert answer.json()["signal"] == dict.fromkeys(nodes, 0)


def test_json_is_read_whatever_curl_calls_it(post):
    form = {"content-type": "application/x-www-form-urlencoded"}
    assert post(DIFFUSION, content=b'{"signal":[1,2,3,4]}', headers=form).json()["signal"] == SPREAD


def test_raw_float32_goes_both_ways(post):
    body = np.float32([SIGNAL, [1, 2, np.nan, 4]]).tobytes()
    answer = post(DIFFUSION, content=body, headers=RAW, params={"fill": 3})
    assert np.frombuffer(answer.content, "<f4").tolist() == SPREAD * 2
    assert (answer.headers["upriver-model"], answer.headers["upriver-version"]) == (
        "spreading",
        "1",
    )
    trimmed = post(DIFFUSION, content=body[:16], headers=RAW, params={"nodes": ["sea", "brook"]})
    assert np.frombuffer(trimmed.content, "<f4").tolist() == [6.125, 2.5]
    as_json = post(DIFFUSION, content=body[:16], headers=RAW | {"accept": "application/json"})
    assert as_json.json()["signals"] == [SPREAD]
    as_raw = post(SOURCES, json={"signal": [0] * 4}, headers={"accept": RAW["content-type"]})
    assert np.frombuffer(as_raw.content, "<f4").tolist() == [0.25] * 4


def test_a_csv_body_is_matched_by_name(post):
    table = b"day,sea,river,brook,spring\nmonday,4,3,2,1\n"
    answer = post(DIFFUSION, content=table, headers={"content-type": "text/csv; charset=utf-8"})
    assert answer.json()["signals"] == [named(SPREAD)]


def test_a_row_of_a_table_is_shown_as_it_was_read(server):
    def row(number):
        table = b"day,sea,spring\nmonday,4,1\ntuesday,,0.1\n"
        return server.http.post(f"/v1/models/spreading/readings?row={number}", content=table).json()

    read = {"rows": 2, "signal": {"spring": 0.1}, "other": {"day": "tuesday"}}
    assert row(2) == {"model": "spreading", "version": 1, **read}
    assert "no row 3" in row(3)["detail"]


def test_a_large_batch_keeps_its_order(post):
    sizes = np.arange(5000)[:, None]
    answer = post(DIFFUSION, json={"signals": (sizes * SIGNAL).tolist()})
    assert answer.json()["signals"] == (sizes * SPREAD).tolist()


def test_sources_come_ranked_with_their_extras(post):
    plain = post(SOURCES, json={"signal": SIGNAL}).json()
    assert list(plain) == ["model", "version", "sources", "unusual"]
    assert [source["node"] for source in plain["sources"]] == ["sea", "river", "brook"]

    extras = {"baseline": {"spring": -1}, "alerted": "brook", "source_set": True, "explain": True}
    full = post(SOURCES, json={"signal": SIGNAL, "top_k": 1, **extras}).json()
    chance = pytest.approx(1 / (1 + np.exp(-0.5)))
    assert full["sources"] == [{"node": "spring", "probability": chance}]
    assert full["source_set"] == ["spring", "brook"]
    assert full["causes"] == {"spring": 2}
    assert full["paths"] == {"spring": ["spring", "brook"]}


def test_a_batch_of_sources_is_a_list_of_lists(post):
    answer = post(SOURCES, json={"signals": [SIGNAL, [0.1, 0, 0, 0]], "top_k": 1}).json()
    assert [[source["node"] for source in row] for row in answer["sources"]] == [
        ["sea"],
        ["spring"],
    ]
    assert answer["unusual"] == [True, False]


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        (DIFFUSION, b'{"signal":[1,2,3]}', 422, "needs 4 values"),
        (DIFFUSION, b'{"signal":[1,2,3,1e39]}', 422, "too large for float32"),
        (DIFFUSION, b'{"signal":[1,2,3,1e999]}', 422, "out of range"),
        (DIFFUSION, b'{"signal":[3e38,3e38,3e38,3e38]}', 422, "overflows"),
        (DIFFUSION, b'{"signal":[1,2,3,NaN]}', 422, "no NaN"),
        (DIFFUSION, b'{"signal":[1,2,3,null]}', 422, "`fill`"),
        (DIFFUSION, b'{"signal":[1,2,3,true]}', 422, "got `bool`"),
        (DIFFUSION, b'{"signal":{"lake":1}}', 422, "unknown node 'lake'"),
        (DIFFUSION, b'{"signal":{"\xff":1}}', 422, "not valid JSON"),
        (DIFFUSION, b'{"signal":' + b"[" * 5000, 422, "got `array`"),
        (
            DIFFUSION,
            b'{"signl":[1,2,3,4]}',
            422,
            "unknown field `signl`. The fields are 'signal', ",
        ),
        (DIFFUSION, b"spring,brook\n1,2", 422, "`Content-Type: text/csv`"),
        (SOURCES, b'"spring","brook"\n1,2', 422, "`Content-Type: text/csv`"),
        (DIFFUSION, b'{"signals":[]}', 422, "at least one signal"),
        (DIFFUSION, b'{"signal":{},"signals":[{}]}', 422, "either"),
        (DIFFUSION, b"", 422, "not valid JSON"),
        (DIFFUSION, b'{"signal":[1,2,3,4],"nodes":["sea"],"top_k":1}', 422, "cannot go with"),
        (DIFFUSION, b'{"fill":0,"signals":[' + b"{}," * 10_000 + b"{}]}", 413, "at most 10,000"),
        (f"{DIFFUSION}?fill=much", b'{"signal":{}}', 422, "query string"),
        (f"{DIFFUSION}?fill=nan", b'{"signal":{}}', 422, "`fill` must be a finite"),
        (SOURCES, b'{"signal":[1,2,3,4],"top_k":0}', 422, "top_k"),
        (SOURCES, b'{"signal":[1,2,3,4],"baseline":[1,[2]]}', 422, "`baseline`"),
        ("/v1/models/tracing/diffusion", b'{"signal":[1,2,3,4]}', 422, "ask it for `sources`"),
        ("/v1/models/spreading/sources", b'{"signal":[1,2,3,4]}', 422, "ask it for `diffusion`"),
        ("/v1/models/absent/diffusion", b"{}", 404, "no model 'absent'"),
        ("/v1/models/spreading@9/diffusion", b"{}", 404, "no version 9"),
        ("/v1/models/spreading@/diffusion", b"{}", 422, "bad alias"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_request_gets_a_problem_that_names_its_cause(post, path, body, status, cause):
    answer = post(path, content=body)
    assert answer.headers["content-type"] == "application/problem+json"
    assert answer.status_code == answer.json()["status"] == status
    assert cause in answer.json()["detail"]


def test_a_table_that_lost_its_line_breaks_is_told_so(post):
    answer = post(DIFFUSION, content=b"spring,brook1,23,4", headers={"content-type": "text/csv"})
    assert "all one line" in answer.json()["detail"]


def test_raw_bytes_of_the_wrong_length_are_refused(post):
    assert "16 bytes for each" in post(DIFFUSION, content=bytes(12), headers=RAW).json()["detail"]


def test_compressed_bytes_are_never_taken_for_numbers(post):
    body = gzip.compress(bytes(16)).ljust(32, b"\0")  # as long as two signals
    assert (
        post(DIFFUSION, content=body, headers=RAW | {"content-encoding": "gzip"}).status_code == 415
    )


def test_bad_requests_never_touch_the_answers_of_others(server):
    def ask(size):
        signal = [[size, 0, 0, 0], [3e38] * 4, [size]][size % 3]
        return server.http.post(DIFFUSION, json={"signal": signal}).json()

    with ThreadPoolExecutor(12) as clients:
        answers = list(clients.map(ask, range(240)))
    assert [answer["signal"][0] for answer in answers[::3]] == list(range(0, 240, 3))
    assert {answer["status"] for answer in answers[1::3] + answers[2::3]} == {422}
