"""Prediction requests to one version of a served model, written in its node order."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import orjson

from upriver.app.api.messages import JSON_LENGTH
from upriver.app.api.schemas import ModelDetails
from upriver.app.client.transport import Transport
from upriver.app.inference.inputs import InputReader
from upriver.app.inference.screening import NO_READINGS
from upriver.models.arrays import Floats
from upriver.models.bundle.contracts import ROUTES, Task
from upriver.models.notices import NoticeLog

log = NoticeLog(__name__)

_RAW = {"content-type": "application/octet-stream"}
_JSON = {"content-type": "application/json"}
_JSON_LENGTH = JSON_LENGTH.decode()
# A longer batch goes in pieces, which stay within the service's default limits even as JSON.
_ROWS_PER_REQUEST = 10_000
_VALUES_PER_REQUEST = 1_000_000


class AliasMovedError(Exception):
    """Another version answered than the one in whose node order the request was written."""


class ModelSession:
    def __init__(self, transport: Transport, path: str) -> None:
        self._transport, self._path = transport, path
        self.manifest = ModelDetails.model_validate_json(transport.request("GET", path).content)
        self.reader = InputReader.uncentred(self.manifest)
        self.answer_dtype = np.float64 if self.manifest.output_levels else np.float32

    def pieces(self, rows: int, row_values: int | None = None) -> Iterator[slice]:
        row_values = row_values or self.reader.row_values
        step = min(_ROWS_PER_REQUEST, max(1, _VALUES_PER_REQUEST // row_values))
        return (slice(start, start + step) for start in range(0, rows, step))

    def post_raw(self, task: Task, rows: Floats) -> Floats:
        """`[batch, values]`, with no JSON either way unless large levels need its digits."""
        if self.manifest.levels or self.manifest.output_levels:
            return np.array(self.post(task, rows, {})["signals"], self.answer_dtype)
        path = f"{self._path}/{ROUTES[task]}"
        response = self._transport.request("POST", path, content=rows.tobytes(), headers=_RAW)
        self._require_version(int(response.headers["upriver-version"]))
        _relay(orjson.loads(response.headers.get("upriver-notices", "[]")))
        return np.frombuffer(response.content, "<f4").reshape(len(rows), -1)

    def post(self, task: Task, rows: Floats, options: dict[str, Any]) -> dict[str, Any]:
        """Raw, with the options in the query, unless one is a list or the rows are float64."""
        listed = any(isinstance(value, list | np.ndarray | None) for value in options.values())
        is_declared = math.prod(rows.shape[1:]) == self.reader.row_values
        if listed or rows.dtype == np.float64 or not is_declared:
            return self.post_json(
                task, {"signals" if rows.ndim == 2 else "windows": rows, **options}
            )
        headers = _RAW | {"accept": "application/json"}
        return self._answer(task, content=rows.tobytes(), params=options, headers=headers)

    def post_json(self, task: Task, fields: dict[str, Any]) -> dict[str, Any]:
        body = orjson.dumps(fields, np.ndarray.tolist, orjson.OPT_SERIALIZE_NUMPY)
        return self._answer(task, content=body, headers=_JSON)

    def infer(self, inputs: Mapping[str, Floats], outputs: Sequence[str]) -> list[Floats]:
        """Several inputs and outputs as binary tensors, which only `/v2` carries."""
        described = [
            {
                "name": name,
                "shape": values.shape,
                "datatype": f"FP{8 * values.itemsize}",
                "parameters": {"binary_data_size": values.nbytes},
            }
            for name, values in inputs.items()
        ]
        wanted = [{"name": name, "parameters": {"binary_data": True}} for name in outputs]
        head = orjson.dumps({"inputs": described, "outputs": wanted})
        body = b"".join([head, *(values.tobytes() for values in inputs.values())])
        path, headers = f"/v2{self._path.removeprefix('/v1')}/infer", {_JSON_LENGTH: str(len(head))}
        response = self._transport.request("POST", path, content=body, headers=headers)

        start = int(response.headers[_JSON_LENGTH])
        answer = orjson.loads(response.content[:start])
        self._require_version(int(answer["model_version"]))
        _relay(answer.get("parameters", {}).get("notices", "").splitlines())
        arrays: list[Floats] = []
        for tensor in answer["outputs"]:
            dtype: Any = np.float64 if tensor["datatype"] == "FP64" else np.float32
            arrays.append(np.ndarray(tensor["shape"], dtype, response.content, start))
            start += arrays[-1].nbytes
        return arrays

    def _answer(self, task: Task, **sent: Any) -> dict[str, Any]:
        response = self._transport.request("POST", f"{self._path}/{ROUTES[task]}", **sent)
        answer: dict[str, Any] = orjson.loads(response.content)
        self._require_version(answer["version"])
        _relay(answer.get("notices", []))
        return answer

    def _require_version(self, version: int) -> None:
        if version != self.manifest.version:
            raise AliasMovedError


def _relay(notices: list[str]) -> None:
    for text in notices:
        # The client has reported empty rows itself, and not by their numbers within one piece.
        if not text.startswith(NO_READINGS):
            log.warning(text)


def joined(answers: list[dict[str, Any]], field: str) -> list[Any]:
    """One field's rows, over the answers to all the pieces of a batch."""
    return [row for answer in answers for row in answer.get(field, ())]
