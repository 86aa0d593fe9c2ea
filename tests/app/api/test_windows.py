"""Windows on the wire. `daily` answers with three flows as digits, less the rains as digits."""

import json
import random

import numpy as np
import pytest

from tests.support.bundles import USUAL

DIFFUSION = "/v1/models/daily/diffusion"
INFER = "/v2/models/daily/infer"
WINDOWS = np.zeros((2, 3, 4, 2), np.float32)
WINDOWS[0, :, 0, 0], WINDOWS[1, :, 3, 1] = [1, 2, 3], [4, 5, 6]
EXPECTED = [[123, 0, 0, 0], [0, 0, 0, -456]]
TABLE = "date,node,flow,rain\n2024-01-01,spring,1,0\n2024-01-02,spring,2,0\n2024-01-04,spring,3,1\n"
CSV = {"content-type": "text/csv"}


def test_the_answer_has_the_shape_of_the_request(post):
    named = {"spring": {"flow": [1, 2, 3]}}
    by_name = {"spring": 123, "brook": 0, "river": 0, "sea": 0}
    assert post(DIFFUSION, json={"window": named}).json()["signal"] == by_name
    batch = post(DIFFUSION, json={"windows": [named, WINDOWS[1].tolist()], "interval": True}).json()
    assert batch["signals"] == [by_name, EXPECTED[1]]
    assert batch["upper"][1] == [0.25, 0.25, 0.25, -455.75]


def test_each_window_of_a_batch_may_have_its_own_times(post):
    times = [["2024-01-01", "2024-01-02"], ["2024-01-01", "2024-01-03"]]
    body = {"windows": [{"sea": [1, 2]}] * 2, "times": times, "nodes": ["sea"]}
    assert post(DIFFUSION, json=body).json()["signals"] == [{"sea": 12}, {"sea": 102}]


def test_raw_windows_have_the_declared_shape(post):
    raw = {"content-type": "application/octet-stream"}
    answer = post(DIFFUSION, content=WINDOWS.tobytes(), headers=raw)
    assert np.frombuffer(answer.content, "<f4").reshape(2, 4).tolist() == EXPECTED
    refusal = post(DIFFUSION, content=bytes(16), headers=raw).json()["detail"]
    assert "96 bytes for each window of [batch, time=3, nodes=4, measurements=2]" in refusal


def test_a_table_is_answered_row_for_row(post):
    answer = post(DIFFUSION, content=TABLE, headers=CSV).json()
    assert [row["spring"] for row in answer["signals"]] == [1, 12, 202]


def test_a_tables_row_is_shown_with_its_window(server):
    shown = server.http.post("/v1/models/daily/readings?row=3", content=TABLE, headers=CSV).json()
    assert shown["signal"] == {"spring": 3}
    assert shown["window"]["spring"] == {"flow": [2, None, 3], "rain": [0, None, 1]}


def test_the_declarations_are_published(server):
    details = server.http.get("/v1/models/daily").json()
    assert (details["window"], details["context"]) == (3, [])
    assert details["outputs"] == ["prediction", "margin"]
    assert details["signature"]["inputs"][0]["shape"] == ["any", 3, 4, 2]
    metadata = server.http.get("/v2/models/daily").json()
    assert metadata["inputs"] == [{"name": "window", "datatype": "FP32", "shape": [-1, 3, 4, 2]}]
    assert metadata["parameters"] == {"runtime": "onnxruntime", "device": "cpu"}
    schemas = server.http.get("/openapi.json").json()["components"]["schemas"]
    assert {"window", "windows", "times"} <= schemas["DiffusionRequest"]["properties"].keys()


@pytest.mark.parametrize("data", [WINDOWS.tolist(), WINDOWS.ravel().tolist(), None])
def test_protocol_tensors_may_be_nested_flat_or_binary(post, data):
    tensor = {"name": "window", "datatype": "FP32", "shape": [2, 3, 4, 2], "data": data}
    attached = b"" if data else WINDOWS.tobytes()
    if attached:
        tensor["parameters"] = {"binary_data_size": len(attached)}
    text = json.dumps({"inputs": [tensor]}).encode()
    headers = {"inference-header-content-length": str(len(text))}
    (output,) = post(INFER, content=text + attached, headers=headers).json()["outputs"]
    assert np.reshape(output["data"], output["shape"]).tolist() == EXPECTED


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"window": {"sea": [1]}, "signal": {}}, 422, "only one of"),
        ({"window": {"sea": 1}}, 422, "$.window"),
        ({"window": [[[1, 2]], [3]]}, 422, "one length"),
        ({"windows": []}, 422, "at least one window"),
        ({"signal": {}, "times": [1]}, 422, "goes with a `window`"),
        ({"window": {"sea": [1]}, "times": ["soon"]}, 422, "'soon'"),
        ({"windows": [{"sea": [1]}] * 10_001}, 413, "at most 10,000"),
    ],
)
def test_a_bad_window_is_refused_with_its_cause(post, body, status, cause):
    answer = post(DIFFUSION, json=body)
    assert answer.status_code == status
    assert cause in answer.json()["detail"]


def test_no_odd_window_earns_a_500(server):
    draw = random.Random(0)
    numbers = [0, 1, -2.5, None, 1e-300, 2e-300, 1e29, 3e38, 1e300]
    dates = ["2024-01-01", "2024-01-02", "0001-01-01T00:00+14:00", "9999-12-31", "", "2024-W01-1"]
    statuses = set()
    for _ in range(300):
        rows = draw.randrange(5)
        series = draw.choices(numbers, k=rows)
        window = draw.choice(
            [{"sea": series}, {"sea": {"rain": series}, "spring": {}}, [series] * rows, [[series]]]
        )
        times = draw.sample(draw.choice([numbers[:3] + numbers[4:], dates]), rows)
        body = {"window": window, "times": draw.choice([None, times, [times], [times, 1]])}
        answer = server.http.post(DIFFUSION, json=body)
        assert answer.status_code in (200, 422), body
        assert answer.status_code == 422 or "null" not in answer.text
        statuses.add(answer.status_code)
    assert statuses == {200, 422}


@pytest.mark.parametrize("rows", [2_000, 20_000])
def test_a_long_binary_window_is_read_whole(post, rows):
    window = np.full((1, rows, 4, 2), USUAL, np.float32)
    window[0, -1, 1, 0] += 3 * rows
    given = {"baseline": window[:, :1], "window": window}
    tensors = [
        {"name": name, "shape": values.shape, "datatype": "FP32"}
        | {"parameters": {"binary_data_size": values.nbytes}}
        for name, values in given.items()
    ]
    head = json.dumps({"inputs": tensors}).encode()
    headers = {"inference-header-content-length": str(len(head))}
    content = head + b"".join(values.tobytes() for values in given.values())
    answer = post("/v2/models/shop/infer", content=content, headers=headers)
    odds = np.exp([0, 3, 0, 0])
    assert answer.json()["outputs"][0]["data"] == pytest.approx(odds / odds.sum(), rel=0.01)


def test_raw_rows_of_several_measurements_are_one_incident(post):
    window = np.full((100, 4, 2), USUAL, np.float32)
    window[-1, 1, 0] += 1_000
    raw = {"content-type": "application/octet-stream"}
    answer = post("/v1/models/shop/sources", content=window.tobytes(), headers=raw).json()
    assert [ranking[0]["node"] for ranking in answer["sources"]] == ["brook"]
