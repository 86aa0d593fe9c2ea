"""The classical estimators of a source from arrival times: how well distances explain them."""

import torch
from torch import Tensor, nn

from upriver.models.graph.graph import Graph
from upriver.models.nn.sources.simulated.encoder import LAST_ARRIVAL
from upriver.models.nn.sources.simulated.landmarks import LandmarkDistances, Landmarks

TRAVEL_TABLES = 4
"""Hops, effective distance, and the mean travel time under steady and under erratic delays."""

_TABLE_LANDMARKS, _WALK_LANDMARKS = 48, 16
# Later landmarks may lie beyond the steps that are searched, so these are also fitted alone.
_FIRST_LANDMARKS = 6
_INVERSE_ROUNDS = 11
# As a share of the range of the times.
_TIE = 2e-3
# Noise of a time's own, as a share of the mean variance that the edges give it.
_OWN_NOISE = 0.05
# No fit is taken to explain more than this share of the variance.
_BEST_FIT = 0.998
# Fewer times than this fit any distances, and more are not independent.
_FITTED_TERMS, _MOST_FREEDOM = 2.0, 40.0


class TravelFits(nn.Module):
    """Fits `time = start + pace × distance` from every node, on a graph small enough for tables.

    Each distance is fitted four times. Weighted least squares knows that some journeys vary more
    than others. The Gaussian fit knows that nearby nodes share their delays: the variance between
    two is taken to be their resistance distance, which on a tree is the estimator of Pinto, Thiran
    and Vetterli (2012). Fits to the ranks, and to all but the first time, withstand a wrong date.
    """

    travel: Tensor
    """`[nodes reached, tables × sources]`, in units of about one hop."""
    steadiness: Tensor
    """Beside each of those, about one over its variance."""
    covariance: Tensor
    identity: Tensor

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        nodes = len(graph)
        self.landmarks = Landmarks(nodes, _TABLE_LANDMARKS)
        self.register_buffer("travel", torch.zeros(nodes, TRAVEL_TABLES * nodes))
        self.register_buffer("steadiness", torch.ones_like(self.travel))
        self.register_buffer("covariance", torch.eye(nodes))
        self.register_buffer("identity", torch.eye(self.landmarks.count), persistent=False)

    def forward(self, signal: Tensor) -> Tensor:
        """From encoded times to `[nodes, batch, scores]`."""
        landmarks, nodes = self.landmarks(signal), signal.shape[1]
        times, seen = _times(signal, landmarks)
        distances = self.travel[landmarks]
        centred = _centred(distances, seen)
        precision = self._precision(landmarks, seen)
        weighted = _weighted_fit(times, centred, self.steadiness[landmarks], seen)
        gaussian = _log_likelihood(times, precision @ times, centred, precision @ centred, seen)
        ranks = _ranks(times, seen)
        robust = _log_likelihood(ranks, ranks, centred, centred, seen)
        later = _fit_without_the_first(signal, landmarks, distances)
        estimates = torch.cat([weighted, gaussian, robust, later, -distances[:, 0]], dim=1)
        return torch.unflatten(estimates, 1, (-1, nodes)).permute(2, 0, 1)

    def _precision(self, landmarks: Tensor, seen: Tensor) -> Tensor:
        """The inverse covariance of the times, given that their start is unknown."""
        pairs = landmarks.unsqueeze(2) * len(self.covariance) + landmarks.unsqueeze(1)
        covariance = _centred(_centred(self.covariance.flatten()[pairs], seen).mT, seen)
        trace = (covariance * self.identity).sum(dim=(1, 2), keepdim=True)
        count = seen.sum(dim=1, keepdim=True).clamp(min=1)
        covariance = covariance / trace.clamp(min=1e-9) + _OWN_NOISE / count * self.identity
        # Newton's iteration, since ONNX has no inverse. Each round doubles the digits.
        inverse = 1.8 * self.identity.expand_as(covariance)
        for _ in range(_INVERSE_ROUNDS):
            inverse = 2 * inverse - inverse @ covariance @ inverse
        return inverse


