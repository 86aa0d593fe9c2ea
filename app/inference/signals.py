"""From readings as users give them to the rows that a network takes, with every check.

Exact names and plain numbers take a quick path. All else goes through the readers that training
uses, which are imported only then, since Polars is slow to import.
"""

import struct
from collections.abc import Sequence
from functools import cached_property, lru_cache, partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from upriver.app.inference.forms import Signals, is_named, is_table
from upriver.app.inference.screening import Screen
from upriver.app.inference.spreads import (
    arrival_fill,
    as_elapsed,
    refuse_other_processes,
    refuse_rounded_times,
)
from upriver.models.arrays import (
    LARGEST_FLOAT32,
    Floats,
    Indices,
    Mask,
    all_true,
    any_true,
    as_floats,
    is_collection,
)
from upriver.models.bundle.manifest import Manifest
from upriver.models.data.readings import as_readings, precise
from upriver.models.data.spreads import NOT_REACHED
from upriver.models.data.statistics import Series
from upriver.models.errors import InputError, listing, quoted, unknown_node
from upriver.models.graph.graph import Graph

if TYPE_CHECKING:
    from upriver.models.io.names import NodeFinder

_LONGEST_NAME_KEPT = 1000
_SPARE_SPELLINGS = 64
_MISTAKES_KEPT = 64


def all_finite(values: Floats) -> bool:
    return all_true(np.isfinite(values))


def check_fill(fill: float | None) -> None:
    if fill is not None and not abs(fill) <= LARGEST_FLOAT32:
        raise InputError("`fill` must be a finite number within the range of float32")


