"""Where a request is decoded and its answer encoded: on the event loop, or in a thread."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from upriver.app.api.messages import Call
from upriver.app.api.wire.exchange import Dialect, Exchange
from upriver.app.inference.directory import LoadedModel
from upriver.app.inference.limits import BatchLimits, TooLargeError

Result = TypeVar("Result")

_BRIEF_BODY = 2 << 20


class Coders:
    """Coding holds the interpreter, and while a thread does that, the loop waits for it at every
    socket. So work of a few milliseconds runs on the loop, one piece in each of its turns.
    """

    def __init__(self, limits: BatchLimits) -> None:
        self._limits, self._brief = limits, limits.brief(signals=1024, values=128 << 10)
        self._turn = asyncio.Lock()
        self._threads = ThreadPoolExecutor(2, "code")  # few, since coding takes much memory

    async def decode(
        self, dialect: Dialect, model: LoadedModel, call: Call
    ) -> tuple[Exchange, bool]:
        """The exchange, and whether it is brief."""
        if len(call.body) <= _BRIEF_BODY:
            with suppress(TooLargeError):
                return await self.run(lambda: dialect(model, call, self._brief), brief=True), True
        return await self.run(lambda: dialect(model, call, self._limits)), False

    async def run(self, work: Callable[[], Result], *, brief: bool = False) -> Result:
        if not brief:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        async with self._turn:
            await asyncio.sleep(0)
            return work()
