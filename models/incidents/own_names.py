"""The names under which a table has readings: nodes, their pods, and services that are new."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import replace

import polars as pl

from upriver.models.errors import InputError, quoted
from upriver.models.graph.merge import members
from upriver.models.incidents.pods import POD_OF, service_of
from upriver.models.io.columns.kinds import holds_numbers, holds_text
from upriver.models.io.columns.titles import is_identifier, is_label_title
from upriver.models.io.names import NodeFinder, cleaned, words
from upriver.models.io.options import TableOptions
from upriver.models.io.raw_table import RawTable, fetcher
from upriver.models.io.tables.misspellings import misnamed, near_names
from upriver.models.io.tables.wide.compound import CompoundTitles, compound_titles

_NODE_WORDS = ("service", "node", "site", "station", "sensor", "gauge", "app", "component", "host")
_POD_WORDS = ("pod", "instance", "replica")
_NAMING_WORDS = {"name", "id", "k", "8", "s", "kubernetes"}  # `words` cuts "k8s" in three
_SAMPLED_NAMES, _SAMPLED_ROWS = 100, 1_000
_SEPARATORS = ("__", "::", "_", ":", "|", "/", ".")


class Services:
    """Finds the node that a name stands for, or else the new service."""

    def __init__(self, nodes: Sequence[str]) -> None:
        self.nodes, self._finder, self._known = nodes, NodeFinder(nodes), set(nodes)

    def __contains__(self, service: str) -> bool:
        """Whether it is a node, and not new."""
        return service in self._known

    def of(self, names: Sequence[str], are_pods: bool = False) -> dict[str, str]:
        """Where the names `are_pods`, `db-0` stands for `db` even if that is no node."""
        stems = [name.rpartition("-")[0] for name in names]
        known = self._finder.known([*names, *stems])
        if are_pods:
            known |= set(stems) - set(names)
        services = [service_of(name, known.__contains__) for name in names]
        found = self._finder.find(services)
        pairs = zip(names, services, found, strict=True)
        return {name: self.nodes[node] if node >= 0 else own for name, own, node in pairs}

    def count(self, names: Sequence[str]) -> int:
        """How many different nodes these names stand for."""
        return len(set(self.of(names).values()) & self._known)

    def respelled(self, names: Sequence[str], table: str) -> tuple[str, ...]:
        """With each node as the graph spells it. The members of a merged node stay apart."""
        pairs = zip(names, self._finder.find(names), strict=True)
        own = tuple(
            name if node < 0 or members(self.nodes[node]) else self.nodes[node]
            for name, node in pairs
        )
        for name, count in Counter(own).items():
            if count > 1:
                raise InputError(f"{table}: node {quoted(name)} is given twice")
        return own

    def refuse_misspelt(self, table: str, named: Set[str]) -> None:
        """Of the services that a table names, a new one may be a node that it lacks, misspelt."""
        if new := sorted(named - self._known):
            for name, node in near_names(new, [node for node in self.nodes if node not in named]):
                raise misnamed(table, [name], [node])


def own_names(
    raw: RawTable, services: Services, options: TableOptions
) -> tuple[RawTable, TableOptions, list[str]]:
    """The table, the options that it is to be read with, and the names of its series."""
    titles = [] if options.node_column else _names_in_titles(raw, services)
    column = raw.column(options.node_column) if options.node_column else _names(raw, services)
    if column is None:
        return raw, options, titles
    names = _distinct(raw.text(column))
    if titles and services.count(titles) >= services.count(names) + _is_titled(raw, column):
        return raw, options, titles
    if (pods := _pod_column(raw, column)) is not None:
        raw, column = _with_pods_in_names(raw, column, pods)
        names = _distinct(raw.text(column))
    return raw, replace(options, node_column=raw.header[column] or str(column + 1)), names


def _distinct(cells: pl.Series) -> list[str]:
    return [name for name in dict.fromkeys(cleaned(cells.unique(maintain_order=True))) if name]


def _has_title(title: str, kinds: Sequence[str]) -> bool:
    named = set(words(title)) - _NAMING_WORDS
    return len(named) == 1 and named <= set(kinds)


def is_pod_title(title: str) -> bool:
    return _has_title(title, ["pod"])


def _is_titled(raw: RawTable, column: int) -> bool:
    return _has_title(raw.header[column], _NODE_WORDS + _POD_WORDS)


def _names(raw: RawTable, services: Services) -> int | None:
    """A long table's column of names. Where no node is known, its title has to tell."""
    kinds = _NODE_WORDS + _POD_WORDS
    titled = raw.titled(lambda title: _has_title(title, kinds), range(len(raw.header)))
    titled = [c for kind in kinds for c in titled if _has_title(raw.header[c], [kind])]
    titled = [c for c in titled if holds_text(raw.cells(c))] or [
        column for column in titled if _has_title(raw.header[column], ["node"])
    ]
    if not services.nodes:
        return titled[0] if titled else None
    others = [
        column
        for column in raw.likely(is_identifier)
        if not (is_identifier(raw.header[column]) or is_label_title(raw.header[column]))
        and "alerted" not in words(raw.header[column])
        and raw.cells(column).dtype == pl.String
        and holds_text(raw.cells(column).head(_SAMPLED_NAMES))
    ]
    counts = {c: services.count(_distinct(raw.text(c))) for c in dict.fromkeys(titled + others)}
    return max((c for c in counts if counts[c]), key=counts.__getitem__, default=None)


