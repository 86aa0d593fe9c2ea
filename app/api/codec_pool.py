"""Where a request is decoded and its answer encoded: on the event loop, or in which thread."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from typing import TypeVar

from upriver.app.api.costs import PER_READ_VALUE, parsing_bytes
from upriver.app.api.messages import Call, Reply, StreamedReply
from upriver.app.api.wire.decoding import DecodedRequest, RequestDecoder
from upriver.app.api.wire.streaming import MOST_VALUES_WHOLE
from upriver.app.serving.limits import BatchLimits, MemoryClaim, TooLargeError
from upriver.app.serving.resolver import LoadedModel
from upriver.app.serving.throttles import TurnThrottle
from upriver.models.arrays import Floats
from upriver.models.errors import InputError

Result = TypeVar("Result")

_LARGEST_BODY_ON_LOOP = 2 << 20
_LARGEST_SMALL_BODY = 256 << 10
_MOST_SMALL_SIGNALS = 1024
# Long enough for a small request to end, and short enough that no long answer is starved.
_PAUSE_SECONDS = 0.02


class Lane(Enum):
    LOOP = auto()
    SMALL = auto()
    LARGE = auto()


class CodecPool:
    """JSON work holds the GIL, so in a thread it stalls the event loop at every socket. Work of a
    few milliseconds therefore runs on the loop itself, one piece in each of its turns. Small work
    that needs a thread, such as reading a short table, never queues behind large work.
    """

    def __init__(self, limits: BatchLimits) -> None:
        self._limits = limits
        self._loop_limits = limits.for_event_loop(_MOST_SMALL_SIGNALS, MOST_VALUES_WHOLE)
        self._small_limits = replace(self._loop_limits, on_event_loop=False)
        # Answers have turns of their own, and so never wait behind a flood of new requests.
        self._decoding, self._encoding = TurnThrottle(1), TurnThrottle(1)
        self._small_threads = ThreadPoolExecutor(2, "small")
        # One each: under the GIL more would be no quicker, and would take more memory.
        self._large_thread = ThreadPoolExecutor(1, "large")
        self._piece_thread = ThreadPoolExecutor(1, "piece")
        self._small_work = 0
        self._piece_turn = asyncio.Lock()

    async def decode(
        self, decoder: RequestDecoder, model: LoadedModel, call: Call, claim: MemoryClaim
    ) -> tuple[DecodedRequest, Lane]:
        """The request, and the first lane that it was small enough for."""
        if len(call.body) <= _LARGEST_BODY_ON_LOOP:
            await self._decoding.wait()
            with suppress(TooLargeError):
                return decoder(model, call, self._loop_limits), Lane.LOOP
        return await self.read(partial(decoder, model, call), call, claim)

    async def read(
        self, reader: Callable[[BatchLimits], Result], call: Call, claim: MemoryClaim
    ) -> tuple[Result, Lane]:
        """Read a body in a thread. A large one claims its memory before each step."""
        if len(call.body) <= _LARGEST_SMALL_BODY:
            with suppress(InputError):  # the full limits decide whether that stands
                small = await self.in_thread(partial(reader, self._small_limits), Lane.SMALL)
                return small, Lane.SMALL

        def read_large() -> Result:
            claim.grow_to(parsed := parsing_bytes(call.body))

            def reserve(values: int) -> None:
                claim.grow_to(parsed + PER_READ_VALUE * values)

            return reader(replace(self._limits, reserve=reserve))

        return await self.in_thread(read_large, Lane.LARGE), Lane.LARGE

    async def encode(
        self, decoded: DecodedRequest, outputs: list[Floats], lane: Lane
    ) -> Reply | StreamedReply:
        if lane is not Lane.LOOP:
            return await self.in_thread(partial(decoded.reply, outputs), lane)
        await self._encoding.wait()
        return decoded.reply(outputs)

    async def in_thread(self, work: Callable[[], Result], lane: Lane) -> Result:
        loop = asyncio.get_running_loop()
        if lane is Lane.LARGE:
            return await loop.run_in_executor(self._large_thread, work)
        with self.ahead_of_streams(lane):
            return await loop.run_in_executor(self._small_threads, work)

    @contextmanager
    def ahead_of_streams(self, lane: Lane) -> Iterator[None]:
        """Long answers pause for small work, which would wait for the GIL at each of its steps."""
        self._small_work += lane is Lane.SMALL
        try:
            yield
        finally:
            self._small_work -= lane is Lane.SMALL

    async def stream(self, pieces: Iterator[bytes]) -> AsyncIterator[bytes]:
        """Each piece is made when the client is ready for it. Long answers take turns."""
        loop = asyncio.get_running_loop()
        while True:
            async with self._piece_turn:
                if self._small_work:
                    await asyncio.sleep(_PAUSE_SECONDS)
                piece = await loop.run_in_executor(self._piece_thread, next, pieces, b"")
            if not piece:
                return
            yield piece
