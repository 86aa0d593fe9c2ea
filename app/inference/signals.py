"""From readings as users give them to the rows that a network takes, with every check."""

import struct
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from upriver.models.arrays import Floats, Indices
from upriver.models.bundle.manifest import Manifest
from upriver.models.errors import InputError, listing, quoted, unknown_node
from upriver.models.graph.graph import Graph

Signal = Sequence[float | None] | Mapping[str, float | None]
Signals = ArrayLike | Signal | Sequence[Signal]

_LARGEST = float(np.finfo(np.float32).max)
_LONGEST_NAME_KEPT = 1000


def all_finite(values: Floats) -> bool:
    return b"\0" not in np.isfinite(values).tobytes()  # a third of the time of `.all()`


class SignalReader:
    """Gives `[batch, nodes]` float32, with NaN for what is unobserved."""

    def __init__(self, manifest: Manifest, graph: Graph) -> None:
        self._graph = graph
        self._size = len(graph)
        self._pack = struct.Struct(f"{self._size}f").pack
        self._in_order = itemgetter(*graph.nodes)
        # Finding a near name costs hundreds of predictions, and clients repeat their mistakes.
        self._unknown = lru_cache(64)(partial(unknown_node, nodes=graph.nodes))
        self._required = np.full(self._size, not manifest.accepts_gaps)
        self._required[self.positions(manifest.ignored)] = False

    def read(self, signals: Signals, fill: float | None, *, any_gaps: bool = False) -> Floats:
        rows = self._rows(signals)
        if fill is not None and not abs(fill) <= _LARGEST:
            raise InputError("`fill` must be a finite number within the range of float32")
        if all_finite(rows):
            return rows
        if (infinite := np.isinf(rows)).any():
            raise InputError(f"infinity, or a value too large for float32, {self._at(infinite)}")
        gaps = np.isnan(rows)
        if fill is not None:
            return np.where(gaps, np.float32(fill), rows)
        if not any_gaps and (missing := gaps & self._required).any():
            raise InputError(
                f"no value (left out, null or NaN) {self._at(missing)}. This model was not trained "
                "for gaps: give those nodes a value, or set `fill`"
            )
        return rows

    def positions(self, names: Sequence[str]) -> Indices:
        try:
            return np.fromiter(map(self._graph.positions.__getitem__, names), np.int64, len(names))
        except KeyError:
            return np.array([self.position(str(name)) for name in names])

    def position(self, name: str) -> int:
        if name not in self._graph.positions:
            raise InputError(str(self._unknown(name[:_LONGEST_NAME_KEPT])))
        return self._graph.positions[name]

    def _rows(self, signals: Any) -> Floats:
        if isinstance(signals, dict):
            signals = (signals,)
        elif not isinstance(signals, (list, tuple)):
            return self._from_array(signals)
        elif not signals or not hasattr(signals[0], "__len__"):
            signals = (signals,)
        packed = b"".join(map(self._packed, signals))
        return np.ndarray((len(signals), self._size), np.float32, packed)

    def _packed(self, signal: Any) -> bytes:
        """One signal as float32. `struct` is quickest for a whole one; NumPy takes the rest."""
        if isinstance(signal, dict):
            if len(signal) == self._size > 1:
                try:
                    return self._pack(*self._in_order(signal))
                except (KeyError, struct.error, OverflowError):
                    pass
            return self._by_name(list(signal), [list(signal.values())]).tobytes()
        if isinstance(signal, list):
            try:
                return self._pack(*signal)
            except (struct.error, OverflowError):
                pass
        rows = self._from_array(signal)
        if len(rows) != 1:
            raise InputError("each signal of a batch must be one row of numbers")
        return rows.tobytes()

    def _from_array(self, values: Any) -> Floats:
        if hasattr(values, "columns"):  # a data frame is matched by name, never by position
            return self._by_name(list(values.columns), values)
        if hasattr(values, "keys"):
            return self._rows(dict(values))
        rows = _as_floats(values)
        if rows.ndim not in (1, 2) or not len(np.atleast_2d(rows)):
            raise InputError(f"signals need the shape [batch, nodes], not {list(rows.shape)}")
        if rows.shape[-1] != self._size:
            raise InputError(
                f"a signal needs {self._size} values, one for each node, but has {rows.shape[-1]}"
            )
        return rows.reshape(-1, self._size)

    def _by_name(self, names: Sequence[str], values: Any) -> Floats:
        rows = np.full((len(values), self._size), np.nan, np.float32)
        rows[:, self.positions(names)] = _as_floats(values)
        return rows

    def _at(self, faulty: Any) -> str:
        row = int(faulty.any(axis=1).argmax())
        names = [self._graph.nodes[node] for node in np.flatnonzero(faulty[row])]
        nodes = f"node {quoted(names[0])}" if len(names) == 1 else f"nodes {listing(names)}"
        return f"for {nodes}" + (f" in signal {row + 1}" if len(faulty) > 1 else "")


def _as_floats(values: Any) -> Floats:
    try:
        with np.errstate(over="ignore"):  # an overflow is reported with its node, as infinity
            return np.asarray(values, dtype=np.float32)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"a signal must hold only numbers: {error}") from error
