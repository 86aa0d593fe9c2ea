"""When two spellings name the same node."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np
import polars as pl

from upriver.models.arrays import Indices
from upriver.models.errors import InputError, listing, quoted, unknown_node
from upriver.models.graph.merge import members

FORMULA = r"'*[=+\-@\t\r]"
"""The start of text that a spreadsheet would run, unless an apostrophe is put before it."""
_WHOLE_NUMBER = r"^(-?(?:0|[1-9][0-9]*))\.0+$"
_WORD, _HUMP = re.compile(r"[^\W\d_]+|\d+"), re.compile(r"(?<=[a-z])(?=[A-Z])")
MOST_CUTS = 12
"""Of one title, so that a title full of separators costs no more than others."""
_LISTS_KEPT, _LONGEST_KEPT = 128, 50_000  # characters
_WITH_EXPONENT = r"^-?\d(\.\d+)?e\+\d\d$"


# Each call into Polars has a fixed cost, so steps that belong together are one expression.
_GUARD = f"^'({FORMULA})"
_CLEANED = (
    pl.first().cast(pl.String).str.strip_chars().str.normalize("NFC").str.replace(_GUARD, "$1")
)
_UNACCENTED = _CLEANED.str.normalize("NFKD").str.replace_all(r"[\u0300-\u036f\p{Cf}]", "")
_FOLDED = (
    _UNACCENTED.str.to_lowercase().str.replace_all(r"\s+", " ").str.replace(_WHOLE_NUMBER, "$1")
)


def unguarded(cells: pl.Series) -> pl.Series:
    """Without the apostrophes that `write_csv` adds."""
    return cells.str.replace(_GUARD, "$1")


def cleaned(names: Iterable[str] | pl.Series) -> pl.Series:
    """Names without stray spaces, and with one encoding for each accented letter."""
    return _spelled(names, fold=False)


def folded(names: Iterable[str] | pl.Series) -> pl.Series:
    """What is left of names when letter case, accents and spacing are set aside.

    >>> folded([" Zürich  Süd", "7.0", "007"]).to_list()
    ['zurich sud', '7', '007']
    """
    return _spelled(names, fold=True)


def _spelled(names: Iterable[str] | pl.Series, *, fold: bool) -> pl.Series:
    if isinstance(names, pl.Series):
        cells = names.to_frame().select(_FOLDED if fold else _CLEANED).to_series()
        return _without_exponents(cells) if fold else cells
    listed = tuple(names)
    is_short = len(listed) + sum(map(len, filter(None, listed))) <= _LONGEST_KEPT
    return (_kept_list if is_short else _spelled_list)(listed, fold).clone()


def _spelled_list(names: tuple[str, ...], fold: bool) -> pl.Series:
    return _spelled(pl.Series(names, dtype=pl.String), fold=fold)


# The same nodes and titles come up at each step of reading a table, and in request after request.
_kept_list = lru_cache(_LISTS_KEPT)(_spelled_list)


def node_names(spellings: pl.Series) -> pl.Series:
    """`7.0` and NumPy's `7.0e+00` are `7`, unless names such as `7.1` show that decimals matter."""
    names = _without_exponents(cleaned(spellings).str.replace_all("\N{NO-BREAK SPACE}", " "))
    if names.str.contains(r"^[0-9]+\.[0-9]*[1-9][0-9]*$").any():
        return names
    return names.str.replace(_WHOLE_NUMBER, "$1")


def _without_exponents(names: pl.Series) -> pl.Series:
    """Whole numbers as NumPy and R write them, in plain digits.

    >>> _without_exponents(pl.Series(["1.200e+01", "1e+05", "1.5e+00", "1e5"])).to_list()
    ['12', '100000', '1.5e+00', '1e5']
    """
    if not names.str.contains("e+", literal=True).any():
        return names
    numbers = names.cast(pl.Float64, strict=False)
    whole = numbers.cast(pl.Int64, strict=False)
    written = names.str.contains(_WITH_EXPONENT) & whole.eq_missing(numbers) & whole.is_not_null()
    return whole.cast(pl.String).zip_with(written, names)


def r_names(names: pl.Series) -> pl.Series:
    """As R's `read.csv` and `data.frame` respell the titles of columns.

    >>> r_names(pl.Series(["101", "St. Mary's", "web"])).to_list()
    ['X101', 'St..Mary.s', 'web']
    """
    return names.str.replace(r"^([^\p{L}.]|\.\d)", "X$1").str.replace_all(r"[^\w.]", ".")


def distinct(names: Sequence[str] | pl.Series, *, fold: bool = True) -> tuple[list[str], Indices]:
    """The first spelling of each different name, and which of them each of `names` is.

    >>> distinct(["CPU", "mem", "cpu"])
    (['CPU', 'mem'], array([0, 1, 0]))
    """
    cells = pl.Series(names, dtype=pl.String)
    spellings = cells.unique(maintain_order=True)  # far fewer to clean than the cells
    keys = folded(spellings) if fold else cleaned(spellings)
    firsts = cleaned(spellings).filter(keys.is_first_distinct()).to_list()
    of_spellings = positions(keys, keys.unique(maintain_order=True))
    return firsts, of_spellings[positions(cells, spellings)]


