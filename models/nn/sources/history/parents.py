"""A slow link shows only from the child on, and looks just like a fault of the child's own."""

import numpy as np
import torch
from torch import Tensor, nn

from upriver.models.graph.reach import links
from upriver.models.nn.operators.matrix import MatrixProduct
from upriver.models.nn.sources.history.node_features import NodeFeatures
from upriver.models.nn.structure import Structure

# The odds of a child's quiet parents together, and what is added where they lack the measurement.
_QUIET_ODDS, _LACKING_ODDS = 0.3, 0.7
# The share of its children that must have moved for that.
_SOME = 0.33
# Those of a parent whose children all moved, and look equally guilty.
_FORK_ODDS = 20.0
# In evidence: where a change begins to count, and over how much it comes to.
_FAINT, _RISE = 1.0, 0.5


class Parents(nn.Module):
    """Passes probability, `[batch, nodes]`, from children to their parents."""

    own_share: Tensor
    """1 over the mean number of parents that a node's children have."""
    is_last: Tensor

    def __init__(self, structure: Structure) -> None:
        super().__init__()
        parents = links(structure.graph)
        self.over_parents = MatrixProduct(parents)
        children = np.bincount(parents.indices, minlength=len(structure))
        shares = children / (parents.T @ parents.sum(axis=1)).clip(min=1)
        self.register_buffer("own_share", torch.tensor(shares).float(), persistent=False)
        self.register_buffer("is_last", torch.tensor(children == 0).unsqueeze(1), persistent=False)

    def handed(self, probabilities: Tensor, odds: Tensor, giving: Tensor) -> Tensor:
        """Each node shares with its parents at their `odds`, times how far it is `giving`."""
        kept: Tensor = probabilities / (1 + self.over_parents(odds.T.contiguous()).T * giving)
        return kept + odds * self._over_children(kept * giving)

    def to_the_quiet(self, probabilities: Tensor, features: NodeFeatures) -> Tensor:
        """From each node that moved only in something that travels."""
        lacks, _, moved, _ = features.towards_the_children[..., 0]
        below = self._over_children(torch.cat([probabilities, probabilities.square()]))
        total, squares = below.view(2, *probabilities.shape)
        forked = 2 * (total.square() - squares) * moved
        lone = (_QUIET_ODDS + _LACKING_ODDS * lacks) * self.own_share * (moved / _SOME).clamp(max=1)
        linked = features.linked[..., 0]
        odds = (lone + _FORK_ODDS * forked.square()) * features.busy.square() * linked
        return self.handed(probabilities, odds, self._only_passed_on(features) * linked)

    def _only_passed_on(self, features: NodeFeatures) -> Tensor:
        """1 where nothing moved at a node but what its children show too, if it has any."""
        evidence = features.changes.evidence
        moved = ((evidence - _FAINT) / _RISE).clamp(0.0, 1.0)
        at_children = (features.series.at_relatives[-2] / _FAINT).clamp(max=1).square()
        strangest = (evidence - evidence.amax(dim=2, keepdim=True) + _RISE).relu() / _RISE
        twins = (strangest @ features.changes.profile.twins).clamp(max=1)
        passed = (moved * twins * torch.where(self.is_last, 1.0, at_children)).amax(dim=2)
        return passed * (1 - (features.series.clear * (1 - twins)).amax(dim=2))

    def _over_children(self, values: Tensor) -> Tensor:
        sums: Tensor = self.over_parents(values.T.contiguous(), transposed=True)
        return sums.T
