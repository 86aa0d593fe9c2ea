"""Probes and metrics."""

import asyncio
import os
from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import REGISTRY, CollectorRegistry, generate_latest, multiprocess
from starlette.exceptions import HTTPException

from upriver.app.api.service import TheService
from upriver.app.serving.metrics import publish

METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

router = APIRouter(tags=["operations"])


@router.get("/health/live")
async def live() -> dict[str, bool]:
    return {"live": True}


@router.get("/health/ready")
async def ready(service: TheService) -> dict[str, bool]:
    """Ready once the first models are warm. An outage of the registry does not change that."""
    if not service.ready:
        raise HTTPException(503, "the first models are still loading")
    return {"ready": True}


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics() -> Response:
    """Prometheus metrics, summed over the workers."""
    publish()
    text = await asyncio.to_thread(_exposition)  # not FastAPI's pool, which an outage can fill
    return PlainTextResponse(text, media_type="text/plain; version=0.0.4")


def _exposition() -> bytes:
    registry = REGISTRY
    if folder := os.environ.get(METRICS_FOLDER):
        _forget_dead_workers(folder)
        registry = CollectorRegistry()
        multiprocess.MultiProcessCollector(registry, folder)  # type: ignore[no-untyped-call]
    return generate_latest(registry)


def _forget_dead_workers(folder: str) -> None:
    for gauges in Path(folder).glob("gauge_livesum_*.db"):
        try:
            os.kill(int(gauges.stem.rpartition("_")[2]), 0)  # signal 0 only asks whether it lives
        except ProcessLookupError:
            gauges.unlink(missing_ok=True)
