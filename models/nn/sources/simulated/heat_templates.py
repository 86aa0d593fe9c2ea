"""The matched filter for heat: how well the spread from each node explains the readings."""

import numpy as np
import torch
from scipy.sparse import block_diag, csr_array, eye_array
from scipy.special import comb, gammainc, gammaln
from torch import Tensor, nn

from upriver.models.arrays import Doubles
from upriver.models.graph.graph import Graph
from upriver.models.graph.reach import Matrix
from upriver.models.nn.operators.matrix import MatrixProduct
from upriver.models.nn.operators.shift_matrices import SHIFTS
from upriver.models.nn.sources.walks import NeighbourFiller, conductances

_MOST_STEPS = 24
# For all the powers of one shift: their entries, and the multiplications that make one of them.
_MOST_ENTRIES, _MOST_WORK = 1.5e6, 2e7
# Mean numbers of steps. A pulse widens with the root of its age, so the spacing does too.
_AGES = np.linspace(0.3, 3.6, 28) ** 2
_LEAK_AGES = np.geomspace(0.5, 16, 8)
_LAZY_STEPS = np.array([1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 18, 20, 22, 24])
# What explaining all that the best template does is worth, in nats.
_SHARE_NATS = 100.0
# Readings are not independent, and no template is taken to explain more than this share of them.
_FREEDOM, _BEST_FIT = 20.0, 0.998
# A variance, as a share of the readings' sum of squares. Less would magnify a runtime's rounding.
_LEAST_NOISE = 2e-4


class HeatTemplates(nn.Module):
    """Correlates the readings with what a source at each node would give, at many ages.

    A template is a weighted sum of the powers of a shift. So one product for each power serves all
    nodes and ages, and no template is stored. They are of three kinds: a pulse in continuous time,
    a pulse that moves in steps, and a leak.
    """

    mixtures: Tensor
    """`[powers, templates]`."""
    scales: Tensor
    """`[shifts × nodes, 1, templates]`: one over the length of each centred template."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        names = ["sharing", "averaging", *([] if graph.directed else ["laplacian"])]
        shifts = [csr_array(SHIFTS[name](conductances(graph)).T) for name in names]
        powers = [_powers(shift) for shift in shifts]
        count = min(map(len, powers))
        kinds = _mixtures(count)
        mixtures = np.concatenate(kinds, axis=1)
        scales = np.concatenate([1 / _lengths(each[:count], mixtures) for each in powers])
        self.shifts, self.kinds = len(shifts), [kind.shape[1] for kind in kinds]
        self.step = MatrixProduct(csr_array(block_diag(shifts)))
        self.filler = NeighbourFiller(graph)
        self.register_buffer("mixtures", torch.tensor(mixtures).float(), persistent=False)
        self.register_buffer("scales", torch.tensor(scales[:, None]).float(), persistent=False)

    def forward(self, signal: Tensor) -> Tensor:
        """From encoded readings to `[nodes, batch, 6]`. Higher is likelier to be the source.

        The first scores take what the best template leaves for noise, and the last two do not.
        """
        readings = self.filler(signal.T)
        readings = readings - readings.mean(dim=0)
        moved = [torch.cat([readings] * self.shifts)]
        for _ in range(1, len(self.mixtures)):
            moved.append(self.step(moved[-1]))
        matches = torch.stack(moved, dim=2) @ self.mixtures * self.scales
        matches = matches.unflatten(0, (self.shifts, -1)).amax(dim=0)
        kinds = [kind.amax(dim=2) for kind in matches.split(self.kinds, dim=2)]
        explained = torch.stack(kinds, dim=2).relu().square()
        total = readings.square().sum(dim=0).unsqueeze(1) + 1e-6
        fits = (explained / total).clamp(max=1)
        fit, best = fits.amax(dim=2, keepdim=True), fits.amax(dim=(0, 2), keepdim=True)
        # Against the best of all kinds, so that the best of each shows how well that kind fits.
        noise = (1 - best) / readings.shape[0] + _LEAST_NOISE
        in_noise = (fits - best) / (2 * noise)
        tempered = -_FREEDOM / 2 * (1 - _BEST_FIT * fit).log()
        share = _SHARE_NATS * fit / (best + 1e-6)
        return torch.cat([in_noise, in_noise.amax(dim=2, keepdim=True), share, tempered], dim=2)


def _powers(shift: Matrix) -> list[Matrix]:
    """From the identity on, for as long as they stay affordable."""
    powers = [eye_array(shift.shape[0], format="csr"), shift]
    while len(powers) <= _MOST_STEPS:
        if np.diff(shift.indptr)[powers[-1].indices].sum() > _MOST_WORK:
            break
        following = powers[-1] @ shift
        if following.nnz + sum(power.nnz for power in powers) > _MOST_ENTRIES:
            break
        powers.append(following)
    return powers


def _mixtures(powers: int) -> list[Doubles]:
    """For each kind of template, the weight of each power at each age that they can express."""
    steps = np.arange(powers)[:, None]
    ages = _AGES[powers >= _AGES + 2 * np.sqrt(_AGES)]
    pulses = np.exp(steps * np.log(ages) - ages - gammaln(steps + 1))
    lazy = _LAZY_STEPS[powers > _LAZY_STEPS]
    leaks = gammainc(steps + 1, _LEAK_AGES[powers > _LEAK_AGES]).astype(np.float64)
    return [pulses, comb(lazy, steps) * 0.5**lazy, leaks]


def _lengths(powers: list[Matrix], mixtures: Doubles) -> Doubles:
    """Of each node's templates, less their mean, as `[nodes, templates]`."""
    nodes = powers[0].shape[0]
    squares = np.zeros((nodes, mixtures.shape[1]))
    flat = [power.tocoo() for power in powers]
    places = np.concatenate([each.row.astype(np.int64) * nodes + each.col for each in flat])
    places, entries = np.unique(places, return_inverse=True)
    steps = np.arange(len(powers)).repeat([each.nnz for each in flat])
    values = csr_array(
        (np.concatenate([each.data for each in flat]), (entries, steps)), (len(places), len(powers))
    )
    for template, mixture in enumerate(mixtures.T):
        squares[:, template] = np.bincount(places // nodes, (values @ mixture) ** 2, nodes)
    sums = np.stack([power.sum(axis=1) for power in powers], axis=1) @ mixtures
    # An even template has no length, and must not be scaled up to its rounding errors.
    lengths: Doubles = np.sqrt(squares - (1 - 1e-4) * sums**2 / nodes + 1e-12)
    return lengths
