"""Server CPU for one window over HTTP, against the time that its network takes alone.

The models are a forecast and a windowed diffusion of a generated river of 100 gauges, and the
incident model of 50 services with 20 measurements, half of whose rows are its baseline. wrk
sends one request at a time, as binary `/v2` tensors and as JSON rows. The network's time is the CPU
time of a run in this process, on the same inputs. Each figure is the least of several rounds. Needs
wrk.
"""

import json
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np

import upriver
from benchmarks.report import Figure, report
from benchmarks.serving.load import Request, microseconds
from benchmarks.serving.models import windowed_models
from tests.support.servers import running_server
from upriver.models.bundle.contracts import ROUTES

ROUNDS = 3


def binary_request(url, given):
    tensors = [
        {"name": name, "shape": [1, *rows.shape], "datatype": "FP32"}
        | {"parameters": {"binary_data_size": 4 * rows.size}}
        for name, rows in given.items()
    ]
    head = json.dumps({"inputs": tensors, "parameters": {"binary_data_output": True}}).encode()
    data = b"".join(np.float32(rows).tobytes() for rows in given.values())
    return Request(url, head + data, {"inference-header-content-length": str(len(head))})


def as_json(rows):
    return np.where(np.isnan(rows), None, rows.astype(float).round(4)).tolist()


def network_microseconds(predictor, given):
    signature = predictor.manifest.signature
    inputs = {spec.name: spec.absent(1) for spec in signature.inputs[1:]}
    inputs |= {name: np.float32(rows[None]) for name, rows in given.items()}
    is_source = predictor.manifest.task == "source"
    outputs = signature.output_names if is_source else signature.output_names[:1]
    timer = timeit.Timer(lambda: predictor.runtime.run(inputs, outputs), timer=time.process_time)
    calls, _ = timer.autorange()
    return 1e6 * min(timer.repeat(ROUNDS, calls)) / calls


def compare(server, name, path, given):
    server.upload(name, path, alias="live")
    predictor = upriver.load(path)
    own = network_microseconds(predictor, given)
    route = f"{server.url}/v1/models/{name}/{ROUTES[predictor.manifest.task]}"
    readings = sum(rows.size for rows in given.values())
    requests = {
        "binary": (binary_request(f"{server.url}/v2/models/{name}/infer", given), ("≤", 1.5)),
        "JSON": (Request.of_json(route, {key: as_json(rows) for key, rows in given.items()}), ()),
    }
    for form, (request, target) in requests.items():
        cost = min(microseconds(server.process, request, connections=1) for _ in range(ROUNDS))
        what = f"{name}, {readings:,} readings as {form}: times the network"
        yield Figure(what, cost / own, *target, detail=f"{cost:.0f} µs against {own:.0f} µs")


def figures():
    with tempfile.TemporaryDirectory() as folder, running_server(Path(folder, "data")) as server:
        for name, model, rows in windowed_models():
            given = {"window": rows}
            if model.manifest.task == "source":  # without a baseline, its network would run twice
                given = dict(zip(("baseline", "window"), np.split(rows, 2), strict=True))
            model.save(path := Path(folder, f"{name}.upriver"))
            yield from compare(server, name, path, given)


if __name__ == "__main__":
    report(figures())
