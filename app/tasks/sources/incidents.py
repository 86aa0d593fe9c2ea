"""Incidents from windows and tables, as a Python caller or a request gives them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from upriver.app.inference.forms import (
    Window,
    is_named,
    is_table,
    refuse_times_beside_table,
    require_batch,
)
from upriver.app.inference.screening import TOO_LARGE, overflowing, series_name
from upriver.app.inference.times import times_of_each
from upriver.app.inference.window_parser import SizeCheck, WindowParser, window_label
from upriver.models.arrays import any_true, is_collection
from upriver.models.bundle.manifest import Manifest
from upriver.models.data.members import unmerged
from upriver.models.data.readings import Readings, precise
from upriver.models.data.statistics import Series
from upriver.models.data.tensors import WINDOW
from upriver.models.errors import InputError, quoted, unknown_node
from upriver.models.incidents.cycles import with_cycles_merged
from upriver.models.incidents.incident import Incident
from upriver.models.incidents.joining import joined
from upriver.models.incidents.pods import incident_of
from upriver.models.io.options import MAX_CELLS, TableOptions


@dataclass(frozen=True)
class _NamedWindow:
    readings: Readings
    """Nodes have the model's spelling. Other names are as they were written."""
    services: dict[str, str]
    """The service of each other name, which is a pod's or a new service's."""


