"""A linear model along the edges, which learns their weights and so needs few rows."""

from functools import partial

import numpy as np
import torch

from upriver.models.graph.reach import links
from upriver.models.nn.diffusion.regression import Regression
from upriver.models.nn.part import Part
from upriver.models.nn.structure import Structure
from upriver.training.core.fitting import validation_loss
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows
from upriver.training.core.selection import Fit
from upriver.training.diffusion.candidates.units import per_node_scaling

_PENALTIES = (0.03, 1.0, 10.0)


def fit_upstream(problem: Problem) -> Fit:
    fits = [partial(_fit, problem.structure, penalty) for penalty in _PENALTIES]
    folds = list(problem.folds())
    best = min(fits, key=lambda fit: sum(validation_loss(fit(f.train), f) for f in folds))
    return Fit(best(problem.train), best)


def _fit(structure: Structure, penalty: float, rows: Rows) -> Part:
    """Going downstream, regress each node on its own and its parents' inputs, and their outputs.

    The parents' outputs are the predicted ones, as they will be in use. Each is a linear map of
    the inputs, so the whole model is one matrix.
    """
    scaling = per_node_scaling(rows)
    rows = scaling.rows(rows)
    inputs, targets = rows.inputs.T.numpy(force=True), rows.targets.T.numpy(force=True)
    observed = (rows.weights > 0).T.numpy(force=True)
    parents, size = links(structure.graph), len(structure)
    maps, offsets = np.zeros((size, size)), np.zeros(size)
    outputs = np.zeros(inputs.shape)
    for node in np.argsort(structure.factors().levels):
        if not (seen := observed[node]).any():
            continue
        above = parents.indices[parents.indptr[node] : parents.indptr[node + 1]]
        near = np.r_[node, above]
        features = np.r_[inputs[near], outputs[above]]
        centre = features[:, seen].mean(axis=1)
        centred = features[:, seen] - centre[:, None]
        normal = centred @ centred.T + penalty * np.eye(len(features))
        weights = np.linalg.solve(normal, centred @ targets[node, seen])
        direct, passed_on = np.split(weights, [len(near)])
        outputs[node] = weights @ features - weights @ centre
        maps[node] = passed_on @ maps[above]
        maps[node, near] += direct
        offsets[node] = passed_on @ offsets[above] - weights @ centre
    regression = Regression(structure)
    regression.weights[:], regression.offset[:] = torch.tensor(maps.T), torch.tensor(offsets)
    return scaling.around(regression, structure)
