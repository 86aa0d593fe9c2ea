"""What a fault does along edges that the graph lacks, or has the wrong way round."""

import torch
from torch import Tensor

from upriver.models.nn.sources.history.profile import Profile
from upriver.training.sources.draws import choose, happens, log_normal, signs
from upriver.training.sources.history.edges import EdgeIndex
from upriver.training.sources.history.priors import FAULTS, MEASUREMENTS, MISSING_EDGES, PROPAGATION
from upriver.training.sources.history.series import SystemSeries


class MissingEdges:
    """Such an edge most often leads to a node of which the graph says little.

    Effects are `[rows, nodes, measurements]`, in spreads of `scale`.
    """

    def __init__(
        self, edges: EdgeIndex, profile: Profile, series: SystemSeries, scale: Tensor
    ) -> None:
        self._edges, self._series, self._scale = edges, series, scale
        inward, outward = edges.in_degree, edges.reversed().in_degree
        reporting = MISSING_EDGES.silent_node_weight + series.presence
        self._weights = reporting / ((1 + inward + outward) * (1 + inward))
        self._on_others = profile.on_others
        gained = profile.on_parents.unexplained.square() - profile.on_others.unexplained.square()
        self._follows = MISSING_EDGES.as_in_history * gained * self._weights.unsqueeze(1)

    def pushes(self, effects: Tensor, sources: Tensor) -> Tensor:
        """What the `effects` add at the far ends."""
        upstream = (self._edges.reversed().spread(sources.T.float(), 1.0).T > 0) & ~sources
        pushes = self._as_in_history(effects, upstream | sources)
        weights = self._weights * torch.where(upstream, MISSING_EDGES.upstream_weight, 1.0)
        for chance in MISSING_EDGES.chances:
            pushes += self._at_random(effects, sources, weights, chance)
        return pushes

    def _as_in_history(self, effects: Tensor, upstream: Tensor) -> Tensor:
        """A series that followed other nodes than its parents, as a proxy does, follows again."""
        unreached = ~(upstream | effects.any(dim=2)).unsqueeze(2)
        follows = torch.rand(*upstream.shape, 1) < self._follows
        gains = log_normal(MISSING_EDGES.gain_sigma, *upstream.shape, 1)
        predicted: Tensor = self._on_others(effects)[0]
        return predicted * gains * (follows & unreached)

    def _at_random(
        self, effects: Tensor, sources: Tensor, weights: Tensor, chance: float
    ) -> Tensor:
        """By that `chance`, one edge that history does not show, most often to a node nearby."""
        rows, edges, scale = len(effects), self._edges, self._scale
        affected = effects.abs().amax(dim=2).clamp(max=FAULTS.size.high) * ~sources
        from_source = happens(MISSING_EDGES.from_source, rows, 1) | ~affected.any(1, keepdim=True)
        origin = choose(affected.where(~from_source, sources), torch.ones(rows, 1))
        near = origin.T.float()
        for _ in range(MISSING_EDGES.nearby_hops):
            near = near + edges.carry(near) + edges.reversed().carry(near)
        weights = weights * torch.where(near.T > 0, MISSING_EDGES.nearby_weight, 1.0)
        reached = choose(weights * ~(sources | origin), happens(chance, rows, 1).int())

        which = origin.byte().argmax(dim=1)
        sent = effects[torch.arange(rows), which].unsqueeze(1)
        ratio = (scale[which].unsqueeze(1) / scale).clamp(*PROPAGATION.spread_ratio)
        gains = log_normal(MISSING_EDGES.gain_sigma, rows, 1, 1)
        gains = ratio.where(happens(MISSING_EDGES.same_unit, rows, 1, 1), gains)
        gains = gains * log_normal(MEASUREMENTS.twin_sigma * self._series.several, *sent.shape)
        return reached.unsqueeze(2) * sent * gains * signs(MISSING_EDGES.same_sign, rows, 1, 1)
