"""Delays that are handed on along the quickest ways, less the slack of each edge."""

import numpy as np

from upriver.models.arrays import Doubles, Indices
from upriver.training.sources.simulated.batch import SpreadBatch
from upriver.training.sources.simulated.priors import DELAYS

# A queue is shorter than this share of its peak only where it has not arrived.
_SHORTEST_QUEUE = 0.02
_LEAST_SLACK = 1e-6


def queues(batch: SpreadBatch) -> Doubles:
    """Nothing is conserved: every way out of a node inherits its whole delay."""
    distances, _, reach = batch.travelled(_slack(batch))
    fallen = (distances / reach) ** batch.draw(DELAYS.queue_shape)
    lengths = np.where(batch.happens(0.5), 1 - fallen, np.exp(-2 * fallen))
    return np.where(lengths > _SHORTEST_QUEUE, lengths, 0)


def vehicles(batch: SpreadBatch) -> Doubles:
    """Vehicles leave a source late, and each node keeps a tally of those that call there."""
    random, (distances, before, reach) = batch.random, batch.travelled(_slack(batch))
    counts = batch.draw(DELAYS.vehicles).astype(int) * batch.sources.sum(axis=0)
    rows = np.arange(batch.rows).repeat(counts)
    first_delays = reach[rows] * random.lognormal(0, batch.draw(DELAYS.delay_sigma)[rows])
    shares = random.uniform(*DELAYS.late_at_source, batch.rows)
    is_late_at_source = random.random(len(rows)) < shares[rows]
    tally = random.choice(DELAYS.tallies)

    # Each vehicle is followed back from its destination.
    amounts, going = np.zeros(distances.shape), np.arange(len(rows))
    nodes = _destinations(batch, before, rows)
    while len(going):
        places = nodes, rows[going]
        has_left = before[places] >= 0
        delays = (first_delays[going] - distances[places]).clip(min=0)
        delays *= has_left | is_late_at_source[going]
        combine = np.maximum if tally == "worst" else np.add
        combine.at(amounts, places, np.sign(delays) if tally == "count" else delays)
        nodes, going = before[places][has_left], going[has_left]
    return np.where(batch.sources & (amounts == 0), 1, amounts)


def _slack(batch: SpreadBatch) -> Doubles:
    shape = DELAYS.slack_shape.draw_array(batch.random, 1)
    return batch.random.gamma(shape, 1 / shape, batch.weights.nnz) + _LEAST_SLACK


def _destinations(batch: SpreadBatch, before: Indices, rows: Indices) -> Indices:
    """For a vehicle in each of the `rows`, the end of one of its row's few routes."""
    chances = np.where(batch.happens(DELAYS.on_lines), _terminals(before), 1.0)
    chances *= (before >= 0) | batch.sources
    # Row r's nodes share the stretch from r to r + 1, so that one search serves all rows.
    totals = chances.sum(axis=0)
    ends = chances.cumsum(axis=0) / np.where(totals > 0, totals, 1) + np.arange(batch.rows)
    # Evenly spaced draws, so that even two routes leave to different sides.
    routes = batch.draw(DELAYS.routes).astype(int)[rows]
    draws = (batch.random.integers(routes) + batch.random.random(batch.rows)[rows]) / routes
    places: Indices = np.searchsorted(ends.T.ravel(), rows + draws, side="right")
    return places % len(before)


def _terminals(before: Indices) -> Doubles:
    """The chance that a line ends at each node, if it takes each way onward as often."""
    has_way_in, rows = before >= 0, np.arange(before.shape[1])
    earlier = np.where(has_way_in, before, np.arange(len(before))[:, None])
    ways_on = np.zeros(before.shape)
    np.add.at(ways_on, (earlier, rows), has_way_in)
    chances = 1 / np.where(has_way_in, ways_on[earlier, rows], 1)
    # The product over the whole way back, whose span doubles in each round.
    while has_way_in[earlier, rows].any():
        chances, earlier = chances * chances[earlier, rows], earlier[earlier, rows]
    return np.where(ways_on == 0, chances, 0)
