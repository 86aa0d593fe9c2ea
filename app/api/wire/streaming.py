"""Long JSON answers, made a piece at a time.

As text, an answer is many times the size of its arrays, and encoding it holds the GIL. In pieces it
takes little memory, and other requests get their turns in between.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import orjson

from upriver.app.api.messages import Reply, StreamedReply

MOST_VALUES_WHOLE = 128 << 10
"""An answer that is made from more values than this is streamed."""
ENTRIES_AT_ONCE = 2048
_PIECE_BYTES = 128 << 10
NUMPY = orjson.OPT_SERIALIZE_NUMPY


def json_reply(fields: dict[str, Any], values: int) -> Reply | StreamedReply:
    """`fields` may hold arrays, and iterators, which become lists."""
    if values <= MOST_VALUES_WHOLE:
        return Reply(orjson.dumps(fields, list, NUMPY))
    return StreamedReply(_gathered(_parts(fields)))


def entries(block: list[Any]) -> orjson.Fragment:
    """Successive entries of a list, which an iterator can give as one. It must not be empty."""
    return orjson.Fragment(_inside(block))


def _parts(value: Any) -> Iterator[bytes]:
    is_array = isinstance(value, np.ndarray)
    if isinstance(value, dict) and len(value) > ENTRIES_AT_ONCE:
        blocks = _blocks(value.items())
        yield from _enclosed(b"{", ([_inside(dict(block))] for block in blocks), b"}")
    elif isinstance(value, dict):
        yield from _enclosed(b"{", (_field(*each) for each in value.items()), b"}")
    elif (isinstance(value, list | tuple) or is_array) and len(value) > ENTRIES_AT_ONCE:
        starts = range(0, len(value), ENTRIES_AT_ONCE)
        yield from _enclosed(
            b"[", ([_inside(value[i : i + ENTRIES_AT_ONCE])] for i in starts), b"]"
        )
    elif isinstance(value, Iterator | list) or (is_array and value.size > ENTRIES_AT_ONCE):
        yield from _enclosed(b"[", map(_parts, value), b"]")
    else:
        yield orjson.dumps(value, list, NUMPY)


def _field(name: str, value: Any) -> Iterator[bytes]:
    yield orjson.dumps(name) + b":"
    yield from _parts(value)


def _enclosed(start: bytes, members: Iterable[Iterable[bytes]], end: bytes) -> Iterator[bytes]:
    yield start
    for position, member in enumerate(members):
        if position:
            yield b","
        yield from member
    yield end


def _blocks(items: Iterable[Any]) -> Iterator[list[Any]]:
    remaining = iter(items)
    while block := list(islice(remaining, ENTRIES_AT_ONCE)):
        yield block


def _inside(block: Any) -> bytes:
    return orjson.dumps(block, list, NUMPY)[1:-1]


def _gathered(parts: Iterator[bytes]) -> Iterator[bytes]:
    piece = bytearray()
    for part in parts:
        piece += part
        if len(piece) >= _PIECE_BYTES:
            yield bytes(piece)
            piece.clear()
    if piece:
        yield bytes(piece)
