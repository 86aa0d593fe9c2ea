"""Serving the console's files. They hold no data, so they need no token."""

from pathlib import Path
from typing import Literal

from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

router = APIRouter(include_in_schema=False)

_FILES = StaticFiles(directory=Path(__file__).parent)
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",  # the browser refuses to parse any string as HTML
)
_HEADERS = {
    "content-security-policy": "; ".join(_POLICY),
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",  # or an upgrade could mix old modules with new
}


@router.get("/")
async def page(request: Request) -> Response:
    return await file("page", "index.html", request)


@router.get("/console/{folder}/{name}")
async def file(folder: Literal["page", "vendor"], name: str, request: Request) -> Response:
    response = await _FILES.get_response(f"{folder}/{name}", request.scope)
    response.headers.update(_HEADERS)
    return response
