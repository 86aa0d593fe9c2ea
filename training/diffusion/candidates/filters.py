"""The candidates that start from the closed-form DAG filter, each adding to the one before."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import torch

from upriver.models.nn.part import Chain, Part, Sum
from upriver.models.nn.structure import Structure
from upriver.models.nn.transforms.gain import Gain
from upriver.models.nn.transforms.gate import Gate
from upriver.training.core.dcn import new_residual_dcn
from upriver.training.core.fitting import AdamSettings, fit, predict, refine, validation_loss
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows
from upriver.training.core.scaling import Scaling
from upriver.training.core.selection import Fit
from upriver.training.diffusion.candidates.closed_form import FilterForm, best_form
from upriver.training.diffusion.candidates.units import choose_scaling, shared_scaling

# Of the budget of a gated DCN.
_GATED_SHARE = 0.4
_DCN_SETTINGS = AdamSettings(rate=5e-3, epochs=60, weight_decay=0, patience=12)
_THRESHOLDS = (0.0, 1.0, 2.0)
_ALTERNATIONS, _LARGEST_ALTERNATING_PENALTY = 2, 1e-2


def fit_filter(problem: Problem) -> Fit:
    return _filter(problem, choose_scaling(problem))


def fit_gated_filter(problem: Problem) -> Fit:
    chosen = choose_scaling(problem)
    scaling, gated = _gated_filter(problem, chosen)
    return Fit(scaling.around(gated, problem.structure), stages=[_filter(problem, chosen)])


def fit_gated_dcn(problem: Problem) -> Fit:
    """A DCN beside the gated filter, which learns what that leaves over."""
    chosen, seconds = choose_scaling(problem), _GATED_SHARE * problem.seconds
    scaling, gated = _gated_filter(replace(problem, seconds=seconds), chosen)
    # The filter's weights go on changing. Its operator is the structure's, and is not copied.
    operator = problem.structure.operator
    kept = Fit(scaling.around(deepcopy(gated, {id(operator): operator}), problem.structure))
    scaled = scaling.problem(replace(problem, seconds=problem.seconds - seconds))
    dcn = new_residual_dcn(scaled)
    gate, dag_filter, *after = gated.members()
    network = Chain(gate, Sum(dag_filter, dcn), *after)
    fit(network, scaled, _DCN_SETTINGS)
    return Fit(scaling.around(network, problem.structure), stages=[_filter(problem, chosen), kept])


def _filter(problem: Problem, scaling: Scaling) -> Fit:
    form, _ = best_form(scaling.problem(problem.sample()))
    fit_to = partial(_filter_for, problem.structure, scaling, form)
    return Fit(fit_to(problem.train), fit_to)


def _filter_for(structure: Structure, scaling: Scaling, form: FilterForm, rows: Rows) -> Part:
    return scaling.around(form.fit(structure, scaling.rows(rows)), structure)


def _gated_filter(problem: Problem, chosen: Scaling) -> tuple[Scaling, Part]:
    """Gate, filter, gate and gain: the best of a few closed-form starts, refined by L-BFGS."""
    sample, shared = problem.sample(), shared_scaling(problem.train)
    # The first is the plain filter, in the units that were chosen for it.
    plain, *others = product(_THRESHOLDS, (False, True))
    starts = [_GateStart(chosen, *plain), *(_GateStart(shared, *other) for other in others)]

    def loss(start: _GateStart) -> float:
        part = start.fit(start.scaling.problem(sample))
        return validation_loss(start.scaling.around(part, problem.structure), sample)

    best = min(starts, key=loss)
    scaled = best.scaling.problem(problem)
    return best.scaling, refine(best.fit(scaled), scaled)


@dataclass(frozen=True)
class _GateStart:
    scaling: Scaling
    threshold: float
    """The gate silences inputs smaller than this."""
    normalises: bool
    """The gain gives every output the same norm."""

    @torch.no_grad()
    def fit(self, scaled: Problem) -> Part:
        structure = scaled.structure
        gate, gain = Gate(structure), Gain(structure)
        gate.openings[:] = gate.readings_at_knots().abs() >= self.threshold

        def gated(rows: Rows) -> Rows:
            return replace(rows, inputs=predict(gate, rows.inputs))

        train, sample = gated(scaled.train), scaled.sample()
        sample = replace(sample, train=gated(sample.train), validation=gated(sample.validation))
        form, fitted = best_form(sample, offset=not self.normalises)
        if not self.normalises:
            return Chain(gate, form.fit(structure, train), Gate(structure), gain)
        # The gain on each row depends on the filter, and the filter on the gains, so alternate.
        gain.exponent.fill_(-1)
        form = replace(form, penalty=min(form.penalty, _LARGEST_ALTERNATING_PENALTY))
        for _ in range(_ALTERNATIONS):
            inputs = train.inputs * gain.factors(predict(fitted, train.inputs))
            fitted = form.fit(structure, replace(train, inputs=inputs))
        fitted.offset.requires_grad_(False)
        return Chain(gate, fitted, Gate(structure), gain)
