"""Reading tables under their own names, before pods are rolled up and incidents told apart."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, islice

import numpy as np

from upriver.models.data.members import Members
from upriver.models.data.readings import Readings
from upriver.models.errors import InputError, listing
from upriver.models.incidents.own_names import Services, is_pod_title, own_names
from upriver.models.io.files.margins import without_margins
from upriver.models.io.names import NodeFinder, distinct
from upriver.models.io.options import MAX_CELLS, Period, TableOptions
from upriver.models.io.raw_table import RawTable
from upriver.models.io.tables import SignalTable, TableSource, read_table
from upriver.models.io.tables.request import TableRequest
from upriver.models.notices import NoticeLog

log = NoticeLog(__name__)

_NO_NODE = "(no graph)"
"""Stands in for the nodes until the table has named its own."""
_NO_NAMES = (
    "without a graph, the nodes come from the table: give it a column `node`, or a column of "
    "numbers for each node"
)

TableSources = TableSource | Sequence[TableSource]
"""A table, or a list of tables that are to be joined."""


def each_table(sources: TableSources | None) -> list[TableSource]:
    if sources is None:
        return []
    return list(sources) if isinstance(sources, list | tuple) else [sources]


@dataclass(frozen=True)
class Expected:
    """What tables are read for. The fields are as in `read_table`."""

    nodes: Sequence[str] = ()
    """Empty where there is no graph. The tables then name the nodes."""
    options: TableOptions = field(default_factory=TableOptions)
    measurements: tuple[str, ...] = ()
    ignored: Collection[str] | None = None
    default_period: Period | None = None
    max_cells: int = MAX_CELLS
    new_services: bool = False
    """Whether a service that is no node is kept, and not left out."""
    exact: bool = False
    members: Members | None = None
    """How the members of each merged node give its readings."""
    code_limits: Mapping[str, float] = field(default_factory=dict)

    def request(self) -> TableRequest:
        return TableRequest(
            NodeFinder(self.nodes),
            self.options,
            self.ignored,
            self.measurements,
            self.default_period,
            self.max_cells,
        )


@dataclass(frozen=True)
class Recording:
    table: SignalTable
    """Of the expected nodes, and after them any pods and new services."""
    services: dict[str, str]
    """The service of each of the table's nodes."""


def read_recordings(sources: TableSources, expected: Expected) -> list[Recording]:
    """Each has all the expected measurements, or else, where there are several tables, its own."""
    tables = each_table(sources)
    if len(tables) > 1:
        expected = replace(expected, measurements=())
    if not expected.nodes and any(isinstance(table, np.ndarray) for table in tables):
        raise InputError(_NO_NAMES)
    return [_read(table, expected) for table in tables]


def _read(source: TableSource, expected: Expected) -> Recording:
    services, own = Services(expected.nodes), {node: node for node in expected.nodes}

    def under_own_names(raw: RawTable, request: TableRequest) -> tuple[RawTable, TableRequest]:
        if request.options.names or request.options.transpose:  # the user has said what is what
            return raw, request
        raw = without_margins(raw, request.finder)
        raw, options, names = own_names(raw.without_empty_rows(), services, request.options)
        # Beside a node that has no column, an unknown column may be that node, misnamed.
        needed = len(expected.nodes) - len(expected.ignored or ())
        in_doubt = set(names) <= set(raw.header) and services.count(names) < needed
        with_new = expected.new_services and not in_doubt
        are_pods = is_pod_title(options.node_column or "")
        own.update(_other_names(names, services, with_new, are_pods))
        if not own:
            raise InputError(_NO_NAMES)
        limits = {name: expected.code_limits.get(service, 0) for name, service in own.items()}
        finder = NodeFinder(list(own))
        return raw, replace(request, finder=finder, options=options, code_limits=limits)

    if isinstance(source, Readings | SignalTable):
        own |= _other_names(list(map(str, source.nodes)), services, expected.new_services)
    table = read_table(
        source,
        list(own) or [_NO_NODE],
        expected.options,
        measurements=expected.measurements,
        ignored=expected.ignored,
        default_period=expected.default_period,
        max_cells=expected.max_cells,
        prepare=under_own_names,
        exact=expected.exact,
        code_limits=expected.code_limits,
    )
    services.refuse_misspelt(table.name, {own[name] for name in compress(own, table.present)})
    return Recording(table, own)


def _other_names(
    names: Sequence[str], services: Services, with_new: bool, are_pods: bool = False
) -> dict[str, str]:
    """Pods and new services, each with its service."""
    known, nodes = NodeFinder(services.nodes).known(names), set(services.nodes)
    others = services.of([name for name in names if name not in known], are_pods)
    return {name: own for name, own in others.items() if own in nodes or with_new or not nodes}


def common_measurements(
    recordings: Sequence[Recording], expected: Expected
) -> tuple[tuple[str, ...], list[Readings]]:
    """The expected measurements or else all, and each table's readings under those spellings."""
    tables = [recording.table.readings() for recording in recordings]
    found, spelling = distinct(
        [name for table in tables for name in table.measurements], fold=False
    )
    if expected.measurements and (unused := _unused(found, expected.measurements)):
        log.warning(
            "Left out the measurement %s, which the model has not learned.", listing(unused)
        )
    name = " and ".join(recording.table.name for recording in recordings)
    wanted, places = expected.request().select(name, found, None)
    renamed = (wanted[places[index]] if places[index] >= 0 else "" for index in spelling)
    return wanted, [
        replace(table, measurements=tuple(islice(renamed, len(table.measurements))))
        for table in tables
    ]


def _unused(found: Sequence[str], wanted: Sequence[str]) -> list[str]:
    known = NodeFinder(wanted).known(found)
    return [name for name in found if name not in known]
