"""What a request about a simulated incident holds: which readings, and which alert."""

import numpy as np
import torch
from torch import Tensor

from upriver.models.graph.reach import Matrix, upstream_of
from upriver.training.sources.draws import choose, happens
from upriver.training.sources.history.edges import EdgeIndex
from upriver.training.sources.history.priors import CONTEXT, FAULTS, REPORTING


def gains_and_losses(effects: Tensor, sources: Tensor, flakiness: Tensor) -> tuple[Tensor, Tensor]:
    """`[2, rows, nodes, 1]`, for the window and the baseline: who begins to report, who ends.

    `flakiness` is each node's chance of being lost where only a few are.
    """
    rows, nodes = shape = sources.shape
    busier = happens(torch.rand(rows, 1) * happens(REPORTING.busier, rows, 1), *shape)
    affected = effects.abs().amax(dim=2) > FAULTS.noticeable
    affected &= happens(REPORTING.affected_node_reports, *shape)
    affected = affected & happens(REPORTING.affected_in_a_reading, 2, rows, 1)
    affected[0] |= sources & happens(REPORTING.source_reports, rows, 1)

    lost_share = REPORTING.lost_share.draw(rows, 1) * happens(REPORTING.lossy, rows, 1)
    lost_share = lost_share.where(lost_share > REPORTING.few_lost, lost_share * flakiness)
    lost_once_share = REPORTING.lost_once_share * happens(REPORTING.lossy_once, 2, rows, 1)
    # Readings that were there a moment ago and are gone are no part of a healthy window.
    lost_once = happens(lost_once_share, 2, rows, nodes) & sources.any(dim=1, keepdim=True)
    return (busier | affected).unsqueeze(3), (happens(lost_share, *shape) | lost_once).unsqueeze(3)


def silences(sources: Tensor, course: Tensor, unreported: Tensor) -> tuple[Tensor, Tensor]:
    """The `unreported` series, and a source's if it is down: from the onset, and before."""
    rows = len(sources)
    silent = (sources & happens(REPORTING.silent_source, rows, 1)).unsqueeze(2)
    begun = (course != 0).cumsum(dim=0) > 0
    return (silent | unreported) & begun, silent & happens(REPORTING.silent_before, rows, 1, 1)


def alerts(
    edges: EdgeIndex, links: Matrix, effects: Tensor, sources: Tensor
) -> tuple[Tensor, Tensor]:
    """The alerted node, most often where effects gather, and the nodes that can reach it."""
    rows = len(sources)
    least, largest_effect = CONTEXT.alert_weight
    sizes = effects.abs().amax(dim=2)
    reached = (edges.spread(sources.T.float(), 1.0).T > 0) | (sizes > 0)
    weights = reached * (least + sizes.clamp(max=largest_effect))
    weights *= (1 - CONTEXT.source_discount * sources) * (1 + edges.in_degree)
    astray = happens(CONTEXT.alert_astray, rows, 1)
    alerted = choose(weights.where(~astray, 1.0), happens(CONTEXT.alert, rows, 1).int())
    with_alert, nodes = alerted.nonzero().T
    distinct, which = nodes.unique(return_inverse=True)
    upstream = np.array([upstream_of(links, node) for node in distinct.tolist()], bool)
    possible = torch.ones_like(sources)
    possible[with_alert] = torch.tensor(upstream).view(-1, sources.shape[1])[which]
    # Only a graph that is wrong lets an alert fire where no source reaches, and few are.
    reachable = (sources & possible).any(dim=1, keepdim=True)
    return alerted & (reachable | astray), possible | ~reachable


def alerted_measurements(effects: Tensor, alerted: Tensor) -> Tensor:
    """`[rows, measurements]`: mostly one that moved at the alerted node."""
    least, largest_effect = CONTEXT.alert_weight
    sizes = (effects.abs() * alerted.unsqueeze(2)).amax(dim=1).clamp(max=largest_effect)
    named = alerted.any(dim=1, keepdim=True) & happens(CONTEXT.named, len(alerted), 1)
    return choose(least / sizes.shape[1] + sizes, named.int())
