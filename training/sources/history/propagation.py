"""How a shock travels between series. Nobody knows the gains, so each incident draws its own."""

import torch
from torch import Tensor

from upriver.models.nn.sources.history.profile import Profile
from upriver.models.nn.structure import Structure
from upriver.training.sources.draws import happens, log_normal, signs
from upriver.training.sources.history.edges import EdgeIndex
from upriver.training.sources.history.priors import PROPAGATION


class Propagation:
    """Shocks and effects are `[rows, nodes, measurements]`, in spreads of `scale`.

    A series leads to the same measurement at each child, and to any other that it predicts there.
    """

    def __init__(
        self, structure: Structure, profile: Profile, plausible: Tensor, scale: Tensor
    ) -> None:
        self._edges, stated = _series_edges(structure, profile, plausible)
        self._acyclic = structure.acyclic
        parents, children = self._edges.parents, self._edges.children
        regression = profile.on_parents
        regressed = regression.predictors.flatten(1)[:, children] == parents
        self._fitted = (regression.slopes.flatten(1)[:, children] * regressed).sum(dim=0)[:, None]
        explained = (1 - regression.unexplained.square()).clamp(min=0)
        self._explained = explained.view(-1, 1)
        clear = self._fitted.abs() > PROPAGATION.clear_slope
        self._rises = torch.where(clear, self._fitted > 0, stated.unsqueeze(1))
        measurements = scale.shape[1]
        self._measurement = parents % measurements
        ratio = (scale.flatten()[parents] / scale.flatten()[children]).clamp(
            *PROPAGATION.spread_ratio
        )
        self._same_unit = ratio.where(self._measurement == children % measurements, 1.0)[:, None]
        share = PROPAGATION.undiluted_parents / self._edges.in_degree[children]
        self._diluted = share.sqrt().clamp(max=1).unsqueeze(1)

        has_parents = (regression.slopes != 0).any(dim=0)
        shown = (explained * has_parents).sum(dim=0) / has_parents.sum(dim=0).clamp(min=1)
        self.travels = measurements**-0.5 + (1 - measurements**-0.5) * PROPAGATION.travels * shown
        self.travels *= 1 - PROPAGATION.contained
        """The chance that a fault travels in each measurement. A lone one nearly always does."""

    def effects(self, shocks: Tensor, travelling: Tensor) -> Tensor:
        """The shocks, with all that they cause in the `travelling`, `[rows, 1, measurements]`."""
        # The better history explains a series by its parents, the likelier that holds in a fault.
        least, most = PROPAGATION.least_as_fitted, PROPAGATION.most_as_fitted
        as_fitted = torch.rand(len(shocks)) < least + (most - least) * self._explained
        edges = as_fitted[self._edges.children]
        sigma = torch.where(edges, PROPAGATION.fitted_sigma, PROPAGATION.guessed_sigma)
        sigma = torch.rand(len(shocks)).square() * sigma
        gains = self._fitted.where(edges, self._guessed_gains(len(shocks)))
        gains = gains * log_normal(sigma, *gains.shape) * travelling[:, 0].T[self._measurement]
        return self._spread(shocks, gains, as_fitted)

    def as_usual(self, pushes: Tensor) -> Tensor:
        """The pushes, with what they cause downstream if every edge acts as it did in history."""
        return self._spread(pushes, self._fitted, torch.tensor(True))

    def _guessed_gains(self, rows: int) -> Tensor:
        """`[edges, rows]`: of a like size in spreads, or else in a unit that the nodes share."""
        shape = len(self._edges), rows
        in_spreads = PROPAGATION.gain_in_spreads.draw(rows) * self._diluted
        use_spreads = happens(PROPAGATION.in_spreads, rows)
        in_units = PROPAGATION.gain_in_units.draw(rows) * self._same_unit
        is_open = happens(1 - PROPAGATION.most_blocked * torch.rand(rows), *shape)
        sizes = in_spreads.where(use_spreads, in_units)
        sizes = sizes * torch.where(is_open, 1.0, PROPAGATION.blocked_gain)
        up = torch.where(self._rises, PROPAGATION.expected_sign, 1 - PROPAGATION.expected_sign)
        return sizes * signs(up, *shape)

    def _spread(self, pushes: Tensor, gains: Tensor, stable: Tensor) -> Tensor:
        """Paths add up only at the `stable` series of a DAG."""
        total = self._edges.spread(pushes.flatten(1).T, gains, stable & self._acyclic)
        return total.T.reshape(pushes.shape)


def _series_edges(
    structure: Structure, profile: Profile, plausible: Tensor
) -> tuple[EdgeIndex, Tensor]:
    """Also whether the graph's weight on each is not negative."""
    graph = structure.graph.adjacency().tocoo()
    children, parents = (torch.tensor(ends).long() for ends in graph.coords)
    regression = profile.on_parents
    series = torch.arange(plausible.numel()).view_as(plausible)
    both = plausible[children] & plausible[parents]
    stated = torch.tensor(graph.data >= 0).unsqueeze(1).expand_as(both)[both]
    measurements = series.shape[1]
    across = (regression.slopes != 0) & (regression.predictors % measurements != series[0])
    edges = EdgeIndex(
        torch.cat([series[parents][both], regression.predictors[across]]),
        torch.cat([series[children][both], series.expand_as(across)[across]]),
        series.numel(),
    )
    return edges, torch.cat([stated, across[across]])
