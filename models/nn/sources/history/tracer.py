"""Following the alert's measurement back to where it first moved, and one step further."""

import torch
from torch import Tensor

from upriver.models.nn.sources.history.incident_gnn import IncidentGnn
from upriver.models.nn.sources.history.node_features import NodeFeatures
from upriver.models.nn.sources.history.parents import Parents
from upriver.models.nn.structure import Structure

_LARGEST_SHARE = 0.8
# Both in evidence. A parent that has moved so far is as likely to be the cause as its child.
_MOVED, _EVEN_ODDS = 0.7, 3.2
_STEEPNESS = 3
# A share of a window's rows.
_SILENT = 0.4


class Tracer(IncidentGnn):
    """Sees only the alert's measurement, so it traces a fault that travels in it far better than
    the network for all measurements, which has much else to consider."""

    kind = "series-tracer"

    def __init__(self, structure: Structure, *, features: int, width: int, layers: int) -> None:
        super().__init__(structure, features=features, width=width, layers=layers)
        self.parents = Parents(structure)

    def mixed_into(self, probabilities: Tensor, features: NodeFeatures) -> Tensor:
        """A mixture of the trace and the other network's `probabilities`."""
        outputs = self(features.of_the_alerted())
        traced = outputs[:, :-1].softmax(dim=1)
        share = _LARGEST_SHARE * outputs[:, -1:].sigmoid() * _relevance(features)
        # One measurement cannot tell a node that is down from one that has lost its work.
        silence = (features.changes.silence * features.watched).amax(dim=2)
        share = share * (1 - (traced * (silence / _SILENT).clamp(max=1)).sum(dim=1, keepdim=True))
        return torch.lerp(probabilities, self._handed_back(traced, features), share)

    def _handed_back(self, traced: Tensor, features: NodeFeatures) -> Tensor:
        """A fault may show in the alert's measurement only from the child on, as a slow link does.

        So a node shares its probability with the parents that moved far in another measurement.
        """
        linked = features.linked[..., 0]
        own = features.changes.rare_evidence - features.changes.common_evidence
        evidence = (own * features.unwatched).amax(dim=2)
        odds = (_STEEPNESS * (evidence - _EVEN_ODDS)).exp() * features.busy.square() * linked
        return self.parents.handed(traced, odds, linked)


def _relevance(features: NodeFeatures) -> Tensor:
    """How far the measurement has moved at the alerted node, and could show a fault at any node."""
    known = features.changes.known
    watching = (known * features.watched).amax(dim=2).sum(dim=1)
    coverage = watching / known.any(dim=2).sum(dim=1).clamp(min=1)
    return (features.at_the_alert[:, 0] / _MOVED).clamp(max=1.0) * coverage.square().unsqueeze(1)