class WalkFits(nn.Module):
    """How the earliest times, and their ranks, correlate with hops and effective distance."""

    def __init__(self, graph: Graph, steps: int) -> None:
        super().__init__()
        self.landmarks = Landmarks(len(graph), _WALK_LANDMARKS)
        self.distances = LandmarkDistances(graph, steps)

    def forward(self, signal: Tensor) -> Tensor:
        """From encoded times to `[nodes, batch, scores]`."""
        landmarks, nodes = self.landmarks(signal), signal.shape[1]
        both = self.distances.hops(landmarks), self.distances.effective(landmarks)
        distances = torch.cat(both).permute(1, 2, 0)
        times, seen = _times(signal, landmarks)
        first_times, first_seen = _times(signal, landmarks[:, :_FIRST_LANDMARKS])
        centred = _centred(distances, seen)
        first = _centred(distances[:, :_FIRST_LANDMARKS], first_seen)
        fits = [_log_likelihood(x, x, centred, centred, seen) for x in (times, _ranks(times, seen))]
        first_fit = _log_likelihood(first_times, first_times, first, first, first_seen)
        later = _fit_without_the_first(signal, landmarks, distances)
        estimates = torch.cat([*fits, first_fit, later, -distances[:, 0]], dim=1)
        return torch.unflatten(estimates, 1, (-1, nodes)).permute(2, 0, 1)


def _fit_without_the_first(signal: Tensor, landmarks: Tensor, distances: Tensor) -> Tensor:
    """It is far better than the other fits where the earliest time is a mistake."""
    times, seen = _times(signal, landmarks[:, 1:])
    centred = _centred(distances[:, 1:], seen)
    return _log_likelihood(times, times, centred, centred, seen)


def _times(signal: Tensor, landmarks: Tensor) -> tuple[Tensor, Tensor]:
    """Each landmark's centred time, and whether it has one, as `[batch, landmarks, 1]`."""
    earliness = signal.gather(1, landmarks).unsqueeze(2)
    seen = (earliness > LAST_ARRIVAL / 2).float()
    times = _centred(1 - earliness, seen)
    return times / (times.abs().amax(dim=1, keepdim=True) + 1e-4), seen


def _ranks(times: Tensor, seen: Tensor) -> Tensor:
    """From -1 to 1. Times that all but tie share their ranks, so that rounding changes little."""
    later = ((times - times.mT) / _TIE).clamp(-1, 1)
    return seen * (later @ seen) / seen.sum(dim=1, keepdim=True).clamp(min=1)


def _centred(values: Tensor, seen: Tensor) -> Tensor:
    """Less the mean over the landmarks that are `seen`, and 0 at the others."""
    shares = seen / seen.sum(dim=1, keepdim=True).clamp(min=1)
    return (values - shares.mT @ values) * seen


def _log_likelihood(
    times: Tensor, weighted_times: Tensor, distances: Tensor, weighted: Tensor, seen: Tensor
) -> Tensor:
    """Of the best fit whose pace is positive, against no fit."""
    product = (weighted_times.mT @ distances).squeeze(1)
    squares = (weighted_times * times).sum(dim=1), (weighted * distances).sum(dim=1)
    return -_freedom(seen) / 2 * _unexplained(product, *squares).log()


def _weighted_fit(times: Tensor, distances: Tensor, weights: Tensor, seen: Tensor) -> Tensor:
    """The same, where each source has `weights` of its own for the times."""
    powers = torch.cat([seen, times, times.square()], dim=2).mT
    weighted = weights * distances
    total, time, time_squared = (powers @ weights).unbind(dim=1)
    distance, product, _ = (powers @ weighted).unbind(dim=1)
    distance_squared = (seen.mT @ (weighted * distances)).squeeze(1)
    total = total + 1e-6
    time_squared = (time_squared - time.square() / total).relu()
    share = _unexplained(
        product - time * distance / total,
        time_squared,
        (distance_squared - distance.square() / total).relu(),
    )
    residual = share * (time_squared + 1e-3) / (times.square().sum(dim=1) + 1e-3)
    log_weight = (seen.mT @ weights.log()).squeeze(1) / seen.sum(dim=1).clamp(min=1)
    return _freedom(seen) / 2 * (log_weight - residual.log())


def _unexplained(product: Tensor, time_squared: Tensor, distance_squared: Tensor) -> Tensor:
    """The share of the variance that a fit leaves. It is above 1 if the pace is negative."""
    sizes = (time_squared + 1e-3) * (distance_squared + 1e-2)
    correlation = (product / sizes.clamp(min=1e-6).sqrt()).clamp(-1, 1)
    return 1 - _BEST_FIT * correlation * correlation.abs()


def _freedom(seen: Tensor) -> Tensor:
    return (seen.sum(dim=1) - _FITTED_TERMS).clamp(0.5, _MOST_FREEDOM)
