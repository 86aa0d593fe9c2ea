"""Refusing content that would run code or read other files, before any runtime sees it."""

import functools
import importlib.util
from collections.abc import Iterator
from importlib.machinery import PathFinder
from typing import TYPE_CHECKING, Any

from google.protobuf.message import DecodeError, Message

from upriver.models.bundle.bundle import NETWORK
from upriver.models.errors import BundleError, quoted

if TYPE_CHECKING:
    from onnx import ModelProto

_STANDARD_DOMAINS = ("", "ai.onnx")
_PICKLE_STARTS = [bytes([0x80, protocol]) for protocol in range(2, 6)]


def parse_network(network: bytes) -> "ModelProto":
    """Parse `model.onnx`, refusing external data and custom operators wherever they stand."""
    if network[4:8] == b"ORTM":  # ONNX Runtime would read it in a format of its own
        raise BundleError(f"{NETWORK} is in ONNX Runtime's own format, and not ONNX")
    schema = _onnx_schema()
    try:
        model: ModelProto = schema.ModelProto.FromString(network)
    except DecodeError as error:
        raise wrong_format(NETWORK, network, "an ONNX file", error) from error
    for part in _parts(model):
        if isinstance(part, schema.TensorProto) and (part.data_location or part.external_data):
            raise BundleError(
                f"the network's tensor {quoted(str(part.name))} has external data, "
                "and a bundle may read no other file"
            )
        if isinstance(part, schema.NodeProto) and part.domain not in _STANDARD_DOMAINS:
            operator = quoted(f"{part.domain}.{part.op_type}")
            raise BundleError(f"the network has the custom operator {operator}: use standard ONNX")
    return model


def wrong_format(what: str, content: bytes, expected: str, detail: object) -> BundleError:
    if content[:2] in _PICKLE_STARTS:
        detail = "it looks like a pickle, which could run code and is never loaded"
    return BundleError(f"{what} is not {expected}: {detail}")


def _parts(message: Message) -> Iterator[Any]:
    """Every message at any depth, which takes in subgraphs, functions and attributes."""
    yield message
    if message.DESCRIPTOR.name == "TensorProto":
        return  # listing its fields would copy its data
    for field, value in message.ListFields():
        if field.message_type:
            for child in [value] if isinstance(value, Message) else value:
                yield from _parts(child)


@functools.cache
def _onnx_schema() -> Any:
    """ONNX's protobuf classes alone. The whole package would slow every start."""
    package: Any = importlib.util.find_spec("onnx")
    spec: Any = PathFinder.find_spec("onnx_ml_pb2", package.submodule_search_locations)
    schema = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(schema)
    return schema
