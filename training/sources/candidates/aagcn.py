"""AA-GCN for sources."""

from upriver.models.nn.part import Chain
from upriver.models.nn.transforms.affine import Affine
from upriver.training.core.aagcn import aagcn_settings, fit_with_bypass, new_aagcn
from upriver.training.core.fitting import fit
from upriver.training.core.problem import Problem
from upriver.training.core.scaling import Scaling, Units
from upriver.training.core.selection import Fit
from upriver.training.sources.candidates.prior import log_prior

_ROWS_FOR_EACH_SOURCE = 100


def fit_aagcn(problem: Problem) -> Fit:
    """The compressed path alone tells a few well-known sources apart. Others need the bypass."""
    structure, train = problem.structure, problem.train
    compressed = new_aagcn(problem, ["adjacency"])
    prior = Affine.of(structure, offset=log_prior(train))
    sources = int(train.targets.any(dim=0).sum())
    if compressed.regions.count == 1 and len(train) >= _ROWS_FOR_EACH_SOURCE * sources:
        scaling = Scaling(Units.per_node(train.inputs))
        part = fit(Chain(compressed, prior), scaling.problem(problem), aagcn_settings(problem))
    else:
        scaling = Scaling(Units.shared(train.inputs))
        shifts = ["symmetric", "laplacian"]
        part = fit_with_bypass(compressed, shifts, prior, scaling.problem(problem))
    return Fit(scaling.around(part, structure))
