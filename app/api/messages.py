"""A whole request and a whole response, light enough to make for every prediction."""

from dataclasses import dataclass

Headers = dict[bytes, bytes]
HeaderLines = tuple[tuple[bytes, bytes], ...]

JSON: HeaderLines = ((b"content-type", b"application/json"),)
BINARY: HeaderLines = ((b"content-type", b"application/octet-stream"),)


@dataclass(slots=True)
class Call:
    headers: Headers
    query_string: bytes
    body: bytes


@dataclass(slots=True)
class Reply:
    body: bytes
    headers: HeaderLines = JSON
    status: int = 200
