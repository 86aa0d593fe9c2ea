"""Services that are new since training, which the network judges against their own baselines.

It has no spare places. So it is also asked about a copy of the incident in which the new services
take the places of the nodes that moved least, marked in its input `new`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from upriver.app.inference.window_parser import SizeCheck
from upriver.app.tasks.sources.change_points import early_rows
from upriver.app.tasks.sources.findings import movement
from upriver.models.arrays import Floats, Indices, Mask
from upriver.models.data.levels import large_levels
from upriver.models.data.readings import precise
from upriver.models.data.statistics import median
from upriver.models.errors import InputError, listing
from upriver.models.incidents.incident import Incident
from upriver.models.notices import NoticeLog

log = NoticeLog(__name__)

_MOST_NEW = 1_000


@dataclass(frozen=True)
class _Copy:
    row: int
    services: Indices
    """Their positions in the incident."""
    places: Indices


def new_names(incidents: Sequence[Incident], known: int) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for one in incidents for name in one.during.nodes[known:]))


class NewServices:
    def __init__(self, incidents: Sequence[Incident], known: int) -> None:
        self._incidents, self._known = incidents, known
        self.names = new_names(incidents, known)
        if len(self.names) > _MOST_NEW:
            raise InputError(
                f"{len(self.names):,} names, such as {listing(self.names, 3)}, are no nodes, and "
                f"at most {_MOST_NEW:,} services may be new. Check the names, or train again"
            )
        self._copies: list[_Copy] = []
        at_once = (known + 1) // 2
        for row, incident in enumerate(incidents):
            services = np.arange(known, len(incident.during.nodes))
            if len(services):
                quietest = np.argsort(movement(incident, slice(known)).max(axis=1), kind="stable")
                for start in range(0, len(services), at_once):
                    some = services[start : start + at_once]
                    self._copies.append(_Copy(row, some, quietest[: len(some)]))
        log.info("New since training, so judged against its own baseline: %s.", listing(self.names))

    def with_copies(self, inputs: dict[str, Floats], check: SizeCheck | None) -> dict[str, Floats]:
        count = len(self._incidents)
        rows = np.r_[np.arange(count), [copy.row for copy in self._copies]]
        if check:
            check(len(rows), max(values[0].size for values in inputs.values()))
        inputs = {name: values[rows] for name, values in inputs.items()}
        for row, copy in enumerate(self._copies, start=count):
            inputs["new"][row, copy.places] = 1
            for name, values in zip(("window", "baseline"), self._series(copy), strict=True):
                target = inputs[name][row]
                target[:, copy.places] = np.nan
                target[-len(values) :, copy.places] = values[-len(target) :]
            if "alerted" in inputs:
                inputs["alerted"][row, copy.places] = 0
        return inputs

    def gathered(self, output: Floats, absent: float) -> Floats:
        """An output `[rows and copies, nodes, ...]` as `[rows, nodes and new services, ...]`."""
        count = len(self._incidents)
        shape = count, self._known + len(self.names), *output.shape[2:]
        whole = np.full(shape, absent, np.float32)
        whole[:, : self._known] = output[:count]
        for row, copy in enumerate(self._copies, start=count):
            nodes = self._incidents[copy.row].during.nodes
            columns = [self._known + self.names.index(nodes[one]) for one in copy.services]
            whole[copy.row, columns] = output[row, copy.places]
        return whole

    def in_any_copy(self, flags: Mask) -> Mask:
        """`[rows]`, from `[rows and copies]`."""
        count = len(self._incidents)
        whole = flags[:count].copy()
        np.logical_or.at(whole, [copy.row for copy in self._copies], flags[count:])
        return whole

    def _series(self, copy: _Copy) -> tuple[Floats, Floats]:
        """Their windows and baselines. Lacking one, the start of the window has to serve."""
        incident = self._incidents[copy.row]
        during = precise(incident.during)[:, copy.services]
        before = np.full_like(during[:1], np.nan)
        if incident.before is not None:
            before = precise(incident.before)[:, copy.services]
        if (lacking := np.isnan(before).all(axis=(0, 2))).any():
            names = [incident.during.nodes[one] for one in copy.services[lacking]]
            log.warning(
                "%s is new and has no `baseline`, so only a change within the window can show.",
                listing(names),
            )
            before[-1, lacking] = median(early_rows(during[:, lacking]))
        levels = large_levels(before)
        centre = 0 if levels is None else levels
        return (during - centre).astype(np.float32), (before - centre).astype(np.float32)
