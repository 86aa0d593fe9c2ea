"""The architectures that can learn sources. Each gives a score for every node."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from torch import Tensor

from upriver.models.nn.part import Chain, Part
from upriver.models.nn.sources.labelled.shared_gnn import SpreadScorer
from upriver.models.nn.transforms.affine import Affine
from upriver.training.core.dcn import new_dcn, new_pdcn, pdcn_obstacle
from upriver.training.core.fitting import AdamSettings, fit, validation_loss
from upriver.training.core.memory import aagcn_obstacle, dcn_obstacle, features_obstacle
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows
from upriver.training.core.scaling import Scaling, Units
from upriver.training.core.selection import Candidate, Fit
from upriver.training.sources.candidates.aagcn import fit_aagcn
from upriver.training.sources.candidates.logistic import logistic_regression
from upriver.training.sources.candidates.matched_filter.fit import matched_filter
from upriver.training.sources.candidates.prior import log_prior

_WIDEST_SHARED_RANGE = 100
_HIGHEST_KEPT_LEVEL = 3
_MOST_MATCHED_READINGS = 20_000_000
_NODE_ROWS_IN_A_STEP = 3_000
_DCN = AdamSettings(rate=5e-3, epochs=200, weight_decay=1e-4, patience=60)


def _scaled(fit_scaled: Callable[[Problem], Part], problem: Problem) -> Part:
    scaling = Scaling(_units(problem.train.inputs))
    return scaling.around(fit_scaled(scaling.problem(problem)), problem.structure)


def _units(inputs: Tensor) -> Units:
    """One scale, and zero, keep the proportions along the edges: use them if the nodes allow."""
    own = Units.per_node(inputs)
    if own.scale.max() > _WIDEST_SHARED_RANGE * own.scale.kthvalue(1 + len(own.scale) // 4).values:
        return own
    centred = Units(own.centre, Units.shared(inputs - own.centre).scale)
    far_from_zero = (own.centre.abs() > _HIGHEST_KEPT_LEVEL * centred.scale).any()
    return centred if far_from_zero else Units.shared(inputs)


def _with_prior(part: Part, problem: Problem) -> Part:
    return Chain(part, Affine.of(problem.structure, offset=log_prior(problem.train)))


def _fit_matched(problem: Problem) -> Fit:
    """What all sources' traces have in common can pass for noise, and the reverse, so try both."""

    def on(correlated: bool, rows: Rows) -> Part:
        posed = replace(problem, train=rows)
        return _with_prior(_scaled(partial(matched_filter, correlated), posed), posed)

    fits = (Fit(on(start, problem.train), again=partial(on, start)) for start in (False, True))
    return min(fits, key=lambda fitted: validation_loss(fitted.part, problem))


def _too_many_readings(problem: Problem) -> str | None:
    if problem.train.targets.sum() * len(problem.structure) > _MOST_MATCHED_READINGS:
        return f"it takes at most {_MOST_MATCHED_READINGS:,} labels times nodes"
    return None


def _on_a_dag(
    name: str, new: Callable[[Problem], Part], obstacle: Callable[[Problem], str | None]
) -> Candidate:
    """Fitted only by name, because others have beaten the DAG networks on every process tried."""

    def descend(scaled: Problem) -> Part:
        return fit(_with_prior(new(scaled), scaled), scaled, _DCN)

    return Candidate(
        name, lambda p: Fit(_scaled(descend, p)), needs_dag=True, share=0, obstacle=obstacle
    )


def new_shared(problem: Problem) -> SpreadScorer:
    options = problem.options
    return SpreadScorer(problem.structure, width=options.width, layers=options.layers + 1)


def fit_shared(network: SpreadScorer, problem: Problem, rate: float = 5e-3) -> Part:
    """The readings must be in units of about 1."""
    batch = min(_NODE_ROWS_IN_A_STEP // len(problem.structure), len(problem.train) // 8, 64)
    schedule = AdamSettings(rate, epochs=30, batch=max(1, batch), weight_decay=1e-5, patience=10)
    return fit(_with_prior(network, problem), problem, schedule)


def _fit_shared(problem: Problem) -> Fit:
    return Fit(_scaled(lambda scaled: fit_shared(new_shared(scaled), scaled), problem))


MATCHED = Candidate("matched-filter", _fit_matched, share=0.5, obstacle=_too_many_readings)
LOGISTIC = Candidate("logistic", lambda problem: Fit(logistic_regression(problem)), share=0.5)
SHARED = Candidate("shared-gnn", _fit_shared, share=3, obstacle=features_obstacle)
CANDIDATES = (
    MATCHED,
    LOGISTIC,
    SHARED,
    Candidate("aagcn", fit_aagcn, obstacle=aagcn_obstacle),
    _on_a_dag("dcn-t", partial(new_dcn, transposed=True), dcn_obstacle),
    _on_a_dag("dcn", partial(new_dcn, transposed=False), dcn_obstacle),
    _on_a_dag("pdcn", partial(new_pdcn, transposed=True), pdcn_obstacle),
)
