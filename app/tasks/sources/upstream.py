"""An alert narrows the source down to its ancestors, unless what moved lies elsewhere."""

from dataclasses import dataclass

import numpy as np

from upriver.app.inference.query import ModelInfo
from upriver.models.arrays import Doubles, Floats, Mask
from upriver.models.errors import listing
from upriver.models.notices import NoticeLog

log = NoticeLog(__name__)

_ODDS_FOR_EACH_ALERT = 3.0
"""Of several alerts, some may be unrelated. So a node that explains more is only favoured."""
_SPREADS_TO_HAVE_MOVED = 5.0
# Less will do where the ancestors offer nothing: there are none, or none moved this far.
_SPREADS_WITHOUT_A_RIVAL = 2.5
# The network's own probability outside the ancestors, past which the alert is not the last word.
_CLEARLY_OUTSIDE, _OUTSIDE_A_LONE_ALERT = 0.9, 0.5
_LEAST_PROBABILITY_NAMED = 0.05
# The most probability that goes outside: where the ancestors offer a source, and where they do not.
_SOME_DOUBT, _MUCH_DOUBT = 0.4, 0.6
_JUST_UNDER = 0.99


@dataclass(slots=True)
class NodeRanking:
    """Each `[batch, nodes]`."""

    probabilities: Floats
    scores: Doubles | Floats
    possible: Mask | None = None
    has_doubts: Mask | None = None
    """`[batch]`."""


def softmax(logits: Doubles | Floats) -> Floats:
    weights = np.exp(logits.astype(np.float64) - logits.max(axis=-1, keepdims=True))
    probabilities: Floats = (weights / weights.sum(axis=-1, keepdims=True)).astype(np.float32)
    return probabilities


def narrowed(
    model: ModelInfo,
    free: NodeRanking,
    alerts: dict[int, list[int]],
    evidence: Floats | None,
    unusual: Mask | None,
) -> NodeRanking:
    """The `free` ranking under each row's alerts. A new service may lie anywhere in the graph."""
    known, multiple = len(model.manifest.nodes), model.manifest.multiple_sources
    possible = (
        np.ones(free.scores.shape, np.bool_) if free.possible is None else free.possible.copy()
    )
    scores = free.scores.astype(np.float64)
    alerts = {row: nodes for row, nodes in alerts.items() if max(nodes) < known}
    for row, nodes in alerts.items():
        explained = sum(model.ancestry.upstream_of(node) for node in nodes)
        possible[row, :known] = explained
        if len(nodes) > 1 and not multiple:
            scores[row, :known] += np.log(_ODDS_FOR_EACH_ALERT) * (explained - np.max(explained))
    scores[~possible] = -np.inf
    probabilities = free.probabilities * possible if multiple else softmax(scores)
    ranking = NodeRanking(probabilities, scores, possible, np.zeros(len(scores), np.bool_))
    for row, nodes in alerts.items():
        if not possible[row, :known].all():
            spreads = None if evidence is None else np.expm1(evidence[row, :known].max(axis=1))
            own, is_unusual = free.probabilities[row, :known], unusual is not None and unusual[row]
            _allow_for_doubt(model, ranking, row, nodes, own, spreads, is_unusual)
    return ranking


def _allow_for_doubt(
    model: ModelInfo,
    ranking: NodeRanking,
    row: int,
    alerted: list[int],
    free: Floats,
    spreads: Floats | None,
    is_unusual: bool,
) -> None:
    """Some probability goes to what moved outside the ancestors: the graph may be wrong."""
    assert ranking.possible is not None
    assert ranking.has_doubts is not None
    inside = ranking.possible[row, : len(free)]
    alone = inside.sum() == len(alerted)
    share, weights = _probable_outside(inside, free, spreads, alone)
    if not share and spreads is not None:
        share, weights = _moved_downstream(model, alerted, inside, spreads, alone)
    if not share and spreads is not None and is_unusual:
        share, weights = _moved_only_outside(inside, spreads)
    if not share:
        return
    nodes, outside = model.manifest.nodes, np.flatnonzero(weights)
    log.warning(
        "What moved is not upstream of the alert at %s: %s. If the graph's edges point from caller "
        "to callee, train again with `reverse=True`. If not, an edge may be missing, or this may "
        "be a second incident.",
        listing([nodes[node] for node in alerted], 3),
        listing([nodes[node] for node in outside[np.argsort(-weights[outside])]], 3),
    )
    if model.manifest.format_version == 1:  # its answers stay as they were
        return
    probabilities, weights = ranking.probabilities[row], weights[outside] / weights.sum()
    if alone or (spreads is not None and spreads[inside].max() < _SPREADS_TO_HAVE_MOVED):
        share = min(share, _MUCH_DOUBT)
    else:  # the best ancestor stays first
        best = probabilities.max()
        share = min(share, _SOME_DOUBT, _JUST_UNDER * best / (best + weights.max()))
    probabilities *= 1 - share
    probabilities[outside] = share * weights
    ranking.possible[row, outside] = ranking.has_doubts[row] = True
    smallest = np.finfo(np.float32).tiny
    scores = np.log(np.maximum(probabilities, smallest))
    ranking.scores[row] = np.where(ranking.possible[row], scores, -np.inf)


def _moved_downstream(
    model: ModelInfo, alerted: list[int], inside: Mask, spreads: Floats, alone: bool
) -> tuple[float, Floats]:
    """An effect mostly fades as it spreads. If it grows, the edges may point the wrong way."""
    downstream = sum(model.ancestry.downstream_of(node) for node in alerted) * ~inside > 0
    least = _SPREADS_WITHOUT_A_RIVAL if alone else _SPREADS_TO_HAVE_MOVED
    moved = np.where(downstream & (spreads >= least), spreads, 0)
    return _against(moved, spreads[inside], least_ratio=0.5 if alone else 1)


def _moved_only_outside(inside: Mask, spreads: Floats) -> tuple[float, Floats]:
    """The network trusts the alert, even where what made the window unusual cannot reach it."""
    is_quiet = spreads[inside].max() < _SPREADS_WITHOUT_A_RIVAL
    moved = np.where(is_quiet & (spreads >= _SPREADS_WITHOUT_A_RIVAL), spreads, 0)
    return _against(moved, spreads[inside], least_ratio=1)


def _against(moved: Floats, inside: Floats, least_ratio: float) -> tuple[float, Floats]:
    """The share of probability for what `moved` outside, and each node's weight in it."""
    ratio = float(moved.max()) / max(float(inside.max()), 1)
    if ratio < least_ratio:
        return 0, moved
    weights = np.square(moved / moved.max())
    return ratio**2 / (1 + ratio**2), np.where(weights < _LEAST_PROBABILITY_NAMED, 0, weights)


def _probable_outside(
    inside: Mask, free: Floats, spreads: Floats | None, alone: bool
) -> tuple[float, Floats]:
    """Where nothing has moved, the probability is flat, and lies outside for that reason alone."""
    weights = np.where(inside | (free < _LEAST_PROBABILITY_NAMED), 0, free)
    if spreads is not None:
        weights[spreads < _SPREADS_TO_HAVE_MOVED] = 0
    share = float(weights.sum() / max(free.sum(), 1))
    is_clear = share > _CLEARLY_OUTSIDE or (alone and weights.max() > _OUTSIDE_A_LONE_ALERT)
    return share if is_clear else 0, weights
