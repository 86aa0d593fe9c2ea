"""Reading the tables that a model is asked about."""

import logging
from itertools import compress

from upriver.models.bundle.manifest import Manifest
from upriver.models.errors import listing
from upriver.models.io.options import TableOptions
from upriver.models.io.tables import SignalTable, TableSource, read_table

log = logging.getLogger(__name__)


def read_signals(
    manifest: Manifest, source: TableSource, options: TableOptions | None, fill: float | None
) -> SignalTable:
    """A node needs a column, unless the model can do without it. Then its absence is reported."""
    table = read_table(source, manifest.nodes, options, ignored=manifest.ignored)
    ignored = set(manifest.ignored)
    absent = [node for node in compress(manifest.nodes, ~table.present) if node not in ignored]
    if fill is None and not manifest.accepts_gaps:
        table.require(absent)
    if absent:
        taken = "unobserved" if fill is None else fill
        log.warning("%s has no column for %s: taken as %s.", table.name, listing(absent), taken)
    return table