class SignalReader:
    """Gives `[batch, nodes]` float32, with NaN for what is unobserved, less any large levels."""

    def __init__(self, manifest: Manifest, graph: Graph, centre: bool = True) -> None:
        self._measurement = manifest.predicted_position
        self._screen = Screen(manifest, self._measurement, centre)
        self._dtype: type[Any] = self._screen.dtype
        self._manifest, self._process = manifest, manifest.process
        self._graph = graph
        self._spellings: dict[str, int] = {}
        self._size = len(graph)
        self._pack = struct.Struct(f"{self._size}{np.dtype(self._dtype).char}").pack
        self._in_order = itemgetter(*graph.nodes)
        # Finding a near name costs hundreds of predictions, and clients repeat their mistakes.
        self._unknown = lru_cache(_MISTAKES_KEPT)(partial(unknown_node, nodes=graph.nodes))
        self._required = np.full(self._size, not manifest.accepts_gaps)
        self._required[self.positions(manifest.ignored)] = False

    def read(self, signals: Signals, fill: float | None, *, any_gaps: bool = False) -> Floats:
        if self._process == "arrivals":
            signals = as_elapsed(signals)
        return self.checked(self._rows(signals), fill, any_gaps)

    def checked(self, rows: Floats, fill: float | None, any_gaps: bool = False) -> Floats:
        """For rows that have their shape already."""
        if self._process == "arrivals":
            fill, rows = arrival_fill(fill), np.minimum(rows, np.float32(NOT_REACHED))
            refuse_rounded_times(rows)
        check_fill(fill)
        if not self._screen.is_plain(rows):
            rows = self._cleaned(rows, fill, any_gaps)
        if self._process:
            refuse_other_processes(self._process, rows)
        return self._screen.centred(rows)

    def _cleaned(self, given: Floats, fill: float | None, any_gaps: bool) -> Floats:
        rows = self._screen.cleaned(given, "signal")
        gaps = np.isnan(rows)
        if fill is not None:
            return np.where(gaps, self._dtype(fill), rows)
        if any_gaps or not any_true(gaps):
            return rows
        missing = gaps & self._required
        if self._manifest.task == "source" and not (blank := gaps.all(axis=1)).all():
            missing[blank] = False  # such a row gets no ranking, so it needs no value
        if any_true(missing):
            cause = f"no value (left out, null or NaN) {self._at(missing)}"
            if (codes := missing & ~np.isnan(given)).any():
                cause = f"a code for a gap, such as -999, {self._at(codes)}"
            raise InputError(
                f"{cause}. This model was not trained for gaps: give those nodes a value, or set "
                "`fill`"
            )
        self._screen.require_readings(rows, "row")
        return rows

    def is_node(self, name: Any) -> bool:
        """Whether it is one's exact name."""
        return name in self._graph.positions

    def find(self, names: Sequence[Any]) -> list[int]:
        """The position of each name's node, however it is spelled, or -1."""
        texts = list(map(str, names))
        found: list[Any] = [self._graph.positions.get(x, self._spellings.get(x)) for x in texts]
        if None in found:
            found = self._finder.find(texts)
            self._remember(texts, found)
        return found

    def positions(self, names: Sequence[Any]) -> Indices:
        """As `find`, for names that must all be nodes."""
        try:
            return np.fromiter(map(self._graph.positions.__getitem__, names), np.int64, len(names))
        except KeyError:
            found = self.find(names)
        if -1 in found:
            raise self.unknown(names[found.index(-1)])
        return np.array(found, np.int64)

    def unknown(self, name: Any) -> InputError:
        return InputError(str(self._unknown(str(name)[:_LONGEST_NAME_KEPT])))

    def by_node(self, names: Sequence[Any], values: Series) -> Series:
        """`[rows, nodes, measurements]`, from values that have `names` along that axis."""
        if names is self._manifest.nodes:
            return values
        positions = self.positions(names)
        members = self._manifest.members
        if _repeats(positions) or (members and not self._graph.positions.keys() >= set(names)):
            return self._merged(list(map(str, names)), positions, values)
        placed = np.full((len(values), self._size, values.shape[2]), np.nan, values.dtype)
        placed[:, positions] = values
        return placed

    @cached_property
    def _finder(self) -> "NodeFinder":
        from upriver.models.io.names import NodeFinder

        return NodeFinder(self._graph.nodes)

    def _remember(self, names: list[str], positions: list[Any]) -> None:
        """A client spells names the same way each time, and folding them costs many predictions."""
        room = self._size + _SPARE_SPELLINGS
        if len(self._spellings) > room:
            self._spellings = {}
        for name, position in zip(names[:room], positions, strict=False):
            if len(name) <= _LONGEST_NAME_KEPT:
                self._spellings[name] = position

    def _rows(self, signals: Any) -> Floats:
        if isinstance(signals, dict):
            if is_collection(next(iter(signals.values()), None)):
                return self._from_table(signals)
            signals = (signals,)
        elif not isinstance(signals, (list, tuple)):
            return self._from_array(signals)
        elif not signals or not hasattr(signals[0], "__len__"):
            signals = (signals,)
        packed = b"".join(map(self._packed, signals))
        return np.ndarray((len(signals), self._size), self._dtype, packed)

    def _packed(self, signal: Any) -> bytes:
        """One signal as bytes. `struct` is quickest for a whole one; NumPy takes the rest."""
        if isinstance(signal, dict):
            if len(signal) == self._size > 1:
                try:
                    return self._pack(*self._in_order(signal))
                except (KeyError, struct.error, OverflowError, TypeError):
                    pass
            return self._by_name(signal).astype(self._dtype, copy=False).tobytes()
        if isinstance(signal, list):
            try:
                return self._pack(*signal)
            except (struct.error, OverflowError):
                pass
        rows = self._from_array(signal)
        if len(rows) != 1:
            raise InputError("each signal of a batch must be one row of numbers")
        return rows.astype(self._dtype, copy=False).tobytes()

    def _from_array(self, values: Any) -> Floats:
        if not isinstance(values, np.ndarray):
            if is_table(values):  # a data frame is matched by name, never by position
                return self._from_table(values)
            if is_named(values):
                return self._rows(dict(values))
        rows = as_floats(values, self._dtype)
        if rows.ndim not in (1, 2) or not len(np.atleast_2d(rows)):
            raise InputError(f"signals need the shape [batch, nodes], not {list(rows.shape)}")
        if rows.shape[-1] != self._size:
            raise InputError(
                f"a signal needs {self._size} values, one for each node, but has {rows.shape[-1]}"
            )
        return rows.reshape(-1, self._size)

    def _by_name(self, signal: dict[Any, Any]) -> Floats:
        values = as_floats(list(signal.values()), self._dtype)
        if values.ndim != 1:
            raise InputError("a signal must hold only numbers, one for each node")
        row = np.full((1, len(values), len(self._manifest.measurements)), np.nan, self._dtype)
        row[0, :, self._measurement] = values
        return self.by_node(list(signal), row)[:, :, self._measurement]

    def _merged(self, names: list[str], positions: Indices, values: Series) -> Series:
        """Several names may stand for one node only as the members of a merged cycle."""
        from upriver.models.io.names import NodeFinder
        from upriver.models.io.tables.placing import by_node

        nodes, counts = self._graph.nodes, np.bincount(positions)
        for name, position in zip(names, positions, strict=True):
            if counts[position] > 1 and name not in self._finder.merged:
                raise InputError(f"node {quoted(nodes[position])} is given twice")
        rows, _, count = values.shape
        if members := self._manifest.members:
            own = NodeFinder([*nodes, *self._finder.merged]).spellings(names)
            readings = as_readings(values, own, self._manifest.measurements, None)
            return precise(members.merged(readings, nodes))
        measurements = np.tile(np.arange(count), len(names))
        columns = values.reshape(rows, -1)
        return by_node(columns, positions.repeat(count), measurements, self._size, count)

    def _from_table(self, source: Any) -> Floats:
        from upriver.app.inference.tables import read_model_table

        table = read_model_table(self._manifest, source, every_row=True)
        return np.ascontiguousarray(table.snapshots())

    def _at(self, faulty: Mask) -> str:
        row = int(faulty.any(axis=1).argmax())
        names = [self._graph.nodes[node] for node in np.flatnonzero(faulty[row])]
        nodes = f"node {quoted(names[0])}" if len(names) == 1 else f"nodes {listing(names)}"
        return f"for {nodes}" + (f" in signal {row + 1}" if len(faulty) > 1 else "")


def _repeats(positions: Indices) -> bool:
    return len(set(positions.tolist())) < len(positions)
