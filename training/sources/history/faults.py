"""Which series a simulated fault moves, and how far. Sizes are in each series' spreads."""

import torch
from torch import Tensor

from upriver.models.nn.sources.history.profile import FARTHEST, Profile
from upriver.models.nn.structure import Structure
from upriver.training.sources.draws import choose, happens, log_normal, signs
from upriver.training.sources.history.edges import EdgeIndex
from upriver.training.sources.history.fault_response import FaultResponse
from upriver.training.sources.history.priors import (
    COURSES,
    DISTRACTIONS,
    FAULTS,
    MEASUREMENTS,
    MISSING_EDGES,
    PROPAGATION,
)
from upriver.training.sources.history.propagation import Propagation, plausible_series


class Faults:
    """Draws are `[rows, nodes, measurements]`, and sources `[rows, nodes]`."""

    def __init__(self, structure: Structure, profile: Profile, history: Tensor) -> None:
        self.response = FaultResponse(profile, history)
        self.propagation = Propagation(structure, profile, self.response.scale)
        children, parents = map(torch.tensor, structure.graph.adjacency().tocoo().coords)
        self.edges = EdgeIndex(parents.long(), children.long(), len(structure))
        self.plausible = plausible_series(profile)
        self._series_weights = (MEASUREMENTS.unseen_weight + profile.presence) * self.plausible
        self._twins = profile.twins
        self.others = 1 - 1 / len(self._twins)
        """The chance that one measurement is not another, which scales what needs several."""

        presence = profile.presence.sum(dim=1) / (profile.count > 0).sum(dim=1).clamp(min=1)
        self._idleness = 1 - presence
        inward, outward = self.edges.in_degree, self.edges.reversed().in_degree
        # What is well connected fails more noticeably, and what seldom reports is seldom at work.
        connections = (1 + inward) * (1 + outward)
        self._source_weights = connections.sqrt() * (FAULTS.silent_node_weight + presence)
        reporting = MISSING_EDGES.silent_node_weight + presence
        self._missing_edge_weights = reporting / ((1 + inward + outward) * (1 + inward))

    def sources(self, rows: int, several: float) -> Tensor:
        more = happens(several, rows, 1) * (1 + happens(FAULTS.third_source, rows, 1))
        return choose(self._source_weights.expand(rows, -1), 1 + more)

    def effects(self, sources: Tensor) -> Tensor:
        """The shocks at the sources, with all that they cause."""
        rows = len(sources)
        shocks = self.response.shocks(rows) * self._struck(sources)
        travelling = self._with_twins(happens(self.propagation.travels, rows, 1, len(self._twins)))
        effects = self.propagation.effects(shocks, travelling)
        mirrored = self._along_missing_edges(effects * travelling, sources)
        effects = effects + self.propagation.effects(mirrored, travelling)
        strength = (shocks.abs() / self.response.finest).amax(dim=2)
        effects = effects + self._symptoms(strength) + self._back_pressure(shocks)
        effects = effects + self._side_effects(shocks, sources)
        # Some faults show only in how long callers wait, and some in nothing that is measured.
        hidden = sources.unsqueeze(2) & self._sometimes(MEASUREMENTS.hidden_source, rows)
        demand = self._sometimes(MEASUREMENTS.changed_demand, rows)
        hidden = hidden | (demand & happens(MEASUREMENTS.only_demand, rows, 1, 1))
        effects = effects * ~hidden + self._changed_demand(sources) * demand
        return effects * ~happens(FAULTS.invisible, rows, 1, 1)

    def feedback(self, effects: Tensor) -> Tensor:
        """What the `effects` come to cause anywhere, upstream too. It may outgrow them."""
        each, finest = (len(effects), 1, 1), self.response.finest
        strength = (effects.abs() / finest).amax(dim=(1, 2), keepdim=True).clamp(max=FARTHEST)
        sizes = strength * COURSES.feedback_size.draw(*each) * happens(COURSES.feedback, *each)
        sizes = sizes * log_normal(COURSES.feedback_sigma, *effects.shape) * finest
        reached = happens(COURSES.feedback_share.draw(*each), *effects.shape)
        return sizes * reached * signs(0.5, *effects.shape)

    def _changed_demand(self, sources: Tensor) -> Tensor:
        """One measurement moves upstream of the source, and not at it, as a rate of calls does."""
        rows = len(sources)
        gains = MEASUREMENTS.demand_gain.draw(rows)
        gains = gains * log_normal(MEASUREMENTS.demand_sigma, len(self.edges), rows)
        gains *= happens(MEASUREMENTS.parent_feels, *gains.shape)
        reached = self.edges.reversed().spread(sources.T.float(), gains).T * ~sources
        sizes = MEASUREMENTS.demand_size.draw(rows, 1) * signs(MEASUREMENTS.demand_rises, rows, 1)
        return (sizes * reached).unsqueeze(2) * self._one_measurement(rows) * self.response.finest

    def _side_effects(self, effects: Tensor, sources: Tensor) -> Tensor:
        """A parent or two get other work, as from retries. One that is mostly idle is likeliest."""
        rows = len(sources)
        parents = (self.edges.reversed().carry(sources.T.float()).T > 0) & ~sources
        wanted = self._sometimes(MEASUREMENTS.side_effect, rows)[..., 0]
        counts = wanted * (1 + happens(MEASUREMENTS.second_side_effect, rows, 1))
        chosen = choose(parents * (1 + MEASUREMENTS.idle_weight * self._idleness), counts)
        shocks = self.response.shocks(rows)
        finest = self.response.finest
        strength = (effects.abs() / finest).amax(dim=(1, 2), keepdim=True)
        lesser = shocks.sign() * strength * finest * MEASUREMENTS.side_gain.draw(rows, 1, 1)
        was_idle = happens(self._idleness, *sources.shape).unsqueeze(2)
        struck = self._struck(chosen)
        at_work = happens(MEASUREMENTS.idle_series_moves, *shocks.shape) & chosen.unsqueeze(2)
        return torch.where(was_idle, shocks * at_work, lesser * struck)

    def spikes(self, rows: int, mean_count: float) -> Tensor:
        """Changes that have nothing to do with the fault, and go nowhere."""
        shape = rows, *self.plausible.shape
        rate = mean_count * len(self._twins) ** DISTRACTIONS.growth
        weights = self.plausible.flatten().float().expand(rows, -1)
        spiked = choose(weights, torch.poisson(torch.full((rows, 1), rate))).view(shape)
        sizes = DISTRACTIONS.size.draw(*shape[:2], 1) * signs(0.5, *shape[:2], 1)
        return self._with_twins(spiked) * sizes * self.response.finest

    def shared_shift(self, rows: int) -> Tensor:
        """One measurement moves at many nodes at once, as on a host that they share."""
        nodes = happens(DISTRACTIONS.shared_share.draw(rows, 1, 1), rows, self.edges.ends, 1)
        sizes = DISTRACTIONS.shared_size.draw(rows, 1, 1) * signs(0.5, rows, 1, 1)
        sizes = sizes * self._sometimes(DISTRACTIONS.shared, rows) * self.response.finest
        return sizes * nodes * self._one_measurement(rows)

    def restless(self, rows: int) -> Tensor:
        """The size of the noise in a few series that have come to life since history."""
        nodes = happens(DISTRACTIONS.restless_share.draw(rows, 1, 1), rows, self.edges.ends, 1)
        sizes = DISTRACTIONS.restless_size.draw(rows, 1, 1)
        sizes = sizes * self._sometimes(DISTRACTIONS.restless, rows)
        return sizes * nodes * self._one_measurement(rows)

    def _struck(self, sources: Tensor) -> Tensor:
        """The share of the shock that each series takes: all for one, and some for a few more."""
        rows, nodes, measurements = shape = len(sources), *self.plausible.shape
        speeds = self._series_weights / -torch.rand(rows, 1, measurements).clamp(min=1e-30).log()
        first = self._with_twins(speeds == speeds.amax(dim=2, keepdim=True))
        breadth = MEASUREMENTS.widest * torch.rand(rows, 1, 1).square()
        more = self._with_twins(happens(breadth, *shape))
        shares = MEASUREMENTS.lesser_share.draw(rows, 1, measurements) * more
        unlike = log_normal(MEASUREMENTS.twin_sigma * self.others, rows, 1, measurements)
        return shares.where(~first, unlike) * self.plausible * sources.view(rows, nodes, 1)

    def _symptoms(self, strength: Tensor) -> Tensor:
        """The fault shows downstream in other measurements, as CPU does in its callers' latency."""
        rows, nodes, measurements = shape = len(strength), *self.plausible.shape
        gains = MEASUREMENTS.symptom_gain.draw(rows)
        gains = gains * log_normal(MEASUREMENTS.symptom_sigma, len(self.edges), rows)
        gains *= happens(1 - PROPAGATION.most_blocked * torch.rand(rows), *gains.shape)
        reached = self.edges.spread(strength.T, gains).T.unsqueeze(2)
        # Nodes that have no measurement in common each show it in some of their own.
        share = MEASUREMENTS.symptoms.draw(rows, 1, 1) / self.plausible.sum(dim=1).float().mean()
        shown = self._with_twins(happens(share, rows, 1, measurements))
        at_source = happens(MEASUREMENTS.symptom_at_source, rows, 1, 1)
        shown = shown & (at_source | (strength == 0).view(rows, nodes, 1))
        sizes = reached * log_normal(MEASUREMENTS.symptom_sigma, *shape) * self.response.finest
        sizes = sizes * MEASUREMENTS.symptom_size.draw(rows, 1, 1)
        sizes = sizes * signs(MEASUREMENTS.symptom_rises, rows, 1, measurements)
        return sizes * shown * self._sometimes(MEASUREMENTS.symptom, rows)

    def _back_pressure(self, shocks: Tensor) -> Tensor:
        """Most of the source's parents feel it too, as all callees do over a slow link."""
        rows = len(shocks)
        same_unit = happens(MEASUREMENTS.back_in_same_unit, rows, 1, 1)
        unit = torch.where(same_unit, self.response.scale, 1.0)
        felt = happens(MEASUREMENTS.parent_feels, rows, self.edges.ends, 1)
        sent = (shocks * unit).transpose(0, 1)
        arrived = self.edges.reversed().carry(sent.flatten(1)).view_as(sent).transpose(0, 1)
        gains = MEASUREMENTS.back_gain.draw(rows, 1, 1)
        gains = gains * log_normal(MEASUREMENTS.back_sigma, *felt.shape) * felt
        return arrived / unit * gains * self._sometimes(MEASUREMENTS.back_pressure, rows)

    def _along_missing_edges(self, effects: Tensor, sources: Tensor) -> Tensor:
        """What a node passes on along edges that the graph lacks, or has the wrong way round.

        Such an edge most often leads to a node nearby, and to one of which the graph says little.
        """
        rows, scale = len(effects), self.response.scale
        affected = effects.abs().amax(dim=2).clamp(max=FAULTS.size.high) * ~sources
        from_source = happens(MISSING_EDGES.from_source, rows, 1) | ~affected.any(1, keepdim=True)
        origin = choose(affected.where(~from_source, sources), torch.ones(rows, 1))
        near = origin.T.float()
        for _ in range(MISSING_EDGES.nearby_hops):
            near = near + self.edges.carry(near) + self.edges.reversed().carry(near)
        counts = happens(MISSING_EDGES.first, rows, 1).int()
        counts += happens(MISSING_EDGES.second, rows, 1)
        weights = torch.where(near.T > 0, MISSING_EDGES.nearby_weight, 1.0)
        reached = choose(weights * self._missing_edge_weights * ~(sources | origin), counts)

        which = origin.byte().argmax(dim=1)
        sent = effects[torch.arange(rows), which].unsqueeze(1)
        ratio = (scale[which].unsqueeze(1) / scale).clamp(*PROPAGATION.spread_ratio)
        gains = log_normal(MISSING_EDGES.gain_sigma, rows, 1, 1)
        gains = ratio.where(happens(MISSING_EDGES.same_unit, rows, 1, 1), gains)
        gains = gains * log_normal(MEASUREMENTS.twin_sigma * self.others, *sent.shape)
        return reached.unsqueeze(2) * sent * gains * signs(MISSING_EDGES.same_sign, rows, 1, 1)

    def _sometimes(self, chance: float, rows: int) -> Tensor:
        return happens(chance * self.others, rows, 1, 1)

    def _one_measurement(self, rows: int) -> Tensor:
        return self._twins[torch.randint(len(self._twins), (rows, 1))] > 0

    def _with_twins(self, chosen: Tensor) -> Tensor:
        return chosen.float() @ self._twins > 0
