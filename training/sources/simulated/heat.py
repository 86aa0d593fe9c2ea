"""Amounts that spread: diffusion, queues and fronts, as imperfect sensors read them."""

import numpy as np
from scipy.special import gammaln

from upriver.models.arrays import Doubles, Indices
from upriver.models.nn.operators.shift_matrices import SHIFTS
from upriver.training.sources.simulated.batch import SpreadBatch
from upriver.training.sources.simulated.priors import CARRIED_HEAT, HEAT

# A queue is shorter than this share of its peak only where it has not arrived.
_SHORTEST_QUEUE = 0.02
_COARSE_LEVEL = 10_000
_POISSON_DEVIATIONS = 4


def heat(batch: SpreadBatch) -> Doubles:
    priors = CARRIED_HEAT if batch.directed else HEAT
    chances = [priors.queues, priors.fronts, 1 - priors.queues - priors.fronts]
    amounts = (_queues, _fronts, _diffusion)[batch.random.choice(3, p=chances)](batch)
    random, peaks = batch.random, amounts.max(axis=0)
    others = np.roll(amounts / np.where(peaks > 0, peaks, 1), 1, axis=1)
    sizes = batch.flawed(priors.knock_on) * random.uniform(0, HEAT.largest_knock_on, batch.rows)
    amounts = np.maximum(amounts, sizes * peaks * others)
    edges = np.diff(batch.weights.indptr).clip(min=1)[:, None]
    amounts *= edges ** (batch.flawed(priors.uneven_hubs) * random.uniform(-1, 1, batch.rows))
    sigmas = batch.flawed(priors.uneven_sensors) * batch.draw(HEAT.sensor_sigma)
    read = amounts * random.lognormal(0, sigmas, amounts.shape)
    return np.where(batch.flawed(priors.erratic), _erratic(batch, amounts), read)


def _erratic(batch: SpreadBatch, amounts: Doubles) -> Doubles:
    """Stands for the processes that are not simulated: where no law fits, the peak is the guess."""
    rough = amounts * batch.random.lognormal(0, batch.draw(HEAT.erratic_sigma), amounts.shape)
    return np.where(batch.sources, rough.max(axis=0) * batch.draw(HEAT.source_lead), rough)


def as_sensed(batch: SpreadBatch, amounts: Doubles) -> Doubles:
    """From amounts whose peak is 1, or which are all 0."""
    priors = CARRIED_HEAT if batch.directed else HEAT
    random, ceilings = batch.random, batch.draw(HEAT.ceiling)
    has_spread = amounts.any(axis=0)
    strays = batch.share(priors.strays, HEAT.largest_stray_share)
    amounts = np.maximum(amounts, strays * random.uniform(0, HEAT.largest_stray, amounts.shape))
    amounts = np.where(batch.flawed(priors.saturates), np.tanh(amounts / ceilings), amounts)
    peaks, counted = batch.draw(HEAT.peak_count), batch.happens(priors.counted)
    expected = (amounts.clip(0, 1) * peaks)[:, counted]
    counts = np.where(
        batch.happens(HEAT.rounded)[counted], expected.round(), random.poisson(expected)
    )
    amounts[:, counted] = counts / peaks[counted]
    deviations = (batch.happens(HEAT.noisy) & ~counted) * batch.draw(HEAT.noise)
    amounts += deviations * _noise(batch)
    failed = random.choice(np.flatnonzero(batch.sensors), batch.rows), np.arange(batch.rows)
    amounts[failed] -= batch.flawed(HEAT.failed_sensor) * batch.draw(HEAT.failure_depth)
    amounts = np.where(batch.happens(HEAT.drops), -amounts, amounts)
    coarse = batch.flawed(HEAT.coarse) & (deviations > 0)
    amounts = np.where(coarse, _in_steps(batch, amounts / np.where(coarse, deviations, 1)), amounts)
    return np.where(has_spread, amounts, pure_noise(batch))


def pure_noise(batch: SpreadBatch) -> Doubles:
    values = _noise(batch)
    return np.where(batch.happens(HEAT.coarse_if_normal), _in_steps(batch, values), values)


def _in_steps(batch: SpreadBatch, values: Doubles) -> Doubles:
    """From deviations of the noise to the whole numbers that a coarse sensor would show."""
    level = _COARSE_LEVEL + batch.random.random(batch.rows)
    steps: Doubles = np.round(level + values * batch.draw(HEAT.noise_in_steps))
    steps *= batch.random.choice(HEAT.steps, batch.rows)
    return steps


