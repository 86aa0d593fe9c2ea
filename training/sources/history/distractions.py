"""What moves beside a simulated fault, for the network to learn to ignore."""

from dataclasses import dataclass

import torch
from torch import Tensor

from upriver.training.sources.draws import choose, happens, signs
from upriver.training.sources.history.courses import spike_course
from upriver.training.sources.history.fault_response import FaultResponse
from upriver.training.sources.history.priors import CONTEXT, DISTRACTIONS, DRIFT
from upriver.training.sources.history.series import SystemSeries


@dataclass(frozen=True)
class Distractions:
    series: SystemSeries
    response: FaultResponse

    def pushes(self, length: int, earlier: int, normal: Tensor, sent: Tensor) -> Tensor:
        """`[times, rows, nodes, measurements]`, the baseline first. A normal row has only noise."""
        response, rows, nodes = self.response, len(normal), len(self.series.seen)
        # Unless the baseline can show that noise too, it is a fault.
        noise = response.novelty(rows) + self._restless(rows) * sent * (2 * earlier >= length)
        pushes = noise * torch.randn(earlier + length, *noise.shape)
        spikes = self._spikes(rows, DISTRACTIONS.spikes) * spike_course(length, rows, nodes)
        pushes[earlier:] += (spikes + self._shared_shift(rows)) * ~normal
        # An earlier fault may still show in the baseline, and its end is no new one.
        recovered = response.shocks(rows) * (self._spikes(rows, DISTRACTIONS.earlier) != 0)
        pushes[:earlier] += recovered * spike_course(earlier, rows, nodes)
        old = happens(CONTEXT.old_baseline, rows, 1, 1) & ~normal
        pushes[:earlier] += response.drift(DRIFT.staleness.draw(rows, 1, 1) * old)
        return pushes

    def _spikes(self, rows: int, mean_count: float) -> Tensor:
        """Changes that have nothing to do with the fault, and go nowhere."""
        plausible = self.series.plausible
        shape, rate = (
            (rows, *plausible.shape),
            mean_count * self.series.at_a_node**DISTRACTIONS.growth,
        )
        weights = plausible.flatten().float().expand(rows, -1)
        spiked = choose(weights, torch.poisson(torch.full((rows, 1), rate))).view(shape)
        sizes = DISTRACTIONS.size.draw(*shape[:2], 1) * signs(0.5, *shape[:2], 1)
        return self.series.with_twins(spiked) * sizes * self.response.finest

    def _shared_shift(self, rows: int) -> Tensor:
        """One measurement moves at many nodes at once, as on a host that they share."""
        sizes = DISTRACTIONS.shared_size.draw(rows, 1, 1) * signs(0.5, rows, 1, 1)
        moved = self._some_series(DISTRACTIONS.shared, DISTRACTIONS.shared_share.draw(rows, 1, 1))
        return sizes * moved * self.response.finest

    def _restless(self, rows: int) -> Tensor:
        """The size of the noise in a few series that have come to life since history."""
        share = DISTRACTIONS.restless_share.draw(rows, 1, 1)
        sizes = DISTRACTIONS.restless_size.draw(rows, 1, 1)
        return sizes * self._some_series(DISTRACTIONS.restless, share)

    def _some_series(self, chance: float, share: Tensor) -> Tensor:
        """By that `chance`, one measurement at this `share` of the nodes."""
        series, rows = self.series, len(share)
        nodes = happens(share, rows, len(series.seen), 1)
        return nodes & series.sometimes(chance, rows) & series.one_measurement(rows)
