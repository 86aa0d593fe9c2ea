"""When a spread first reaches each node, and the tables of how long that takes on average."""

import numpy as np
from scipy.sparse import csgraph, csr_array

from upriver.models.arrays import Doubles, Floats, Mask
from upriver.models.data.spreads import NOT_REACHED
from upriver.models.graph.reach import Matrix
from upriver.training.sources.simulated.batch import SpreadBatch
from upriver.training.sources.simulated.priors import ARRIVALS

_WEAKEST_EDGE = 1e-6
# The gamma shapes of steady and of erratic delays, and the power of its weight that speeds an edge.
_TABLE_LAWS = (10.0, 0.5), (1.5, 1.0)
# Searches visit about this many nodes and edges for each table. Too few draws are worse than none.
_TABLE_WORK, _FEWEST_DRAWS, _MOST_DRAWS = 4e7, 6, 64
_NODE_WORK = 5
# In longest distances: how far off a node is that no path leads to.
_UNREACHABLE = 2.0
# As a share of the mean variance of a journey: no time is taken to be exact.
_LEAST_VARIANCE = 0.3


def arrivals(batch: SpreadBatch) -> Doubles:
    """NaN where there is no record, and `NOT_REACHED` where the spread has not come yet."""
    random, weights = batch.random, batch.weights
    by_distance = random.random() < ARRIVALS.by_effective_distance
    lengths = _effective_lengths(weights) if by_distance else _lengths(weights)
    delays = lengths * _delay_factors(random, weights.nnz)
    if not batch.flawless and random.random() < ARRIVALS.edges_fail:
        failed = random.random(weights.nnz) < random.uniform(0, ARRIVALS.largest_failed_share)
        delays[failed] = np.inf
    fewest = ARRIVALS.fewest_observed / batch.sensors.sum()
    shares = np.maximum(batch.draw(ARRIVALS.observed_share), fewest)
    nearly_all = 1 - batch.happens(ARRIVALS.few_unobserved) * batch.draw(ARRIVALS.unobserved_share)
    shares = np.where(batch.happens(ARRIVALS.all_observed), nearly_all, shares)
    seen = batch.sensors[:, None] & (random.random(batch.sources.shape) < shares)
    seen &= ~(batch.sources & batch.flawed(ARRIVALS.source_unobserved))
    recorded = seen & ~batch.share(ARRIVALS.missed, ARRIVALS.largest_missed_share)
    times = _as_recorded(batch, np.where(recorded, batch.paths(delays)[0], np.inf))
    left_out = np.isinf(times) & batch.happens(ARRIVALS.unreached_left_out)
    return np.where(seen & ~left_out, np.minimum(times, NOT_REACHED), np.nan)


def _delay_factors(random: np.random.Generator, count: int) -> Doubles:
    if random.random() < ARRIVALS.bursty:
        return random.lognormal(0, ARRIVALS.burst_sigma.draw_array(random, 1), count)
    shape = ARRIVALS.delay_shape.draw_array(random, 1)
    return random.gamma(shape, 1 / shape, count)


