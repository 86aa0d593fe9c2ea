"""The parts of one serving process, put together from the settings."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Annotated

from fastapi import Depends, Request

from upriver.app.alerts.responder import AlertResponder
from upriver.app.api.access_log import AccessLog
from upriver.app.api.auth import Auth
from upriver.app.api.codec_pool import CodecPool
from upriver.app.inference.predictor import Predictor
from upriver.app.inference.runtimes import cpu_quota
from upriver.app.registry.errors import LostCatalogueError, UnavailableError
from upriver.app.registry.registry import Registry
from upriver.app.serving.cache import NetworkCache
from upriver.app.serving.limits import BatchLimits, RequestMemory
from upriver.app.serving.resolver import Resolver
from upriver.app.settings import MEGABYTE, Settings
from upriver.models.errors import UpriverError

PRELOADED_MODELS = 8
_UPLOADS_AT_ONCE = 4

logger = logging.getLogger(__name__)


class Service:
    def __init__(self, settings: Settings) -> None:
        self.registry = Registry.open(settings.data_dir, settings.database_url, settings.store_url)
        try:
            self.registry.require_catalogue()
        except LostCatalogueError:
            raise
        except UnavailableError as error:  # the first upload looks again
            logger.warning("cannot look into the store: %s", error)
        self.auth = Auth(settings)
        self.access_log = AccessLog(settings.access_log)

        threads = settings.threads or max(1, cpu_quota() // settings.workers)
        load = partial(Predictor.load, device=settings.device, threads=threads)
        self._model_budget = int(settings.model_memory_mb * MEGABYTE)
        self.networks = NetworkCache(load, self._model_budget, settings.max_queue)
        self.models = Resolver(self.registry, self.networks)
        self.alerts = AlertResponder(settings, self.registry.database, self.models)
        self.ready = False

        self.largest_body = int(settings.max_body_mb * MEGABYTE)
        self.largest_upload = int(settings.max_upload_mb * MEGABYTE)
        self.limits = BatchLimits(settings.max_batch, settings.max_values)
        self.memory = RequestMemory(int(settings.request_memory_mb * MEGABYTE))
        self.codecs = CodecPool(self.limits)
        self.uploaders = ThreadPoolExecutor(_UPLOADS_AT_ONCE, "upload")

    async def preload(self) -> None:
        """Load the first few live models, so that a new replica is warm when it reports ready."""
        try:
            listed = await asyncio.to_thread(self.registry.list_models, limit=PRELOADED_MODELS)
            for model in listed:
                if model.live and self.networks.size < self._model_budget / 2:
                    await self._preload(model.name)
        except UpriverError as error:
            logger.warning("models will load on first use: %s", error)
        finally:
            self.ready = True
        try:
            await asyncio.to_thread(self.registry.write_records, only_missing=True)
        except UpriverError as error:
            logger.warning("the store lacks records of some models: %s", error)

    async def _preload(self, name: str) -> None:
        try:
            await self.models.get(name)
        except UpriverError as error:  # it must not keep the others from loading
            logger.error("%s cannot be served: %s", name, error)


async def _service(request: Request) -> Service:
    service: Service = request.state.service
    return service


TheService = Annotated[Service, Depends(_service)]
