"""Column titles that name both a node and a measurement, such as `carts_cpu`."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from upriver.models.data.readings import UNNAMED
from upriver.models.errors import InputError, quoted
from upriver.models.io.names import MOST_CUTS, NodeFinder

_SEPARATORS = ("__", "::", " - ", "_", ":", "|", "/", ".", " (", "(", " [", "[", " ", "-")
_CLOSERS = {"(": ")", "[": "]"}
_LETTER = re.compile(r"[^\W\d_]")


@dataclass(frozen=True)
class CompoundTitles:
    """A table writes all its titles one way: with one separator, and the node on one side."""

    separator: str
    node_first: bool
    columns: dict[int, tuple[str, str]]
    """The node and the measurement of each column that has them, as they were written."""

    def cuts(self, title: str) -> list[tuple[str, str]]:
        """Each way to cut a title into a node and a measurement."""
        if closer := _CLOSERS.get(self.separator[-1]):
            title = title.removesuffix(closer) if title.endswith(closer) else ""
        found, end = [], 0
        for _ in range(MOST_CUTS):
            if (start := title.find(self.separator, end)) < 0:
                break
            end = start + len(self.separator)
            left, right = title[:start].strip(), title[end:].strip()
            node, measurement = (left, right) if self.node_first else (right, left)
            if node and _LETTER.search(measurement):
                found.append((node, measurement))
        return found

    def title(self, node: str, measurement: str) -> str:
        """As this table would write it."""
        if measurement == UNNAMED:
            return node
        first, second = (node, measurement) if self.node_first else (measurement, node)
        return first + self.separator + second + _CLOSERS.get(self.separator[-1], "")

    def longer_names(self, header: Sequence[str]) -> list[str]:
        """What else may be meant as a node: `carts db`, in `carts db cpu` beside `web cpu`."""
        measurements = {measurement for _, measurement in self.columns.values()}
        return [
            name
            for column, (node, _) in self.columns.items()
            for name, measurement in self.cuts(header[column])
            if len(name) > len(node) and measurement in measurements
        ]


def compound_titles(header: Sequence[str], finder: NodeFinder) -> list[CompoundTitles]:
    """The ways of writing titles that explain the most columns. None may explain any."""
    worded = [column for column, title in enumerate(header) if _LETTER.search(title)]
    plain = finder.known([header[column] for column in worded])
    titles = {column: header[column] for column in worded if header[column] not in plain}
    text = "\n".join(titles.values())
    ways = [
        _split(titles, finder, separator, node_first)
        for node_first in (True, False)
        for separator in _SEPARATORS
        if separator in text
    ]
    most = max((len(way.columns) for way in ways), default=0)
    return [way for way in ways if len(way.columns) == most > 0]


def unambiguous(name: str, header: Sequence[str], ways: list[CompoundTitles]) -> CompoundTitles:
    best = ways[0]
    for other in ways:
        if other.node_first != best.node_first and other.columns.keys() == best.columns.keys():
            title = quoted(header[next(iter(best.columns))])
            raise InputError(
                f"{name}: in titles such as {title}, either part may be the node. Give a table "
                "with a column of times, one of nodes, and one for each measurement"
            )
    return best


def _split(
    titles: dict[int, str], finder: NodeFinder, separator: str, node_first: bool
) -> CompoundTitles:
    """With nodes `carts` and `carts_db`, `carts_db_cpu` has the measurement that others have."""
    way = CompoundTitles(separator, node_first, {})
    cuts = {column: way.cuts(title) for column, title in titles.items()}
    nodes = finder.known([node for pairs in cuts.values() for node, _ in pairs])
    if not nodes:
        return way
    cuts = {column: [cut for cut in pairs if cut[0] in nodes] for column, pairs in cuts.items()}
    uses = Counter(measurement for pairs in cuts.values() for _, measurement in pairs)
    for column, pairs in cuts.items():
        if pairs:
            way.columns[column] = max(pairs, key=lambda cut: (uses[cut[1]], len(cut[0])))
    return way
