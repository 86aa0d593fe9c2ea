"""The likelihood of the nodes reached, if the outbreak from each node ran its expected course."""

import numpy as np
import torch
from torch import Tensor, nn

from upriver.models.arrays import Doubles
from upriver.models.graph.graph import Graph
from upriver.models.graph.reach import Matrix
from upriver.models.nn.operators.shift_matrices import SHIFTS
from upriver.models.nn.sources.walks import NeighbourFiller, conductances

_SIZES, _SMALLEST, _LARGEST_SHARE = 7, 2.0, 0.8
# New cases from one case in a step.
_SLOW, _FAST, _DIVIDED = 0.4, 2.0, 3.0
_LAWS = 3
_MOST_STEPS = 60
# That a node reads otherwise than expected, whatever its chance.
_SURPRISE = 0.02


class Outbreaks(nn.Module):
    """Tables of each node's chance of being reached, from each source, at several sizes.

    The chances are those of the mean-field SI model: slow, fast, and with nodes that divide their
    attention among their parents, as under a threshold. Nodes count as independent, so the scores
    are too sure, and the ranker must temper them.

    Args:
        recovered: also judge the recovered alone, who show the outbreak at an earlier stage.
    """

    log_sizes: Tensor
    log_odds: Tensor
    """`[sizes × laws × sources, nodes]`."""
    none_reached: Tensor
    """The log likelihood of that reading, `[sizes × laws × sources, 1]`."""

    def __init__(self, graph: Graph, recovered: bool) -> None:
        super().__init__()
        self.recovered = recovered
        self.filler = NeighbourFiller(graph)
        parents = conductances(graph)
        even = parents * (len(graph) / (parents.sum() or 1))
        laws = _SLOW * even, _FAST * even, _DIVIDED * SHIFTS["averaging"](parents)
        sizes = np.geomspace(_SMALLEST, _SMALLEST + _LARGEST_SHARE * len(graph), _SIZES)
        chances = np.stack([_expected_outbreaks(law, sizes) for law in laws], axis=1)
        chances = _SURPRISE + (1 - 2 * _SURPRISE) * chances.reshape(-1, len(graph))
        tables = {
            "log_sizes": np.log(sizes)[:, None, None, None],
            "log_odds": np.log(chances / (1 - chances)),
            "none_reached": np.log1p(-chances).sum(axis=1, keepdims=True),
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table).float(), persistent=False)
        self.spacing = float(np.log(sizes[1] / sizes[0]))

    def forward(self, signal: Tensor) -> Tensor:
        """From encoded readings to `[nodes, batch, scores]`."""
        states = 2 * signal.T  # 1 if infected and 2 if recovered, where they are told apart
        sets = [states.clamp(max=1)]
        if self.recovered:
            sets.append(torch.where(states < 0, states, (states - 1).relu()))
        return torch.cat([self._scores(self.filler(reached)) for reached in sets], dim=2)

    def _scores(self, reached: Tensor) -> Tensor:
        """Between those of the two nearest sizes."""
        scores = self.log_odds @ reached + self.none_reached
        size = (reached.sum(dim=0) + 1e-6).log().clamp(self.log_sizes[0, 0], self.log_sizes[-1, 0])
        nearness = (1 - (size - self.log_sizes).abs() / self.spacing).relu()
        scores = scores.unflatten(0, (_SIZES, _LAWS, -1))
        blended: Tensor = (nearness * scores).sum(dim=0)
        return blended.permute(1, 2, 0)


def _expected_outbreaks(rates: Matrix, sizes: Doubles) -> Doubles:
    """`[sizes, sources, nodes]`. An outbreak that never grows to a size stands as it ends."""
    before = np.eye(rates.shape[0])
    outbreaks = np.stack([before] * len(sizes))
    for _ in range(_MOST_STEPS):
        gained = (1 - before) * -np.expm1(-np.asarray(rates @ before.T).T)
        lacking = sizes[:, None] - before.sum(axis=1)
        if (lacking <= 0).all():
            break
        outbreaks += (lacking / (gained.sum(axis=1) + 1e-12)).clip(0, 1)[:, :, None] * gained
        before = before + gained
    return outbreaks
