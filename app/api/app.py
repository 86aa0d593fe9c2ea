"""The FastAPI application."""

import asyncio
import gc
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any, NoReturn

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from upriver.app.api.fast_path.handler import FastPath
from upriver.app.api.middleware import RequestMiddleware
from upriver.app.api.problems import PROBLEM_TYPE, ProblemDocument, ProtocolError, documented
from upriver.app.api.routes import (
    docs,
    graphs,
    health,
    incidents,
    models,
    predictions,
    protocol,
    readings,
    writes,
)
from upriver.app.api.service import Service
from upriver.app.console import routes as console
from upriver.app.serving.allocator import return_large_blocks
from upriver.app.serving.metrics import keep_publishing

# A fifth of Python's default, so that the event loop waits less for a busy thread.
_SWITCH_SECONDS = 0.001


def create_app(service: Service) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Any]]:
        gc.freeze()  # collections then skip the libraries, and pause for less
        return_large_blocks()
        sys.setswitchinterval(_SWITCH_SECONDS)
        background = asyncio.gather(
            service.preload(), service.models.follow(), service.alerts.work(), keep_publishing()
        )
        yield {"service": service, "fast_path": FastPath(service)}
        background.cancel()
        await asyncio.gather(background, return_exceptions=True)
        service.registry.close()

    app = FastAPI(
        title="Upriver",
        summary="Where will it spread, and where did it start?",
        version=version("upriver"),
        lifespan=lifespan,
        openapi_url=None,
        redirect_slashes=False,
        exception_handlers={
            HTTPException: _leave_to_middleware,
            RequestValidationError: _leave_to_middleware,
        },
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.add_middleware(RequestMiddleware, service=service)
    for group in (predictions, readings, models, writes, graphs, incidents, health):
        app.include_router(group.router, responses=documented(ProblemDocument, PROBLEM_TYPE))
    app.include_router(protocol.router, responses=documented(ProtocolError, "application/json"))
    app.include_router(console.router)
    app.include_router(docs.router)
    app.mount("/docs", docs.swagger_files)
    return app


async def _leave_to_middleware(_: Request, error: Exception) -> NoReturn:
    raise error