def _pod_column(raw: RawTable, column: int) -> int | None:
    """A second column of names, which tells the pods of one service apart."""
    for other, title in enumerate(raw.header):
        if other != column and _has_title(title, _POD_WORDS):
            pairs = pl.DataFrame({"service": raw.text(column), "pod": raw.text(other)})
            if pairs.n_unique() > pairs["service"].n_unique():
                return other
    return None


def _with_pods_in_names(raw: RawTable, column: int, pods: int) -> tuple[RawTable, int]:
    rest = [other for other in range(len(raw.header)) if other not in (column, pods)]
    names = (cleaned(raw.text(column)) + POD_OF + raw.text(pods)).alias(POD_OF)
    header = [*(raw.header[other] for other in rest), raw.header[column]]
    cells = raw.fetch(rest).with_columns(names)
    return replace(raw, header=header, fetch=fetcher(cells)), len(rest)


def _names_in_titles(raw: RawTable, services: Services) -> list[str]:
    """Those of a wide table, whose titles may name a measurement too."""
    columns = [
        column
        for column, title in enumerate(raw.header)
        if title and not is_identifier(title) and not is_label_title(title)
    ]
    cells = raw.fetch(columns).head(_SAMPLED_ROWS).get_columns() if columns else []
    titles = [raw.header[c] for c, own in zip(columns, cells, strict=True) if holds_numbers(own)]
    if not services.nodes:
        return _nodes_by_pattern(titles)
    marks = filter("\n".join(titles).__contains__, _SEPARATORS)
    ways = (CompoundTitles(mark, first, {}) for mark in marks for first in (True, False))
    parts = list({name for way in ways for title in titles for name, _ in way.cuts(title)})
    nodes = set(services.nodes)
    pods = sorted(name for name, service in services.of(parts).items() if service in nodes)
    way = next(iter(compound_titles(titles, NodeFinder([*services.nodes, *pods]))), None)
    if way is None or services.count(titles) >= len({name for name, _ in way.columns.values()}):
        return titles
    measurements = {measurement for _, measurement in way.columns.values()}
    cuts = ([name for name, rest in way.cuts(title) if rest in measurements] for title in titles)
    return list(dict.fromkeys(max(names, key=len) for names in cuts if names))


def _nodes_by_pattern(titles: list[str]) -> list[str]:
    """Titles such as `carts_cpu` show themselves by repeating both their parts."""
    nodes, fewest = titles, len(titles) + 1
    for mark in _SEPARATORS if titles else ():
        for cut in (str.partition, str.rpartition):
            names, _, measurements = zip(*(cut(title, mark) for title in titles), strict=True)
            is_cut = all(names) and all(any(map(str.isalpha, one)) for one in measurements)
            if is_cut and (parts := len(set(names)) + len(set(measurements))) < fewest:
                nodes, fewest = list(dict.fromkeys(names)), parts
    return nodes
