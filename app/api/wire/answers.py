"""What the answers of the `/v1` prediction routes are made from."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
import orjson
from pydantic import BaseModel, ConfigDict

from upriver.app.api.messages import BINARY, Reply
from upriver.app.api.wire.streaming import ENTRIES_AT_ONCE, NUMPY
from upriver.models.arrays import Floats, Indices
from upriver.models.graph.graph import Graph
from upriver.models.notices import NoticeLog

if TYPE_CHECKING:
    from upriver.app.serving.resolver import LoadedModel

log = NoticeLog(__name__)

NOTICES_HEADER = b"upriver-notices"
# Proxies refuse a response whose headers pass 4 KiB.
_LONGEST_HEADER = 3000

_templates: WeakKeyDictionary[Graph, bytes] = WeakKeyDictionary()


class AnswerSchema(BaseModel):
    """The shape of an answer, as OpenAPI shows it."""

    model_config = ConfigDict(use_attribute_docstrings=True, defer_build=True)


class FromModel(AnswerSchema):
    model: str
    version: int


class WithNotices(AnswerSchema):
    notices: list[str] = []
    """What was left out, converted or out of range. It is absent if nothing was."""


def raw_reply(model: "LoadedModel", rows: Floats) -> Reply:
    origin = (b"upriver-model", model.name.encode()), (b"upriver-version", b"%d" % model.version)
    return Reply(narrowed(rows).tobytes(), BINARY + origin)


def narrowed(rows: Floats) -> Floats:
    """For replies in float32. Only a model with large levels answers in float64."""
    if rows.dtype != np.float64:
        return rows
    log.warning("The answer is rounded to float32, too coarse for its large levels. Ask for JSON.")
    return rows.astype(np.float32)


def notices_header(texts: list[str]) -> bytes:
    """A JSON list in ASCII, cut short to fit."""
    shown = len(texts)
    header = json.dumps(texts)
    while len(header) > _LONGEST_HEADER:
        shown -= 1
        header = json.dumps([*texts[:shown], "Ask for JSON to see more notices."])
    return header.encode()


def by_name(nodes: Sequence[str], row: Any, kept: Indices) -> orjson.Fragment:
    if len(kept) > ENTRIES_AT_ONCE:  # in one call, the GIL would be held for too long
        blocks = np.array_split(kept, 1 + len(kept) // ENTRIES_AT_ONCE)
        parts = (orjson.dumps(by_name(nodes, row, block))[1:-1] for block in blocks)
        return orjson.Fragment(b"{%b}" % b",".join(parts))
    names = [nodes[node] for node in kept.tolist()]
    return orjson.Fragment(orjson.dumps(dict(zip(names, row[kept], strict=True)), option=NUMPY))


def names_template(graph: Graph) -> bytes:
    """`{"a":%b,"b":%b}`. Filling it is quicker than encoding the same names for every answer."""
    template = _templates.get(graph)
    if template is None:
        blanks = orjson.dumps(dict.fromkeys(graph.nodes, orjson.Fragment(b"\0")))  # JSON has no NUL
        template = _templates[graph] = blanks.replace(b"%", b"%%").replace(b"\0", b"%b")
    return template


def fill_template(template: bytes, row: Floats) -> orjson.Fragment:
    return orjson.Fragment(template % tuple(orjson.dumps(row, option=NUMPY)[1:-1].split(b",")))
