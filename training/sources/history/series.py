"""Which series a system has, how alike its nodes are, and draws among its measurements."""

import torch
from torch import Tensor

from upriver.models.nn.sources.history.profile import Profile
from upriver.training.sources.draws import happens
from upriver.training.sources.history.priors import PROPAGATION


class SystemSeries:
    """Measurements that are twins are always drawn together."""

    def __init__(self, profile: Profile) -> None:
        self._twins, self.seen = profile.twins, profile.count > 0
        holders, nodes = self.seen.sum(dim=0), self.seen.any(dim=1).sum()
        self.plausible = self.seen | (holders / nodes.clamp(min=1) >= PROPAGATION.widespread)
        """Those that history has, and those of a measurement that many nodes have."""
        self.at_a_node = float(self.plausible.sum(dim=1).float().mean())
        shared = (holders * (holders - 1)).sum() / (holders.sum() * (nodes - 1))
        self.alike = float(shared) if nodes > 1 else 1.0
        """From 1 where all nodes have the same measurements to 0 where each has its own."""
        self.several = 1 - 1 / len(self._twins)
        """The chance that one measurement is not another, which scales what needs several."""
        self.presence = profile.presence.sum(dim=1) / self.seen.sum(dim=1).clamp(min=1)
        """`[nodes]`: the share of its readings that history has."""

    def sometimes(self, chance: float, rows: int) -> Tensor:
        """`[rows, 1, 1]`, for what can happen only with several measurements."""
        return happens(chance * self.several, rows, 1, 1)

    def one_measurement(self, rows: int) -> Tensor:
        return self._twins[torch.randint(len(self._twins), (rows, 1))] > 0

    def with_twins(self, chosen: Tensor) -> Tensor:
        return chosen.float() @ self._twins > 0
