"""AA-GCN for diffusion."""

from dataclasses import replace

from upriver.models.nn.part import Part, Sum
from upriver.models.nn.transforms.affine import Affine
from upriver.training.core.aagcn import fit_with_bypass, new_aagcn
from upriver.training.core.fitting import predict
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows
from upriver.training.core.scaling import Units
from upriver.training.core.selection import Fit
from upriver.training.diffusion.candidates.polynomial import best_polynomial

# Sparse causes cannot be reconstructed, and the published penalties would silence the filters.
PENALTY_FACTOR = 0.01


def fit_aagcn(problem: Problem) -> Fit:
    """The network learns what the best linear filter leaves, in units of that remainder's size."""
    linear, scaling = best_polynomial(problem)
    scaled = scaling.problem(problem)
    train, validation = (_left_by(linear, rows) for rows in (scaled.train, scaled.validation))
    size = Units.shared(train.observed_targets()).scale
    # However small the remainder, its loss should weigh the same against the penalties.
    train, validation = (replace(r, weights=r.weights / size.square()) for r in (train, validation))
    shifts, resize = linear.settings["shifts"], Affine.of(problem.structure, factor=size)
    explained = predict(linear, scaled.validation.inputs)
    remainder = scaled.with_answers_through(lambda answers: answers + explained)
    remainder = replace(remainder, train=train, validation=validation)
    compressed = new_aagcn(problem, shifts, PENALTY_FACTOR)
    network = fit_with_bypass(compressed, shifts, resize, remainder)
    return Fit(scaling.around(Sum(linear, network), problem.structure))


def _left_by(linear: Part, rows: Rows) -> Rows:
    return replace(rows, targets=rows.targets - predict(linear, rows.inputs))
