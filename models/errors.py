"""The errors whose message is meant for the user, and helpers that word them."""

import difflib
from collections.abc import Iterable, Sequence
from itertools import islice

_EXTRAS = {
    "train": {
        *("torch", "sklearn", "threadpoolctl", "psutil", "onnx_ir", "onnxscript", "matplotlib"),
        *("jinja2", "cloudpickle", "loky", "ml_dtypes"),
    },
    "baselines": {"torch_geometric"},
    "cluster": {"distributed"},
}
LONGEST_QUOTE = 120
# Matching is slow Python, so a mistyped name in a huge graph looks at a bounded share of it.
_MOST_COMPARED = 2_000


class UpriverError(Exception):
    """Shown as one plain message, with no traceback."""


class InputError(UpriverError, ValueError):
    """A file, option or request cannot be used as given."""


class BundleError(InputError):
    """A bundle is damaged, unsafe or of an unknown format."""


def missing_extra(error: ModuleNotFoundError) -> str | None:
    """What to install, if the module belongs to one of the optional extras."""
    for extra, modules in _EXTRAS.items():
        if str(error.name).partition(".")[0] in modules:
            return f"needs {error.name}: install Upriver with its `{extra}` extra"
    return None


def unknown_node(name: str, nodes: Iterable[str]) -> InputError:
    return InputError(f"unknown node {quoted(name)}{suggestion(name, nodes)}")


def listing(names: Sequence[str], most: int = 8) -> str:
    """Names for a message, cut short where there are many.

    >>> listing(["a", "b", "c"], most=2)
    "'a', 'b' and 1 more"
    """
    return cut_short([quoted(name) for name in names[:most]], len(names))


def cut_short(shown: Sequence[str], count: int) -> str:
    """The first few of `count` things, and how many more there are."""
    more = f" and {count - len(shown):,} more" if count > len(shown) else ""
    return ", ".join(shown) + more


def quoted(text: str, longest: int = LONGEST_QUOTE) -> str:
    """Users' text for a message: quoted, with control characters escaped, and of bounded length."""
    return repr(text if len(text) <= longest else f"{text[:longest]}...")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A hint at the nearest known name, or nothing where none is near.

    >>> suggestion("Oxfrod", ["Oxford", "Reading"])
    " (did you mean 'Oxford'?)"
    """
    by_folded = {other.casefold(): other for other in islice(known, _MOST_COMPARED)}
    nearest = difflib.get_close_matches(name[:LONGEST_QUOTE].casefold(), by_folded, n=1)
    return f" (did you mean {quoted(by_folded[nearest[0]])}?)" if nearest else ""
