"""Amounts that spread: by diffusion, as delays, fronts or pressure, and how sensors read them."""

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import splu
from scipy.special import gammaln

from upriver.models.arrays import Doubles
from upriver.models.graph.shifts import DENSE_NODES
from upriver.models.nn.operators.shift_matrices import SHIFTS
from upriver.training.sources.simulated.batch import SpreadBatch
from upriver.training.sources.simulated.delays import queues, vehicles
from upriver.training.sources.simulated.priors import CARRIED_HEAT, HEAT, TRANSIT, HeatPriors

_POISSON_DEVIATIONS = 4


def heat_priors(batch: SpreadBatch) -> HeatPriors:
    """Of the kind of network on which this batch's spreads happen."""
    priors = CARRIED_HEAT if batch.directed else HEAT
    return TRANSIT if batch.random.random() < priors.transit else priors


def heat(batch: SpreadBatch, priors: HeatPriors) -> Doubles:
    laws = {queues: priors.queues, vehicles: priors.vehicles, _fronts: priors.fronts}
    # Solving for it could take a large graph longer than all of training.
    laws[_steady_flow] = priors.steady if len(batch.sources) <= DENSE_NODES else 0
    laws[_diffusion] = 1 - sum(laws.values())
    amounts = list(laws)[batch.random.choice(len(laws), p=list(laws.values()))](batch)
    random, peaks = batch.random, amounts.max(axis=0)
    others = np.roll(amounts / np.where(peaks > 0, peaks, 1), 1, axis=1)
    sizes = batch.flawed(priors.knock_on) * random.uniform(0, HEAT.largest_knock_on, batch.rows)
    amounts = amounts + sizes * peaks * others
    edges = np.diff(batch.weights.indptr).clip(min=1)[:, None]
    amounts *= edges ** (batch.flawed(priors.uneven_hubs) * random.uniform(-1, 1, batch.rows))
    sigmas = batch.flawed(priors.uneven_sensors) * batch.draw(HEAT.sensor_sigma)
    read = amounts * random.lognormal(0, sigmas, amounts.shape)
    return np.where(batch.flawed(priors.erratic), _erratic(batch, amounts), read)


def _erratic(batch: SpreadBatch, amounts: Doubles) -> Doubles:
    """Stands for the processes that are not simulated: where no law fits, the peak is the guess."""
    rough = amounts * batch.random.lognormal(0, batch.draw(HEAT.erratic_sigma), amounts.shape)
    return np.where(batch.sources, rough.max(axis=0) * batch.draw(HEAT.source_lead), rough)


def as_sensed(batch: SpreadBatch, priors: HeatPriors, amounts: Doubles) -> Doubles:
    """From amounts whose peak is 1, or which are all 0."""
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
    deviations = (batch.happens(priors.noisy) & ~counted) * batch.draw(HEAT.noise)
    amounts += deviations * _noise(batch)
    failed = random.choice(np.flatnonzero(batch.sensors), batch.rows), np.arange(batch.rows)
    amounts[failed] -= batch.flawed(HEAT.failed_sensor) * batch.draw(HEAT.failure_depth)
    amounts = np.where(batch.happens(HEAT.drops), -amounts, amounts)
    coarse = batch.flawed(HEAT.coarse) & (deviations > 0)
    amounts = np.where(coarse, _in_steps(batch, amounts / np.where(coarse, deviations, 1)), amounts)
    return np.where(has_spread, amounts, pure_noise(batch))


def pure_noise(batch: SpreadBatch) -> Doubles:
    values = _noise(batch)
    values = np.where(batch.happens(HEAT.coarse_if_normal), _in_steps(batch, values), values)
    # Nothing tells one node's step from a spread that has just begun, which matters more.
    read = values[batch.sensors]
    is_lone = (read != np.median(read, axis=0)).sum(axis=0) == 1
    return np.where(is_lone, 0.0, values)


def _in_steps(batch: SpreadBatch, values: Doubles) -> Doubles:
    """From deviations of the noise to the whole numbers that a coarse sensor would show."""
    level = batch.draw(HEAT.level_in_steps)
    steps: Doubles = np.round(level + values * batch.draw(HEAT.noise_in_steps))
    return steps


def _noise(batch: SpreadBatch) -> Doubles:
    values = batch.random.standard_normal(batch.sources.shape)
    long_tailed = batch.happens(HEAT.long_tailed_noise)
    freedom = batch.draw(HEAT.noise_freedom)[long_tailed]
    values[:, long_tailed] = batch.random.standard_t(freedom, values[:, long_tailed].shape)
    skewed, sigmas = ~long_tailed & batch.happens(HEAT.skewed_noise), batch.draw(HEAT.noise_skew)
    values[:, skewed] = np.expm1(values[:, skewed] * sigmas[skewed]) / sigmas[skewed]
    clipped = batch.happens(HEAT.clipped_noise)
    floors = batch.random.uniform(*HEAT.noise_floor, clipped.sum())
    values[:, clipped] = (values[:, clipped] - floors).clip(min=0)
    counted = batch.happens(HEAT.stray_counts)
    means = batch.draw(HEAT.stray_mean)[counted]
    values[:, counted] = batch.random.poisson(means, values[:, counted].shape)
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


def _fronts(batch: SpreadBatch) -> Doubles:
    distances, _, reach = batch.travelled()
    reach = np.minimum(reach, np.max(distances, axis=0, where=distances < np.inf, initial=1) / 2)
    widths_away: Doubles = (distances / reach - 1) / batch.draw(HEAT.front_width)
    return np.exp(-np.square(widths_away))


def _steady_flow(batch: SpreadBatch) -> Doubles:
    """The pressure that a lasting inflow builds up, where a few outlets drain the network."""
    random, weights, nodes = batch.random, batch.weights, len(batch.sources)
    losses = HEAT.seepage.draw_array(random, 1).repeat(nodes)
    outlets = int(np.ceil(nodes * HEAT.outlet_share.draw_array(random, 1)[0]))
    losses[random.integers(nodes, size=outlets)] += 1
    balance = diags_array(weights.sum(axis=1) + losses) - weights
    pressures: Doubles = splu(balance.tocsc()).solve(batch.sources.astype(float))
    return pressures.clip(min=0)
