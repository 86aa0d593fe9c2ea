"""A diffusion network's units: one for all nodes or each node's own, linear or logarithmic."""

import torch
from torch import Tensor

from upriver.models.nn.structure import Structure
from upriver.models.nn.transforms.logarithm import Logarithm
from upriver.training.core.fitting import validation_loss
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows
from upriver.training.core.scaling import Scaling, Units
from upriver.training.diffusion.candidates.closed_form import best_form

# Beyond this, a network in shared units would neglect the small nodes.
_WIDEST_SHARED_RANGE = 1_000
# Edge weights mean something only in shared units, so those are kept unless clearly worse.
_CLEARLY_BETTER = 0.85
# Fewer negative readings than this share are taken for noise about zero.
_STRAY_NEGATIVES = 0.01
_KNEE = 0.2


def per_node_scaling(rows: Rows) -> Scaling:
    return Scaling(Units.per_node(rows.inputs), Units.per_node(rows.observed_targets()))


def shared_scaling(rows: Rows) -> Scaling:
    """Levels, such as concentrations, are centred. Bursts keep their zero, which means silence."""
    centred = Units.shared(rows.inputs, centred=True)
    levels = bool(centred.centre.square().mean() > centred.scale[0] ** 2)
    return Scaling(Units.shared(rows.inputs, levels), Units.shared(rows.observed_targets(), levels))


def choose_scaling(problem: Problem) -> Scaling:
    """The units in which the graph explains the data, as the closed-form filter judges."""
    own, sample = per_node_scaling(problem.train), problem.sample()
    scales = Units.per_node(sample.train.observed_targets()).scale
    if not problem.structure.acyclic or scales.max() > _WIDEST_SHARED_RANGE * scales.median():
        return own

    def loss(scaling: Scaling) -> float:
        _, fitted = best_form(scaling.problem(sample))
        return validation_loss(scaling.around(fitted, problem.structure), sample)

    shared = shared_scaling(problem.train)
    return own if loss(own) < _CLEARLY_BETTER * loss(shared) else shared


def takes_both_signs(values: Tensor) -> bool:
    return float((values < 0).float().mean()) > _STRAY_NEGATIVES


def fit_logarithm(structure: Structure, values: Tensor, inverse: bool = False) -> Logarithm:
    """The knee is well below a typical reading, so that a zero is not infinitely far away."""
    part = Logarithm(structure, inverse=inverse)
    typical = values.abs().nanmedian(dim=0).values
    part.knee = _KNEE * torch.where(typical > 0, typical, Units.per_node(values).scale)
    return part
