"""Puts what is reported while a request is decoded and answered into its reply."""

from itertools import chain
from typing import TYPE_CHECKING

import orjson

from upriver.app.api.messages import JSON_LENGTH, Call, Reply, StreamedReply
from upriver.app.api.wire.answers import NOTICES_HEADER, notices_header
from upriver.app.api.wire.decoding import RequestDecoder
from upriver.app.api.wire.tensors import DecodedTensors
from upriver.app.serving.limits import BatchLimits
from upriver.app.serving.reading_metrics import COUNTS
from upriver.models.arrays import Floats
from upriver.models.notices import Notices

if TYPE_CHECKING:
    from upriver.app.serving.resolver import LoadedModel


class NoticedRequest:
    """Wraps any task's decoder. Each request has notices of its own, which are not logged."""

    __slots__ = ("_decoded", "_notices", "query")

    def __init__(
        self, decoder: RequestDecoder, model: "LoadedModel", call: Call, limits: BatchLimits
    ) -> None:
        counts = COUNTS[model.name]
        counts.requests += 1
        self._notices = Notices(True, counts)
        self._decoded = self._notices.during(decoder, model, call, limits)
        self.query = self._decoded.query

    def reply(self, outputs: list[Floats]) -> Reply | StreamedReply:
        notices = self._notices
        reply = notices.during(self._decoded.reply, outputs)
        if not notices.texts:
            return reply
        is_protocol = isinstance(self._decoded, DecodedTensors)
        if isinstance(reply, StreamedReply):
            field = _as_parameters(notices.texts) if is_protocol else {"notices": notices.texts}
            start = b"%b,%b" % (orjson.dumps(field)[:-1], next(reply.pieces)[1:])
            return StreamedReply(chain([start], reply.pieces))
        if is_protocol:
            return _with_parameter(reply, notices.texts)
        if b"json" in reply.headers[0][1]:
            return Reply(_with_field(reply.body, {"notices": notices.texts}), reply.headers)
        return Reply(reply.body, (*reply.headers, (NOTICES_HEADER, notices_header(notices.texts))))


def _as_parameters(texts: list[str]) -> object:
    """The protocol's parameters cannot be lists, so each notice is a line."""
    return {"parameters": {"notices": "\n".join(texts)}}


def _with_parameter(reply: Reply, texts: list[str]) -> Reply:
    headers = dict(reply.headers)
    length = int(headers.get(JSON_LENGTH, len(reply.body)))
    text = _with_field(reply.body[:length], _as_parameters(texts))
    if JSON_LENGTH in headers:
        headers[JSON_LENGTH] = b"%d" % len(text)
    return Reply(text + reply.body[length:], tuple(headers.items()))


def _with_field(json_object: bytes, field: object) -> bytes:
    return b"%b,%b" % (json_object[:-1], orjson.dumps(field)[1:])
