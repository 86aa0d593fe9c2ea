"""How much one request may ask, and how much all of them may hold."""

from dataclasses import dataclass

from upriver.models.errors import InputError, UpriverError


class TooLargeError(InputError):
    """A request is past a stated limit."""


class BusyError(UpriverError):
    """The same request may succeed in a moment."""


@dataclass(frozen=True, slots=True)
class BatchLimits:
    signals: int
    values: int

    def check(self, signals: int, nodes: int) -> None:
        """Call before any array is made: a few bytes of sparse request can stand for gigabytes."""
        if signals > self.signals or signals * nodes > self.values:
            raise TooLargeError(
                f"the batch has {signals:,} signals, and this model takes at most "
                f"{min(self.signals, self.values // nodes):,} in one request: send it in pieces"
            )


@dataclass(slots=True)
class RequestMemory:
    """A budget of bytes that requests in progress share. For use on the event loop."""

    budget: int
    held: int = 0


class MemoryClaim:
    """One request's part of the budget."""

    def __init__(self, memory: RequestMemory) -> None:
        self._memory = memory
        self._size = 0

    def take(self, size: int) -> None:
        memory = self._memory
        if memory.held > self._size and memory.held + size > memory.budget:  # one always fits
            raise BusyError("too many large requests are in progress: try again shortly")
        self.add(size)

    def add(self, size: int) -> None:
        """Count bytes that exist already, and that it is too late to refuse."""
        self._size += size
        self._memory.held += size

    def release(self) -> None:
        self.add(-self._size)
