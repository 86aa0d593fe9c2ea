"""The Open Inference Protocol on the wire, with its binary tensor extension."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import msgspec
import numpy as np
import orjson

from upriver.app.api.messages import BINARY, JSON_LENGTH, Call, Headers, Reply, StreamedReply
from upriver.app.api.wire.answers import narrowed
from upriver.app.api.wire.decoding import decode_json
from upriver.app.api.wire.streaming import json_reply
from upriver.app.api.wire.tensor_inputs import (
    NO_PARAMETERS,
    InferenceRequest,
    Parameters,
    StatedInput,
    read_inputs,
    state_inputs,
)
from upriver.app.inference.query import ModelInfo, Query
from upriver.app.serving.limits import BatchLimits
from upriver.models.arrays import Floats, Precision
from upriver.models.bundle.manifest import Manifest
from upriver.models.data.tensors import ANY, TensorSpec
from upriver.models.errors import InputError, listing, quoted

if TYPE_CHECKING:
    from upriver.app.serving.resolver import LoadedModel

_MOST_DIGITS = 12
# Before binary tensors, a client mostly sends the same short text each time.
_TEXTS_KEPT = 16
_LONGEST_TEXT_KEPT = 1 << 10
_DECODER = msgspec.json.Decoder(InferenceRequest)


@dataclass(frozen=True, slots=True)
class ServedOutput:
    name: str
    field: str
    """The field of the task's answer that holds it."""
    row_shape: tuple[int, ...]
    datatype: str = "FP32"
    by_default: bool = True
    """Whether it is sent when the request names no outputs."""

    def describe(self, rows: int = -1) -> dict[str, Any]:
        return {"name": self.name, "datatype": self.datatype, "shape": [rows, *self.row_shape]}


@dataclass(slots=True)
class TensorArguments:
    readings: Floats
    """The first input, checked and filled."""
    others: dict[str, Floats]
    """The other inputs that were given, checked only for their shapes."""
    parameters: Parameters
    wanted: Collection[str]
    limits: BatchLimits


@dataclass(frozen=True, slots=True)
class _Stated:
    """What a request's JSON text asks of a model. Requests with the same text may share it."""

    inputs: dict[str, StatedInput]
    first: str
    """The input that holds the readings."""
    is_exact: bool
    in_binary: dict[str, bool]
    """For each output wanted."""
    parameters: Parameters
    id: str | None


class ServedTensors:
    """`forms` are the ways to give the inputs, each told by the name of its first input."""

    def __init__(
        self, forms: list[list[TensorSpec]], outputs: list[ServedOutput], dtype: Precision
    ) -> None:
        self._forms = [{spec.name: spec for spec in form} for form in forms]
        self.inputs, self._dtype = self._forms[0], dtype
        self.outputs = {output.name: output for output in outputs}
        self.recall = lru_cache(_TEXTS_KEPT)(self.read)

    def read(self, text: bytes, most_values: int) -> _Stated:
        request = decode_json(_DECODER, text, most_values)
        names = [tensor.name for tensor in request.inputs]
        form = next((form for form in self._forms[1:] if next(iter(form)) in names), self.inputs)
        parameters = request.parameters or NO_PARAMETERS
        return _Stated(
            state_inputs(request.inputs, form, self._dtype),
            next(iter(form)),
            request.inputs[0].datatype == "FP64",
            _read_outputs(request, self.outputs, parameters.binary_data_output),
            parameters,
            request.id,
        )

    def describe_inputs(self) -> list[dict[str, Any]]:
        """In the first form."""
        return [
            {"name": name, "datatype": "FP32", "shape": [-1 if n == ANY else n for n in spec.shape]}
            for name, spec in self.inputs.items()
        ]


def _declared_inputs(manifest: Manifest) -> list[list[TensorSpec]]:
    return [list(manifest.signature.inputs)]