def _as_recorded(batch: SpreadBatch, times: Doubles) -> Doubles:
    random, ordered, counts = batch.random, np.sort(times, axis=0), np.isfinite(times).sum(axis=0)

    def quantile(shares: Doubles | float) -> Doubles:
        places = np.ceil(shares * (counts - 1).clip(min=0)).astype(int)
        chosen: Doubles = np.nan_to_num(ordered[places, np.arange(batch.rows)], posinf=0)
        return chosen

    least = ARRIVALS.fewest_reached / counts.clip(min=ARRIVALS.fewest_reached)
    now = np.where(batch.happens(ARRIVALS.unfinished), least ** random.random(batch.rows), 1)
    tied = batch.flawed(ARRIVALS.begun_late) * random.uniform(0, ARRIVALS.largest_tied_share)
    first, last = quantile(tied * now), quantile(now)
    deviation = (quantile(0.84 * now) - quantile(0.16 * now)) / 2
    lags = batch.flawed(ARRIVALS.reported_late) * batch.draw(ARRIVALS.lateness) * deviation
    times = np.where(times <= last, times + lags * random.exponential(size=times.shape), np.inf)
    times = np.maximum(times, first)
    is_wrong = batch.share(ARRIVALS.wrong_times, ARRIVALS.largest_wrong_share)
    one_timed = (np.isfinite(times) * random.random(times.shape)).argmax(axis=0)
    is_wrong[one_timed, np.arange(batch.rows)] |= batch.flawed(ARRIVALS.one_wrong_time)
    errors = deviation * batch.draw(ARRIVALS.wrongness) * random.uniform(0.5, 1.5, times.shape)
    times += is_wrong * np.where(batch.happens(ARRIVALS.too_early), -errors, errors)
    tick = np.where(last > first, last - first, 1) / batch.draw(ARRIVALS.ticks)
    return np.where(batch.flawed(ARRIVALS.rounded), np.floor(times / tick), times)


def travel_tables(weights: Matrix, random: np.random.Generator) -> tuple[Floats, Floats]:
    """The `travel` and `steadiness` of `TravelFits`."""

    def distances(lengths: Doubles) -> Doubles:
        return csgraph.dijkstra(
            csr_array((lengths, weights.indices, weights.indptr), weights.shape)
        )

    nodes = weights.shape[0]
    draws = min(int(_TABLE_WORK / (nodes * (weights.nnz + _NODE_WORK * nodes))), _MOST_DRAWS)
    tables = [distances(np.ones(weights.nnz)), distances(_effective_lengths(weights))]
    joined = np.isfinite(tables[0])
    steadiness = [np.ones(joined.shape)] * len(tables)
    for shape, power in _TABLE_LAWS:
        factors = random.gamma(shape, 1 / shape, (draws, weights.nnz))
        factors = factors / factors.mean(axis=0) if draws >= _FEWEST_DRAWS else np.ones((1, 1))
        total, squares = np.zeros((2, nodes, nodes))
        for each in factors:
            times = np.where(joined, distances(_lengths(weights) ** power * each), 0)
            total += times
            # A delay that all of a source's journeys share is only a later start.
            squares += _centred(times, joined) ** 2
        variances = (squares - _centred(total, joined) ** 2 / len(factors)).clip(min=0)
        tables.append(total)
        steadiness.append(1 / (variances / (variances[joined].mean() or 1) + _LEAST_VARIANCE))
    for table in tables:
        table *= (tables[0][joined].mean() or 1) / (table[joined].mean() or 1)
        table[~joined] = _UNREACHABLE * table[joined].max() + 1
    return np.hstack(tables, dtype=np.float32), np.hstack(steadiness, dtype=np.float32)


def _centred(times: Doubles, joined: Mask) -> Doubles:
    centred: Doubles = joined * (times - times.sum(axis=0) / joined.sum(axis=0))
    return centred


def delay_covariance(weights: Matrix) -> Floats:
    """The inverse Laplacian. Its variance between two nodes is their resistance distance."""
    edges = np.sqrt((weights + weights.T).toarray())
    laplacian = np.diag(edges.sum(axis=1)) - edges
    # A slight leak makes it invertible, also where the graph is in pieces.
    leak = 1 / len(edges) ** 2
    inverse = np.linalg.inv(laplacian + leak * np.eye(len(edges)))
    centred: Floats = (inverse - inverse.mean()).astype(np.float32)
    return centred


def _lengths(weights: Matrix) -> Doubles:
    lengths: Doubles = 1 / weights.data.clip(min=_WEAKEST_EDGE)
    return lengths


def _effective_lengths(weights: Matrix) -> Doubles:
    """1 less the log of the share of what leaves a node that takes this edge."""
    sizes = weights.data.clip(min=_WEAKEST_EDGE)
    leaving = np.bincount(weights.indices, sizes, minlength=weights.shape[0])
    lengths: Doubles = 1 - np.log(sizes / leaving[weights.indices])
    return lengths
