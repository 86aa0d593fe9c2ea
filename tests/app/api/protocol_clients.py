"""Runs in the clients' own environment, and prints what each got with its default encoding."""

import asyncio
import json
import sys

import numpy as np
import tritonclient.http as triton
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig
from tritonclient.utils import InferenceServerException

SIGNALS = np.float32([[1, 2, 3, 4], [8, 0, 0, 0]])


def with_triton(url):
    client = triton.InferenceServerClient(url.removeprefix("http://"))

    def infer(model, signals=SIGNALS, **options):
        tensor = triton.InferInput("signal", list(signals.shape), "FP32")
        return client.infer(model, [tensor.set_data_from_numpy(signals)], **options)

    try:
        infer("spreading", SIGNALS[:, :3])
    except InferenceServerException as error:
        refusal = error.message()
    as_json = [triton.InferRequestedOutput("upper", binary_data=False)]
    return {
        "ready": client.is_server_ready() and client.is_model_ready("spreading", "1"),
        "absent": client.is_model_ready("absent"),
        "inputs": client.get_model_metadata("spreading")["inputs"],
        "prediction": infer("spreading").as_numpy("prediction").tolist(),
        "upper": infer("spreading", model_version="1", outputs=as_json).as_numpy("upper").tolist(),
        "unusual": infer("tracing", SIGNALS / 4).as_numpy("unusual").tolist(),
        "refusal": refusal,
    }


async def with_kserve(url):
    client = InferenceRESTClient(RESTConfig(protocol="v2"))
    tensor = InferInput("signal", list(SIGNALS.shape), "FP32")
    tensor.set_data_from_numpy(SIGNALS)
    request = InferRequest("spreading", [tensor], request_id="seven")
    answer = await client.infer(url, request, "spreading")
    checks = client.is_server_live(url), client.is_server_ready(url)
    return {
        "ready": all(await asyncio.gather(*checks, client.is_model_ready(url, "spreading"))),
        "id": answer.id,
        "prediction": answer.outputs[0].as_numpy().tolist(),
    }


if __name__ == "__main__":
    url = sys.argv[1]
    print(json.dumps({"triton": with_triton(url), "kserve": asyncio.run(with_kserve(url))}))
