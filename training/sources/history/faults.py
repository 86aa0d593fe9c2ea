"""Which series a simulated fault moves, and how far. Sizes are in each series' spreads."""

import torch
from torch import Tensor

from upriver.models.nn.sources.history.profile import FARTHEST, Profile
from upriver.models.nn.structure import Structure
from upriver.training.sources.draws import choose, happens, log_normal, signs
from upriver.training.sources.history.edges import EdgeIndex
from upriver.training.sources.history.fault_response import FaultResponse
from upriver.training.sources.history.missing_edges import MissingEdges
from upriver.training.sources.history.priors import (
    COURSES,
    FAULTS,
    MEASUREMENTS,
    PROPAGATION,
)
from upriver.training.sources.history.propagation import Propagation
from upriver.training.sources.history.series import SystemSeries


class Faults:
    """Draws are `[rows, nodes, measurements]`, and sources `[rows, nodes]`."""

    def __init__(self, structure: Structure, profile: Profile, history: Tensor) -> None:
        self.response, self.series = FaultResponse(profile, history), SystemSeries(profile)
        series, scale = self.series, self.response.scale
        self.propagation = Propagation(structure, profile, series.plausible, scale)
        children, parents = map(torch.tensor, structure.graph.adjacency().tocoo().coords)
        self.edges = EdgeIndex(parents.long(), children.long(), len(structure))
        self._missing_edges = MissingEdges(self.edges, profile, series, scale)
        self._series_weights = (MEASUREMENTS.unseen_weight + profile.presence) * series.plausible

        # Of nodes that are alike, a well connected one fails more noticeably. One that seldom
        # reports is seldom at work.
        connections = (1 + self.edges.in_degree) * (1 + self.edges.reversed().in_degree)
        reporting = FAULTS.silent_node_weight + series.presence
        self._source_weights = connections ** (series.alike / 2) * reporting
        at_children = self.edges.reversed().carry(series.seen.float())
        lacked = (at_children * ~series.seen).sum(dim=1) / at_children.sum(dim=1).clamp(min=1)
        self._hidden = FAULTS.hidden_if_unlike * lacked * series.seen.any(dim=1)
        self._hidden += FAULTS.hidden_source * (1 + series.several) / 2

    def sources(self, rows: int, several: float) -> Tensor:
        more = happens(several, rows, 1) * (1 + happens(FAULTS.third_source, rows, 1))
        return choose(self._source_weights.expand(rows, -1), 1 + more)

    def effects(self, sources: Tensor) -> Tensor:
        """The shocks at the sources, with all that they cause."""
        rows = len(sources)
        shocks = self.response.shocks(rows) * self._struck(sources)
        travels = self.propagation.travels
        travelling = self.series.with_twins(happens(travels, rows, 1, len(travels)))
        effects = self.propagation.effects(shocks, travelling)
        mirrored = self._missing_edges.pushes(effects * travelling, sources)
        effects = effects + self.propagation.effects(mirrored, travelling)
        strength = (shocks.abs() / self.response.finest).amax(dim=2)
        effects = effects + self._symptoms(strength) + self._back_pressure(shocks)
        effects = effects + self._side_effects(shocks, sources)
        sigma = MEASUREMENTS.unlike_sigma * (1 - self.series.alike) * ~sources.unsqueeze(2)
        effects = effects * log_normal(sigma, *sources.shape, 1)
        # Some faults show only in how long callers wait, and some in nothing that is measured.
        hidden = (sources & (torch.rand(rows, 1) < self._hidden)).unsqueeze(2)
        demand = self.series.sometimes(MEASUREMENTS.changed_demand, rows)
        hidden = hidden | (demand & happens(MEASUREMENTS.only_demand, rows, 1, 1))
        effects = effects * ~hidden + self._changed_demand(sources) * demand
        return effects * ~happens(FAULTS.invisible, rows, 1, 1)

    def misreadings(self, sources: Tensor, readings: Tensor) -> Tensor:
        """A sensor reads too high or too low by a factor, and nothing else is affected."""
        rows = len(sources)
        factors = FAULTS.misreading_factor.draw(rows, 1, 1) ** signs(0.5, rows, 1, 1)
        effects = (factors - 1) * readings / self.response.scale
        return effects.clamp(-FARTHEST, FARTHEST) * (self._struck(sources) > 0)

    def feedback(self, effects: Tensor) -> Tensor:
        """What the `effects` come to cause anywhere, upstream too. It may outgrow them."""
        each, finest = (len(effects), 1, 1), self.response.finest
        strength = (effects.abs() / finest).amax(dim=(1, 2), keepdim=True).clamp(max=FARTHEST)
        chance = COURSES.feedback + COURSES.feedback_if_unlike * (1 - self.series.alike)
        sizes = strength * COURSES.feedback_size.draw(*each) * happens(chance, *each)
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
        return (
            (sizes * reached).unsqueeze(2)
            * self.series.one_measurement(rows)
            * self.response.finest
        )

    def _side_effects(self, effects: Tensor, sources: Tensor) -> Tensor:
        """A parent or two get other work, as from retries. One that is mostly idle is likeliest."""
        rows = len(sources)
        idleness = 1 - self.series.presence
        parents = (self.edges.reversed().carry(sources.T.float()).T > 0) & ~sources
        wanted = self.series.sometimes(MEASUREMENTS.side_effect, rows)[..., 0]
        counts = wanted * (1 + happens(MEASUREMENTS.second_side_effect, rows, 1))
        chosen = choose(parents * (1 + MEASUREMENTS.idle_weight * idleness), counts)
        shocks = self.response.shocks(rows)
        finest = self.response.finest
        strength = (effects.abs() / finest).amax(dim=(1, 2), keepdim=True)
        lesser = shocks.sign() * strength * finest * MEASUREMENTS.side_gain.draw(rows, 1, 1)
        was_idle = happens(idleness, *sources.shape).unsqueeze(2)
        struck = self._struck(chosen)
        at_work = happens(MEASUREMENTS.idle_series_moves, *shocks.shape) & chosen.unsqueeze(2)
        return torch.where(was_idle, shocks * at_work, lesser * struck)

    def _struck(self, sources: Tensor) -> Tensor:
        """The share of the shock that each series takes: all for one, and some for a few more."""
        rows, nodes, measurements = shape = len(sources), *self.series.plausible.shape
        speeds = self._series_weights / -torch.rand(rows, 1, measurements).clamp(min=1e-30).log()
        first = self.series.with_twins(speeds == speeds.amax(dim=2, keepdim=True))
        breadth = MEASUREMENTS.widest * torch.rand(rows, 1, 1).square()
        more = self.series.with_twins(happens(breadth, *shape))
        shares = MEASUREMENTS.lesser_share.draw(rows, 1, measurements) * more
        unlike = log_normal(MEASUREMENTS.twin_sigma * self.series.several, rows, 1, measurements)
        return shares.where(~first, unlike) * self.series.plausible * sources.view(rows, nodes, 1)

    def _symptoms(self, strength: Tensor) -> Tensor:
        """The fault shows downstream in other measurements, as CPU does in its callers' latency."""
        rows, nodes, measurements = shape = len(strength), *self.series.plausible.shape
        gains = MEASUREMENTS.symptom_gain.draw(rows)
        gains = gains * log_normal(MEASUREMENTS.symptom_sigma, len(self.edges), rows)
        gains *= happens(1 - PROPAGATION.most_blocked * torch.rand(rows), *gains.shape)
        reached = self.edges.spread(strength.T, gains).T.unsqueeze(2)
        # Nodes that have no measurement in common each show it in some of their own.
        share = MEASUREMENTS.symptoms.draw(rows, 1, 1) / self.series.at_a_node
        shown = self.series.with_twins(happens(share, rows, 1, measurements))
        at_source = happens(MEASUREMENTS.symptom_at_source, rows, 1, 1)
        shown = shown & (at_source | (strength == 0).view(rows, nodes, 1))
        sizes = reached * log_normal(MEASUREMENTS.symptom_sigma, *shape) * self.response.finest
        sizes = sizes * MEASUREMENTS.symptom_size.draw(rows, 1, 1)
        sizes = sizes * signs(MEASUREMENTS.symptom_rises, rows, 1, measurements)
        return sizes * shown * self.series.sometimes(MEASUREMENTS.symptom, rows)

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
        return arrived / unit * gains * self.series.sometimes(MEASUREMENTS.back_pressure, rows)
