"""States that spread: SI, cascades, thresholds and SIR.

All are one process, as in Sellke's construction: a node falls ill once the exposure that it has
had from infectious parents exceeds its resistance.
"""

import numpy as np

from upriver.models.arrays import Doubles
from upriver.models.graph.reach import Matrix
from upriver.models.nn.operators.shift_matrices import SHIFTS
from upriver.training.sources.simulated.batch import SpreadBatch
from upriver.training.sources.simulated.priors import CASCADE_LAWS, INFECTION, SIR_LAWS, Law


def cascade(batch: SpreadBatch) -> Doubles:
    law = _choose(batch, CASCADE_LAWS)
    recovery = np.full(batch.rows, float(law.one_chance))
    reached, _ = _outbreaks(batch, law, batch.draw(law.reproduction), recovery)
    return _reported(batch, reached)


def sir(batch: SpreadBatch) -> Doubles:
    law, recovery = _choose(batch, SIR_LAWS), batch.draw(INFECTION.recovery)
    # A long illness goes with a slow spread, though not in proportion.
    reproduction = batch.draw(law.reproduction) * np.sqrt(recovery)
    reached, infectious = _outbreaks(batch, law, reproduction, recovery)
    reads = batch.random.choice(INFECTION.recovered_reads, batch.rows)
    return _reported(batch, infectious + reads * (reached - infectious))


def _choose(batch: SpreadBatch, laws: dict[Law, float]) -> Law:
    return list(laws)[batch.random.choice(len(laws), p=list(laws.values()))]


def _outbreaks(
    batch: SpreadBatch, law: Law, reproduction: Doubles, recovery: Doubles
) -> tuple[Doubles, Doubles]:
    """The nodes that were reached, and those of them that are still infectious.

    Nobody asks about an outbreak that died at once, so such a one starts again from another source.
    Merely dropping it would leave too few of the laws under which most outbreaks die.
    """
    random, shape = batch.random, batch.sources.shape
    weights = SHIFTS[law.contacts](batch.weights) if law.contacts else batch.weights
    rate, resistance = reproduction / _branching(weights), _resistances(batch, law)
    as_chances = law.resistance == "exponential" and random.random() < INFECTION.mean_field
    stays_on = batch.happens(INFECTION.source_stays_on) & (not law.one_chance)
    fewest, most, last_step = _when_observed(batch)
    may_restart = batch.sources.sum(axis=0) == 1

    reached, infectious = np.array([batch.sources] * 2, np.float64)
    exposure, ages = np.zeros(shape), np.zeros(batch.rows)
    going = batch.sources.sum(axis=0) > 0
    for _ in range(INFECTION.most_steps):
        exposure += going * rate * (weights @ infectious)
        ill = -np.expm1(-exposure) if as_chances else exposure > resistance
        caught = np.maximum(ill - reached, 0)
        healing = going * recovery
        healed = healing if as_chances or law.one_chance else random.random(shape) < healing
        infectious = np.maximum(infectious * (1 - healed) + caught, batch.sources & stays_on)
        reached, ages = reached + caught, ages + 1

        sizes = reached.sum(axis=0)
        is_over = ~infectious.any(axis=0) | (ages >= last_step)
        again = going & is_over & may_restart & (sizes < fewest)
        going &= again | (~is_over & (sizes < most))
        if not going.any():
            break
        if again.any():
            batch.move_sources(again)
            reached[:, again] = infectious[:, again] = batch.sources[:, again]
            exposure[:, again] = ages[again] = 0
    return reached, infectious


def _resistances(batch: SpreadBatch, law: Law) -> Doubles:
    shape = batch.sources.shape
    if law.resistance == "exponential":
        return batch.random.exponential(size=shape)
    return batch.random.random(shape) if law.resistance == "uniform" else np.ones(shape)


def _when_observed(batch: SpreadBatch) -> tuple[Doubles, Doubles, Doubles]:
    """The fewest cases that are noticed, and the size and step by which a spread is observed."""
    nodes = len(batch.sources)
    most = nodes * batch.draw(INFECTION.final_share)
    if nodes > INFECTION.final_count.high:
        most = np.minimum(most, batch.sources.sum(axis=0) + batch.draw(INFECTION.final_count))
    fewest = np.minimum(batch.draw(INFECTION.noticed_count), INFECTION.noticed_share * nodes)
    last_step = np.where(batch.happens(INFECTION.seen_at_a_size), np.inf, batch.steps)
    return fewest, np.maximum(most, fewest), last_step


def _reported(batch: SpreadBatch, states: Doubles) -> Doubles:
    is_missed = batch.share(INFECTION.under_reported, INFECTION.largest_missed_share)
    is_false = batch.share(INFECTION.over_reported, INFECTION.largest_false_share)
    return np.maximum(states * ~is_missed, is_false & states.any(axis=0))


def _branching(weights: Matrix) -> float:
    """The weight that leaves the node at the end of a typical edge."""
    one_step = weights @ np.ones(weights.shape[0])
    return max(float((weights @ one_step).sum() / (one_step.sum() or 1)), 1.0)