def positions(cells: pl.Series, among: pl.Series) -> Indices:
    """Where each cell stands among distinct names, which must include it."""
    return cells.cast(pl.Enum(among)).to_physical().to_numpy().astype(np.int64)


def words(title: str) -> list[str]:
    """The words of a column's title.

    >>> words("FromNodeId"), words("# sampling_date")
    (['from', 'node', 'id'], ['sampling', 'date'])
    """
    return _WORD.findall(title if title.islower() else _HUMP.sub(" ", title).lower())


def numbered(names: pl.Series) -> pl.DataFrame:
    """Each name as a stem and the number that ends it, if one does: `n12` is `n` and 12."""
    stem = names.str.strip_chars_end("0123456789")
    number = names.str.strip_prefix(stem).cast(pl.UInt64, strict=False)
    return pl.DataFrame({"stem": stem, "number": number, "name": names})


class NodeFinder:
    """Finds nodes by name: exactly if it can, and otherwise folded.

    A merged node also answers to the names of its members, and any node to its `aliases`. A name
    that is not text, such as NetworkX's node `7`, stands for its text.
    """

    def __init__(self, nodes: Sequence[str], aliases: Mapping[str, int] | None = None) -> None:
        self.nodes = nodes
        self._aliases = aliases or {}

    @cached_property
    def merged(self) -> dict[str, int]:
        """The position of the merged node that each member belongs to."""
        return {member: i for i, node in enumerate(self.nodes) for member in members(node)}

    def count(self, names: Sequence[str]) -> int:
        """How many different nodes these names could stand for."""
        exact = self._exact.keys() & names
        if len(exact) > len(names) / 2:  # plain enough, and folding a huge graph takes time
            return len(exact)
        return len(self._by_fold.keys() & folded(names).to_list())

    def known(self, names: Sequence[str]) -> set[str]:
        """Those of the names that could stand for a node."""
        exact = self._exact.keys() & names
        rest = list(set(names) - exact)
        keys = folded(rest).to_list() if rest else []
        return exact | {name for name, key in zip(rest, keys, strict=True) if key in self._by_fold}

    def knows_all(self, cells: pl.Series) -> bool:
        """Whether a column names nodes, as labels do, and is otherwise empty."""
        names = set(cells.unique()) - {""}
        return bool(names) and self.known(list(names)) == names

    def find(self, names: Sequence[Hashable]) -> list[int]:
        """The position of each name's node, or -1."""
        texts = list(map(str, names))
        found = [self._exact.get(text, -1) for text in texts]
        rest = [index for index, position in enumerate(found) if position < 0]
        keys = folded(texts[index] for index in rest).to_list() if rest else []
        for index, key in zip(rest, keys, strict=True):
            matches = self._by_fold.get(key, [])
            if len({self._exact[match] for match in matches}) > 1:
                raise InputError(f"{quoted(texts[index])} could be any of {listing(matches)}")
            found[index] = self._exact[matches[0]] if matches else -1
        return found

    def spellings(self, typed: Iterable[Hashable]) -> list[str]:
        """The nodes' own names, for names that must all be nodes. One name needs no list."""
        names = [typed] if isinstance(typed, str) else list(typed)
        found = self.find(names)
        if -1 in found:
            raise unknown_node(str(names[found.index(-1)]), self.nodes)
        return [self.nodes[position] for position in found]

    def with_r_names(self, header: Sequence[str]) -> "NodeFinder":
        """Also by R's spelling, for a node that the titles name in that way alone."""
        titles = pl.Series(header, dtype=pl.String)
        titles = titles.filter(titles.str.contains(r"^X|\."))
        if not (odd := [title for title in titles if title not in self._exact]):
            return self
        parts = set(odd)
        for title in odd:  # it may name a measurement too
            for cut in islice(re.finditer("[_.]", title), MOST_CUTS):
                parts |= {title[: cut.start()], title[cut.end() :]}
        names = pl.Series(list(self._exact), dtype=pl.String)
        spelled = r_names(names)
        used = spelled.is_in(list(parts)) & spelled.is_unique() & ~names.is_in(list(header))
        pairs = zip(spelled.filter(used), names.filter(used), strict=True)
        aliases = {alias: self._exact[name] for alias, name in pairs if alias != name}
        for alias in self.known(list(aliases)):
            del aliases[alias]
        return NodeFinder(self.nodes, {**aliases, **self._aliases}) if aliases else self

    @cached_property
    def _exact(self) -> dict[str, int]:
        own = dict(zip(self.nodes, range(len(self.nodes)), strict=True))
        return {**self.merged, **own, **self._aliases}

    @cached_property
    def _by_fold(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name, key in zip(self._exact, folded(self._exact).to_list(), strict=True):
            spellings.setdefault(key, []).append(name)
        return spellings
