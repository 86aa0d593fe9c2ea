"""Which requests may be decoded and answered on the event loop."""

import asyncio
import json
import sys
import threading

import pytest

from tests.support.bundles import NODES, source_bundle
from upriver.app.api.codec_pool import CodecPool, Lane
from upriver.app.api.messages import Call
from upriver.app.api.wire.paths import decode_tensors
from upriver.app.inference.predictor import Predictor
from upriver.app.serving.limits import BatchLimits, MemoryClaim, RequestMemory
from upriver.app.serving.resolver import LoadedModel
from upriver.app.tasks.sources.wire import DecodedSources

TENSOR = {"name": "signal", "datatype": "FP32", "shape": [4], "data": [0] * 4}


@pytest.mark.parametrize(
    ("decoder", "body"),
    [
        (DecodedSources, {"signal": [0] * 4, "alerted": "sea"}),
        (decode_tensors, {"inputs": [TENSOR], "parameters": {"alerted": "sea"}}),
    ],
)
def test_only_a_models_first_alert_takes_a_thread_since_it_loads_scipy(tmp_path, decoder, body):
    predictor = Predictor.load(source_bundle(tmp_path / "bundle"))
    model, call = LoadedModel("m", 1, predictor, None), Call({}, b"", json.dumps(body).encode())

    async def lane_taken():
        codecs = CodecPool(BatchLimits(10, 100))
        decoded, lane = await codecs.decode(decoder, model, call, MemoryClaim(RequestMemory(100)))
        outputs = predictor.run(decoded.query.inputs, decoded.query.outputs)
        await codecs.encode(decoded, outputs, lane)
        return lane

    assert [asyncio.run(lane_taken()) for _ in range(2)] == [Lane.SMALL, Lane.LOOP]


def test_a_short_table_is_read_while_large_work_is_stuck(tmp_path):
    model = LoadedModel("m", 1, Predictor.load(source_bundle(tmp_path / "bundle")), None)
    call = Call({b"content-type": b"text/csv"}, b"", f"{','.join(NODES)}\n1,2,3,4".encode())

    async def rows_read():
        codecs, done = CodecPool(BatchLimits(10, 100)), threading.Event()
        stuck = asyncio.gather(*(codecs.in_thread(done.wait, Lane.LARGE) for _ in range(8)))
        try:
            reading = codecs.decode(DecodedSources, model, call, MemoryClaim(RequestMemory(100)))
            return (await asyncio.wait_for(reading, 60))[0].query.rows
        finally:
            done.set()
            await stuck

    assert asyncio.run(rows_read()) == 1


@pytest.mark.parametrize("header", [b"inference-header-content-length", b"content-type"])
def test_json_claims_its_memory_though_the_headers_announce_binary(header):
    body = b'{"data":[%b0]}' % (b"0," * 200_000)
    value = b"application/octet-stream" if header == b"content-type" else b"%d" % len(body)
    claim = MemoryClaim(RequestMemory(1 << 30))
    codecs = CodecPool(BatchLimits(10, 100))
    asyncio.run(codecs.read(lambda _: None, Call({header: value}, b"", body), claim))
    assert claim.size >= 200_000 * sys.getsizeof(0.0)