@dataclass(frozen=True)
class IncidentReader:
    manifest: Manifest
    options: TableOptions | None = None
    check_size: SizeCheck | None = None
    max_cells: int = MAX_CELLS

    def read(
        self,
        window: Window | None,
        windows: Sequence[Window] | None = None,
        times: Any = None,
        baseline: Any = None,
        incidents: Any = None,
    ) -> list[Incident]:
        """`window` may be a table of many incidents. `baseline` is one for all, or one for each."""
        if are_tables(window):
            refuse_times_beside_table(times)
            if not (baseline is None or are_tables(baseline)):
                baseline = self._parsed(self._parser(), baseline, "`baseline`").readings
            return self.from_tables(window, baseline, incidents)
        if incidents is not None:
            raise InputError("`incidents` goes with a table that has a column `incident`")
        given: Any = [window] if windows is None else windows
        require_batch(given)
        if all(isinstance(one, Incident) for one in given):
            return list(given)
        parser = self._parser(len(given))
        during = [
            self._parsed(parser, given[number], window_label(number, len(given)), own_times)
            for number, own_times in enumerate(times_of_each(times, len(given)))
        ]
        if are_tables(baseline):
            if windows is not None:
                raise InputError("`baseline` may be a table only beside a single `window`")
            return self.from_tables(during[0].readings, baseline)
        before = self._baselines(parser, baseline, None if windows is None else len(given))
        return [self._incident(parser, *pair) for pair in zip(during, before, strict=True)]

    def from_tables(
        self,
        during: Any,
        baseline: Any = None,
        incidents: Any = None,
        label_column: str | None = None,
    ) -> list[Incident]:
        from upriver.app.inference.tables import code_limits  # Polars is slow to import
        from upriver.models.incidents.read import read_incidents
        from upriver.models.incidents.recordings import Expected

        manifest = self.manifest
        expected = Expected(
            manifest.nodes,
            self.options or TableOptions(),
            manifest.measurements,
            manifest.ignored,
            manifest.period,
            self.max_cells,
            new_services="new" in manifest.context,
            exact=bool(manifest.levels),
            members=manifest.members,
            code_limits=code_limits(manifest),
        )
        return read_incidents(during, expected, baseline, incidents, label_column)

    def baseline_rows(self, window: Window) -> Series:
        """A window of the model's own nodes and one measurement, as signals."""
        parser = self._parser()
        incident = self._incident(parser, self._parsed(parser, window, "`baseline`"), None)
        return precise(incident.during)[:, : len(self.manifest.nodes), 0]

    def _parser(self, windows: int = 1) -> WindowParser:
        """All windows are padded to the longest, so each counts that many times against a limit."""
        return WindowParser(self.manifest, self.check_size, windows)

    def _baselines(
        self, parser: WindowParser, baseline: Any, count: int | None
    ) -> list[_NamedWindow | None]:
        """In a batch of `count`, a list of named or nested windows has one for each."""

        def parsed(one: Window | None) -> _NamedWindow | None:
            return None if one is None else self._parsed(parser, one, "`baseline`")

        if count is None or not _is_batch(baseline):
            return [parsed(baseline)] * (count or 1)
        if len(baseline) != count:
            raise InputError(
                f"give one `baseline` for all windows or one for each: there are {len(baseline)} "
                f"for {count}"
            )
        return list(map(parsed, baseline))

    def _parsed(
        self, parser: WindowParser, window: Window, label: str, times: Any = None
    ) -> _NamedWindow:
        try:
            readings = parser.parse(window, times)
            # Screening comes only after pods are rolled up, which could hide an infinity.
            if any_true(infinite := overflowing(precise(readings))):
                place = int(infinite.any(axis=0).argmax())
                name = series_name(readings.nodes, readings.measurements, place)
                raise InputError(f"{TOO_LARGE}, for {name}")
        except InputError as error:
            raise type(error)(f"{label}: {error}") from error
        if readings.nodes is self.manifest.nodes or set(readings.nodes) <= set(self._nodes()):
            return _NamedWindow(readings, {})
        return self._matched(readings, label)

    def _matched(self, readings: Readings, label: str) -> _NamedWindow:
        """Its names are matched as those of a table are."""
        from upriver.models.incidents.own_names import Services  # Polars is slow to import
        from upriver.models.io.columns.titles import is_time_title

        nodes = self._nodes()
        known = Services(nodes)
        names = known.respelled(readings.nodes, label)
        services = known.of([name for name in names if name not in known])
        new = [name for name, service in services.items() if service not in known]
        for name in filter(is_time_title, new):
            raise InputError(f"{label}: {quoted(name)} is no node. Give times as `times`")
        if new and "new" not in self.manifest.context:
            raise unknown_node(new[0], nodes)
        known.refuse_misspelt(label, {services.get(name, name) for name in names})
        return _NamedWindow(replace(readings, nodes=names), services)

    def _incident(
        self, parser: WindowParser, during: _NamedWindow, before: _NamedWindow | None
    ) -> Incident:
        manifest, nodes = self.manifest, self._nodes()
        windows = [during, before] if before else [during]
        services = dict(zip(nodes, nodes, strict=True))
        for window in windows:
            services |= window.services
        names = tuple(services)
        parser.require_room(max(len(window.readings.values) for window in windows), len(names))
        now, *earlier = (joined([one.readings], names, manifest.measurements) for one in windows)
        incident = incident_of(now, earlier[0] if earlier else None, services, nodes)
        if manifest.members:
            return with_cycles_merged(incident, manifest.nodes, manifest.members)
        return incident

    def _nodes(self) -> tuple[str, ...]:
        """A merged cycle may be given whole, or by its members."""
        nodes = self.manifest.nodes
        return tuple(dict.fromkeys([*unmerged(nodes), *nodes])) if self.manifest.members else nodes


def takes_only_windows(manifest: Manifest) -> bool:
    """Whether a table must hold incidents, since a row of one number for each node is no input."""
    return manifest.window is not None and (
        len(manifest.measurements) > 1 or "baseline" not in manifest.context
    )


def are_tables(given: Any) -> bool:
    """One table, or a list of tables to join."""
    return is_table(given[0] if isinstance(given, list | tuple) and given else given)


def _is_batch(baseline: Any) -> bool:
    """Whether it holds windows, and not the rows or the values of a single one."""
    if not isinstance(baseline, list | tuple):
        return getattr(baseline, "ndim", 0) == len(WINDOW)
    first: Any = next((one for one in baseline if one is not None), {})
    return is_named(first) or (is_collection(first) and any(map(is_collection, first)))