class TensorProtocol:
    """A task's part: what its answers hold, and how tensors become its query."""

    def __init__(
        self,
        outputs: Callable[[Manifest], list[ServedOutput]],
        query: Callable[[ModelInfo, TensorArguments], Query[Any]],
        inputs: Callable[[Manifest], list[list[TensorSpec]]] = _declared_inputs,
    ) -> None:
        self._inputs, self._outputs, self.query = inputs, outputs, query
        self._served: WeakKeyDictionary[ModelInfo, ServedTensors] = WeakKeyDictionary()

    def served(self, model: ModelInfo) -> ServedTensors:
        served = self._served.get(model)
        if served is None:
            served = self._served[model] = ServedTensors(
                self._inputs(model.manifest), self._outputs(model.manifest), model.reader.dtype
            )
        return served


class DecodedTensors:
    def __init__(
        self, protocol: TensorProtocol, model: "LoadedModel", call: Call, limits: BatchLimits
    ) -> None:
        info = model.predictor.info
        served = protocol.served(info)
        text, binary = _split(call)
        is_repeated = binary and len(text) <= _LONGEST_TEXT_KEPT
        stated = (served.recall if is_repeated else served.read)(text, 2 * limits.values)
        self._model, self._stated, self._outputs = model, stated, served.outputs
        inputs = read_inputs(stated.inputs, binary, limits, info.reader.dtype)
        is_declared = stated.first == info.input_names[0]
        read = info.reader.from_tensor if is_declared else info.reader.from_signals
        readings = read(inputs.pop(stated.first), stated.parameters.fill)
        arguments = TensorArguments(readings, inputs, stated.parameters, stated.in_binary, limits)
        self.query = protocol.query(info, arguments)

    def reply(self, outputs: list[Floats]) -> Reply | StreamedReply:
        answer, model, stated = self.query.answer(outputs), self._model, self._stated
        tensors, attachments = [], []
        for name, in_binary in stated.in_binary.items():
            output = self._outputs[name]
            values = getattr(answer, output.field)
            tensor = output.describe(len(values))
            if stated.is_exact and values.dtype == np.float64:
                tensor["datatype"] = "FP64"
            else:
                values = narrowed(values)
            if in_binary:
                tensor["parameters"] = {"binary_data_size": values.nbytes}
                attachments.append(np.ascontiguousarray(values).data)
            else:
                tensor["data"] = values.ravel()
            tensors.append(tensor)
        fields = {"model_name": model.name, "model_version": str(model.version), "outputs": tensors}
        if stated.id is not None:
            fields["id"] = stated.id
        if not attachments:
            return json_reply(fields, outputs[0].size)
        text = orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)
        return Reply(b"".join([text, *attachments]), (*BINARY, (JSON_LENGTH, b"%d" % len(text))))


def stated_json_length(headers: Headers) -> int | None:
    length = headers.get(JSON_LENGTH, b"")
    return int(length) if length.isdigit() and len(length) <= _MOST_DIGITS else None


def _split(call: Call) -> tuple[bytes, bytes]:
    if JSON_LENGTH not in call.headers:
        return call.body, b""
    length = stated_json_length(call.headers)
    if length is None or length > len(call.body):
        raise InputError("Inference-Header-Content-Length must be the length of the body's JSON")
    return call.body[:length], call.body[length:]


def _read_outputs(
    request: InferenceRequest, known: dict[str, ServedOutput], in_binary: bool
) -> dict[str, bool]:
    """For each output wanted, whether it goes in binary."""
    if not request.outputs:
        return {name: in_binary for name, output in known.items() if output.by_default}
    wanted = {}
    for output in request.outputs:
        if output.name not in known:
            raise InputError(f"unknown output {quoted(output.name)}: ask for {listing([*known])}")
        chosen = (output.parameters or NO_PARAMETERS).binary_data
        wanted[output.name] = in_binary if chosen is None else chosen
    return wanted
