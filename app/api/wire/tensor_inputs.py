"""An Open Inference Protocol request, and its input tensors as arrays of their declared shapes."""

import math
import struct
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from upriver.app.serving.limits import BatchLimits
from upriver.models.arrays import Floats, Precision
from upriver.models.data.tensors import TensorSpec
from upriver.models.errors import InputError, listing, quoted

_MOST_AXES = 4
_MOST_TENSORS = 16

Size = Annotated[int, Meta(ge=0, le=1 << 40)]
Number = float | None
Data = list[Number | list[Number | list[Number | list[Number]]]]


class Parameters(Struct, frozen=True, gc=False):
    """Those of a request or a tensor. Others are ignored, as the protocol asks."""

    binary_data_size: Size | None = None
    binary_data: bool | None = None
    binary_data_output: bool = False
    fill: float | None = None
    alerted: str | None = None
    alerted_measurement: str | None = None


class InputTensor(Struct, gc=False):
    name: str
    shape: Annotated[list[Size], Meta(min_length=1, max_length=_MOST_AXES)]
    datatype: str
    data: Data | None = None
    parameters: Parameters | None = None


class RequestedOutput(Struct, gc=False):
    name: str
    parameters: Parameters | None = None


class InferenceRequest(Struct, gc=False):
    inputs: Annotated[list[InputTensor], Meta(min_length=1, max_length=_MOST_TENSORS)]
    id: str | None = None
    outputs: Annotated[list[RequestedOutput], Meta(max_length=_MOST_TENSORS)] | None = None
    parameters: Parameters | None = None


NO_PARAMETERS = Parameters()


@dataclass(frozen=True, slots=True)
class StatedInput:
    """An input whose name, type and shape suit the model. Its data is yet to be read."""

    tensor: InputTensor
    shape: tuple[int, ...]
    row_values: int


def state_inputs(
    tensors: list[InputTensor], known: Mapping[str, TensorSpec], dtype: Precision
) -> dict[str, StatedInput]:
    """In the request's order. A model whose readings need the `dtype` float64 also takes FP64."""
    stated: dict[str, StatedInput] = {}
    for tensor in tensors:
        name = tensor.name
        if name not in known or name in stated:
            raise InputError(f"unknown or repeated input {quoted(name)}: give {listing([*known])}")
        if tensor.datatype != "FP32" and not (tensor.datatype == "FP64" and dtype is np.float64):
            raise InputError(f"`{name}` must be FP32, not {quoted(tensor.datatype)}")
        shape = _batch_shape(tensor, known[name])
        stated[name] = StatedInput(tensor, shape, math.prod(shape[1:]))
    for name, spec in known.items():
        if name not in stated and spec.default is None:
            raise InputError(f"the input `{name}` is missing")
    return stated


def read_inputs(
    stated: Mapping[str, StatedInput], binary: bytes, limits: BatchLimits, dtype: Precision
) -> dict[str, Floats]:
    inputs: dict[str, Floats] = {}
    for name, each in stated.items():
        tensor, shape = each.tensor, each.shape
        limits.check(shape[0], each.row_values)
        count, is_double = shape[0] * each.row_values, tensor.datatype == "FP64"
        size = (tensor.parameters or NO_PARAMETERS).binary_data_size
        values = None
        if size is None:
            values = _from_json(tensor.data or [], shape, count, dtype)
        elif size == (8 if is_double else 4) * count <= len(binary):
            sent = np.float64 if is_double else np.float32
            values, binary = np.ndarray(shape, sent, binary[:size]), binary[size:]
        if values is None:
            raise InputError(f"the data of `{name}` does not match its shape, {tensor.shape}")
        inputs[name] = values
    if binary:
        raise InputError(f"the body ends with {len(binary):,} bytes that belong to no input")
    return inputs


def _batch_shape(tensor: InputTensor, spec: TensorSpec) -> tuple[int, ...]:
    """A single row may leave out the batch axis."""
    shape = tuple(tensor.shape) if len(tensor.shape) >= len(spec.shape) else (1, *tensor.shape)
    if not ((shape[0] and shape[1:] == spec.shape[1:]) or spec.fits(shape)):
        sizes = ", ".join(["batch", *map(str, spec.shape[1:])])
        raise InputError(f"`{spec.name}` needs the shape [{sizes}], not {tensor.shape}")
    return shape


def _from_json(
    data: list[Any], shape: tuple[int, ...], count: int, dtype: Precision
) -> Floats | None:
    """Flat or nested. `struct` is quickest for plain numbers; NumPy takes the rest."""
    if len(data) == count and dtype is np.float32:
        try:
            return np.ndarray(shape, np.float32, struct.pack(f"{count}f", *data))
        except (struct.error, OverflowError):
            pass
    with suppress(ValueError, TypeError), np.errstate(over="ignore"):  # infinity is reported later
        values: NDArray[Any] = np.array(data, dtype)
        if values.shape in (shape, shape[1:], (count,)) and values.size == count:
            return values.reshape(shape)
    return None
