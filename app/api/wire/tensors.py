"""The Open Inference Protocol on the wire, with its binary tensor extension."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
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
    read_inputs,
)
from upriver.app.inference.query import ModelInfo, Query
from upriver.app.serving.limits import BatchLimits
from upriver.models.arrays import Floats
from upriver.models.bundle.manifest import Manifest
from upriver.models.data.tensors import ANY, TensorSpec
from upriver.models.errors import InputError, listing, quoted

if TYPE_CHECKING:
    from upriver.app.serving.resolver import LoadedModel

_MOST_DIGITS = 12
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


@dataclass(frozen=True)
class ServedTensors:
    forms: list[dict[str, TensorSpec]]
    """The ways to give the inputs, each told by the name of its first. Metadata shows the first."""
    outputs: dict[str, ServedOutput]

    @property
    def inputs(self) -> dict[str, TensorSpec]:
        return self.forms[0]

    def form_of(self, request: InferenceRequest) -> dict[str, TensorSpec]:
        names = [tensor.name for tensor in request.inputs]
        return next((form for form in self.forms[1:] if next(iter(form)) in names), self.inputs)

    def describe_inputs(self) -> list[dict[str, Any]]:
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
                [{spec.name: spec for spec in form} for form in self._inputs(model.manifest)],
                {output.name: output for output in self._outputs(model.manifest)},
            )
        return served


class DecodedTensors:
    def __init__(
        self, protocol: TensorProtocol, model: "LoadedModel", call: Call, limits: BatchLimits
    ) -> None:
        info = model.predictor.info
        served = protocol.served(info)
        text, binary = _split(call)
        request = decode_json(_DECODER, text, 2 * limits.values)
        form = served.form_of(request)
        inputs = read_inputs(request.inputs, binary, form, limits, info.reader.dtype)
        self._is_exact = request.inputs[0].datatype == "FP64"
        parameters = request.parameters or NO_PARAMETERS
        self._model, self._id, self._outputs = model, request.id, served.outputs
        self._in_binary = _read_outputs(request, served.outputs, parameters.binary_data_output)
        first = next(iter(form))
        read = info.reader.from_tensor if first == info.input_names[0] else info.reader.from_signals
        readings = read(inputs.pop(first), parameters.fill)
        arguments = TensorArguments(readings, inputs, parameters, self._in_binary, limits)
        self.query = protocol.query(info, arguments)

    def reply(self, outputs: list[Floats]) -> Reply | StreamedReply:
        answer, model = self.query.answer(outputs), self._model
        tensors, attachments = [], []
        for name, in_binary in self._in_binary.items():
            output = self._outputs[name]
            values = getattr(answer, output.field)
            tensor = output.describe(len(values))
            if self._is_exact and values.dtype == np.float64:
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
        if self._id is not None:
            fields["id"] = self._id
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
