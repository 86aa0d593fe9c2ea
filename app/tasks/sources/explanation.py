"""Each node's own part in what changed, and the way from each source to the alert."""

import numpy as np

from upriver.app.inference.query import ModelInfo
from upriver.app.tasks.sources.answer import Sources
from upriver.app.tasks.sources.observed import Observed
from upriver.models.arrays import Doubles, Floats
from upriver.models.bundle.manifest import Manifest
from upriver.models.data.statistics import mean
from upriver.models.errors import InputError

_MOST_PATH_STEPS = 4_000_000
# Members whose units differ by no more than this factor count as having one unit.
_ALIKE = 2


def causes(
    model: ModelInfo, observed: Observed, learned: Floats | None, evidence: Floats | None
) -> Doubles:
    """`[batch, nodes]`, each in the measurement with the most `evidence`.

    `learned` are the network's, which knows how much of a change each edge passes on. Without them
    the graph's weights stand in. Since those may mean something else, a cause is then kept between
    zero and the node's whole change.
    """
    change = _levels(observed.readings)
    is_observed = ~np.isnan(change)
    if learned is not None:
        own = learned.astype(np.float64)
    else:
        if observed.baseline is not None:
            change = change - _levels(observed.baseline)
        own = np.stack([model.ancestry.causes(each) for each in np.moveaxis(change, 2, 0)], axis=2)
        own = own.clip(np.minimum(change, 0), np.maximum(change, 0))
    strength = np.where(is_observed, 0 if evidence is None else evidence, -1)
    own = np.where(is_observed, own, np.nan)
    return np.take_along_axis(own, strength.argmax(axis=2, keepdims=True), axis=2)[:, :, 0]


def into_members_units(manifest: Manifest, sources: Sources) -> None:
    """A merged cycle's cause becomes the change in the member that its finding names.

    Without a finding it is left out, unless it is about the same whichever member moved.
    """
    if manifest.members is None or not manifest.members.equal_say:
        return
    assert sources.causes is not None
    for place, node in enumerate(manifest.nodes):
        if not (factors := manifest.members.factors(node)):
            continue
        every = list(factors.values())
        alike = max(every) <= _ALIKE * min(every)
        by_row = np.full(len(sources.causes), np.mean(every) if alike else np.nan)
        for row, findings in enumerate(sources.findings or ()):
            if (found := findings.get(node)) and found.member:
                measurement = manifest.measurements.index(found.measurement)
                by_row[row] = factors.get((found.member, measurement), np.nan)
        sources.causes[:, place] *= by_row


def paths(
    model: ModelInfo, sources: Sources, alerts: dict[int, list[int]]
) -> list[dict[str, list[str]]]:
    """A source that is upstream of no alert has no path."""
    ancestry, known = model.ancestry, len(model.manifest.nodes)
    found: list[dict[str, list[str]]] = [{} for _ in sources.top]
    steps = 0
    for row, alerted in alerts.items():
        for source in sources.ranked(row):
            ends = [end for end in alerted if max(end, source) < known]
            ways = [ancestry.path(source, end) for end in ends if ancestry.upstream_of(end)[source]]
            if ways:
                found[row][sources.nodes[source]] = min(ways, key=len)
            steps += sum(map(len, ways))
            if steps > _MOST_PATH_STEPS:
                raise InputError("the paths are too long: lower `top_k`, or send fewer signals")
    return found


def _levels(values: Floats) -> Doubles:
    """`[batch, nodes, measurements]`, from signals or windows."""
    return values[:, :, None].astype(np.float64) if values.ndim == 2 else mean(values, axis=1)
