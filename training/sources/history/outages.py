"""A node that stops, or slows, asks less of its parents. They then move as far as it does."""

from dataclasses import dataclass

import torch
from torch import Tensor

from upriver.models.nn.sources.history.profile import FARTHEST, Profile
from upriver.training.sources.draws import happens, log_normal
from upriver.training.sources.history.edges import EdgeIndex
from upriver.training.sources.history.priors import OUTAGES
from upriver.training.sources.history.series import SystemSeries

_ALL_WORK = 0.999


@dataclass(frozen=True)
class Outages:
    edges: EdgeIndex
    series: SystemSeries
    profile: Profile
    acyclic: bool

    def over(self, effects: Tensor, sources: Tensor) -> tuple[Tensor, Tensor]:
        """The `effects`, with outages in some rows, and the series that those leave unreported."""
        rows, _, measurements = shape = effects.shape
        happening = self.series.sometimes(OUTAGES.chance * self.series.alike, rows)
        is_whole = happens(OUTAGES.whole, rows, 1, 1)
        depth = torch.empty(rows, 1, 1).uniform_(OUTAGES.least_depth, 1).where(~is_whole, 1.0)
        lost = depth * self._shares_of_work(sources).unsqueeze(2) * happening

        # One measurement counts the work, as a rate does, and some follow it in part, as CPU does.
        counts = self.series.one_measurement(rows)
        follow = self.series.with_twins(happens(OUTAGES.follows, rows, 1, measurements))
        falls = (follow * torch.rand(rows, 1, measurements)).where(~counts, 1.0)
        level = (self.profile.centre / self.profile.scale).clamp(0, FARTHEST)
        felt = (lost == 0) & (is_whole | happens(OUTAGES.felt_if_partial, rows, 1, 1))
        effects = effects * (felt | ~happening) - lost * falls * level * self.series.seen

        # With no work there is no latency to report. A source that is down may report nothing.
        of_work = self.series.with_twins(happens(OUTAGES.of_work, rows, 1, measurements))
        is_down = sources.unsqueeze(2) & happens(OUTAGES.silent_source, rows, 1, 1)
        unreported = (lost > _ALL_WORK) & ((of_work & (falls == 0)) | is_down)
        return effects, unreported.expand(shape)

    def _shares_of_work(self, sources: Tensor) -> Tensor:
        """`[rows, nodes]`: how much of each node's work is done for the `sources`."""
        upstream = self.edges.reversed()
        asked = log_normal(OUTAGES.share_sigma, len(self.edges), len(sources))
        totals = upstream.carry(torch.ones(sources.T.shape), asked)
        shares = asked / totals[upstream.children]
        return upstream.spread(sources.T.float(), shares, self.acyclic).T.clamp(max=1)
