"""Reading which nodes raised the alarm, and on which measurements."""

from collections.abc import Collection, Hashable, Iterable, Sequence, Set
from typing import Any

from upriver.app.inference.signals import SignalReader
from upriver.models.errors import InputError
from upriver.models.incidents.pods import service_of

Alerted = Hashable | Set[Hashable] | Sequence[Any]
"""A node, a set of nodes, or None, for all rows; or a list with one of those for each row.

For a single row, a list is that row's several nodes.
"""


def for_each_row(
    given: Alerted, rows: int, what: str, known: Collection[str]
) -> list[tuple[Hashable, ...]]:
    """`A;B` names two, and a tuple several, unless that is itself one of the `known` names.

    >>> for_each_row(["a", ["b", "c"], None], 3, "alerted", ())
    [('a',), ('b', 'c'), ()]
    """

    def is_one(value: Any) -> bool:
        is_name = isinstance(value, tuple) and str(value) in known
        return is_name or isinstance(value, str) or not isinstance(value, Iterable)

    def names(value: Any) -> tuple[Hashable, ...]:
        if not is_one(value):
            return tuple(dict.fromkeys(name for each in value for name in names(each)))
        if isinstance(value, str) and ";" in value and value not in known:
            return tuple(filter(None, map(str.strip, value.split(";"))))
        return () if value is None else (value,)

    if is_one(given) or isinstance(given, Set) or rows == 1:
        return [names(given)] * rows
    assert isinstance(given, Iterable)
    each = list(given)
    if len(each) == 1 and (not isinstance(given, list) or not is_one(each[0])):
        each *= rows
    if len(each) != rows:
        raise InputError(
            f"give one `{what}` for all signals or one for each: there are {len(each)} for {rows}. "
            "Several for all go in a list of their own"
        )
    return list(map(names, each))


def alerted_positions(
    names: Sequence[Hashable], reader: SignalReader, nodes: int, new: Sequence[str]
) -> list[int]:
    """A pod stands for its service. The `new` services follow the model's `nodes`."""
    found = reader.find(names)
    if -1 not in found:
        return found
    of_new = {name: position for position, name in enumerate(new, nodes)}

    def is_service(name: str) -> bool:
        return name in of_new or reader.is_node(name)

    def position(name: Hashable) -> int:
        service = service_of(str(name), is_service)
        if not is_service(service):
            raise reader.unknown(name)
        return of_new[service] if service in of_new else reader.find([service])[0]

    return [own if own >= 0 else position(name) for name, own in zip(names, found, strict=True)]
