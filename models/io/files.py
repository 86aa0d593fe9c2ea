"""The size limit of each kind of file, and the one place where readers' errors become ours."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from polars.exceptions import PanicException

from upriver.models.errors import InputError

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")

# In megabytes. The slower a format's parser, or the more memory it takes, the lower its limit.
_TEXT_LIMIT = 2_000
_LIMITS = {
    **dict.fromkeys((".dot", ".gv"), 1),
    **dict.fromkeys((*WORKBOOKS, ".gml"), 50),
    **dict.fromkeys((".graphml", ".xml", ".gexf", ".json"), 200),
    **dict.fromkeys((*PARQUET, ".npy"), 16_000),
}


def checked_path(source: str | Path) -> Path:
    path = Path(source)
    if not path.exists() or path.is_dir():
        raise InputError(f"{path} {'is a folder' if path.is_dir() else 'does not exist'}")
    size, limit = path.stat().st_size / 1e6, _LIMITS.get(path.suffix.lower(), _TEXT_LIMIT)
    if size > limit:
        raise InputError(
            f"{path} has {size:,.1f} MB, and the limit for its format is {limit:,} MB. "
            "Save it as CSV or Parquet, which may be larger, or split it"
        )
    return path


@contextmanager
def parsing(name: object, kind: str) -> Iterator[None]:
    """Libraries raise errors of any type on a damaged file. Each becomes one plain message."""
    try:
        yield
    except (InputError, OSError, MemoryError):
        raise
    except UnicodeError as error:
        raise InputError(f"{name} is not UTF-8 text; save it again as UTF-8") from error
    except (Exception, PanicException) as error:
        cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise InputError(f"cannot read {name} as {kind}: {cause}") from error


def open_array(path: Path) -> NDArray[Any]:
    """Mapped, so that only the part in use is in memory. Pickled objects are refused."""
    with parsing(path, "a NumPy array"):
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))
