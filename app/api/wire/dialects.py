"""The prediction routes, each with the form that it speaks."""

from collections.abc import Mapping

from upriver.app.api.wire.answers import DiffusionExchange, SourceExchange
from upriver.app.api.wire.exchange import Dialect
from upriver.app.api.wire.tensors import TensorExchange

DIFFUSION = "/v1/models/{ref}/diffusion"
SOURCES = "/v1/models/{ref}/sources"
PROTOCOL_MODEL = "/v2/models/{ref}"
PROTOCOL_VERSION = "/v2/models/{ref}/versions/{version}"

DIALECTS: dict[str, Dialect] = {
    DIFFUSION: DiffusionExchange,
    SOURCES: SourceExchange,
    f"{PROTOCOL_MODEL}/infer": TensorExchange,
    f"{PROTOCOL_VERSION}/infer": TensorExchange,
}


def reference(path_parameters: Mapping[str, str]) -> str:
    """The protocol's `{m}/versions/{v}` is our `m@v`."""
    ref, version = path_parameters["ref"], path_parameters.get("version")
    return ref if version is None else f"{ref}@{version}"