def _noise(batch: SpreadBatch) -> Doubles:
    values = batch.random.standard_normal(batch.sources.shape)
    long_tailed = batch.happens(HEAT.long_tailed_noise)
    values[:, long_tailed] = batch.random.standard_t(
        HEAT.noise_freedom, values[:, long_tailed].shape
    )
    skewed, sigmas = ~long_tailed & batch.happens(HEAT.skewed_noise), batch.draw(HEAT.noise_skew)
    values[:, skewed] = np.expm1(values[:, skewed] * sigmas[skewed]) / sigmas[skewed]
    return values


def _diffusion(batch: SpreadBatch) -> Doubles:
    """Steps towards `flow @ x`, after one pulse or from sources that stay on."""
    priors = CARRIED_HEAT if batch.directed else HEAT
    random, weights, steps = batch.random, batch.weights, batch.steps
    form = str(random.choice([*SHIFTS, "laplacian"]))
    conserving = form == "laplacian" and random.random() < HEAT.conserving
    flow = SHIFTS[form](weights.T.tocsr()).T.tocsr() if conserving else SHIFTS[form](weights)
    rate = np.minimum(random.uniform(*HEAT.rate, batch.rows), 1)
    if form == "laplacian":
        pace = max(1 - flow.diagonal().mean(), HEAT.slowest_pace)
        rate = rate / HEAT.laplacian_slowdown
        steps = round(HEAT.laplacian_slowdown * steps / pace)
    state = batch.sources * random.lognormal(0, HEAT.strength_sigma, batch.sources.shape)
    supply = state * batch.happens(priors.stays_on)
    kept = 1 - batch.happens(HEAT.decays) * batch.draw(HEAT.decay)
    # The mean over a Poisson number of steps is the same process in continuous time.
    is_continuous = random.random() < HEAT.continuous
    amounts = np.zeros(state.shape)
    for chance in _poisson_chances(steps) if is_continuous else np.eye(steps + 1)[-1]:
        amounts += chance * state
        state = kept * ((1 - rate) * state + rate * (flow @ state)) + supply
    return amounts


def _poisson_chances(mean: int) -> Doubles:
    counts = np.arange(mean + _POISSON_DEVIATIONS * np.sqrt(mean) + 1)
    chances: Doubles = np.exp(counts * np.log(mean) - mean - gammaln(counts + 1))
    return chances


def _travelled(batch: SpreadBatch) -> tuple[Doubles, Indices, Doubles]:
    """The batch's `paths`, on which a typical edge is 1 long, and how far each row has come."""
    lengths = 1 / batch.weights.data.clip(min=1e-6)
    distances, before = batch.paths(lengths / (np.median(lengths) if len(lengths) else 1))
    return distances, before, 1 + batch.steps * batch.random.random(batch.rows)


def _fronts(batch: SpreadBatch) -> Doubles:
    distances, _, reach = _travelled(batch)
    reach = np.minimum(reach, np.max(distances, axis=0, where=distances < np.inf, initial=1) / 2)
    widths_away: Doubles = (distances / reach - 1) / batch.draw(HEAT.front_width)
    return np.exp(-np.square(widths_away))


def _queues(batch: SpreadBatch) -> Doubles:
    """Nothing is conserved: every way out of a node inherits its whole delay, less the slack."""
    distances, before, reach = _travelled(batch)
    fallen = (distances / reach) ** batch.draw(HEAT.queue_shape)
    queues = np.where(batch.happens(0.5), 1 - fallen, np.exp(-2 * fallen))
    queues = np.where(queues > _SHORTEST_QUEUE, queues, 0)
    if batch.random.random() < HEAT.on_routes:
        recovery = ~batch.happens(HEAT.keeps_delay) * batch.random.random(batch.rows)
        return _traffic(batch, distances, before) * queues**recovery
    return queues


def _traffic(batch: SpreadBatch, distances: Doubles, before: Indices) -> Doubles:
    """How many vehicles from the sources pass each node, on a few routes of uneven load."""
    random, traffic = batch.random, np.zeros(distances.shape)
    counts = batch.draw(HEAT.routes).astype(int) * batch.sources.sum(axis=0)
    rows = np.arange(batch.rows).repeat(counts)
    reachable = np.isfinite(distances)
    places = (random.random(len(rows)) * reachable.sum(axis=0)[rows]).astype(int)
    nodes = np.argsort(~reachable, axis=0, kind="stable")[places, rows]
    loads = random.lognormal(0, HEAT.route_sigma, len(rows))
    while len(nodes):
        np.add.at(traffic, (nodes, rows), loads)
        goes_on = before[nodes, rows] >= 0
        nodes, rows, loads = before[nodes, rows][goes_on], rows[goes_on], loads[goes_on]
    return np.where(batch.sources & (traffic == 0), 1, traffic)
