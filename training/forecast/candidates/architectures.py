"""The models that compete to forecast."""

from functools import partial

from torch import Tensor

from upriver.models.nn.forecast.features import FeatureColumns
from upriver.models.nn.forecast.quantiles import Mixing
from upriver.models.nn.structure import Structure
from upriver.training.core.problem import Problem
from upriver.training.core.selection import Candidate
from upriver.training.forecast.candidates.boosting import fit_trees, trees_obstacle
from upriver.training.forecast.candidates.linear import fit_linear, linear_obstacle
from upriver.training.forecast.candidates.networks import fit_network
from upriver.training.forecast.candidates.smoothing import fit_smoothing

SIMPLEST, LINEAR = "smoothing", "linear"
WITHOUT_GRAPH = "mlp"
WITH_GRAPH = ("dcn", "gcn")
NETWORKS = (WITHOUT_GRAPH, *WITH_GRAPH, "learned-graph")

_MOST_LEARNED_NODES = 1_024
_FEWEST_CASES = 200
_CLOSED_FORM_SHARE = 0.01


def forecast_candidates(
    structure: Structure, columns: FeatureColumns, sizes: Tensor
) -> list[Candidate]:
    """`sizes` are what the nodes count for in a DCN, as their mean flows do."""

    def network(name: str, mixing: Mixing, left_out: int = 0, share: float = 1.0) -> Candidate:
        fitter = partial(fit_network, mixing, left_out, sizes)
        return Candidate(name, fitter, mixing == "dcn", share, partial(_obstacle, mixing))

    is_dag = structure.graph.directed and structure.acyclic
    return [
        Candidate(SIMPLEST, partial(fit_smoothing, columns), share=_CLOSED_FORM_SHARE),
        Candidate(
            LINEAR,
            partial(fit_linear, columns.age),
            share=_CLOSED_FORM_SHARE,
            obstacle=linear_obstacle,
        ),
        Candidate(
            "trees",
            partial(fit_trees, columns.age),
            share=_CLOSED_FORM_SHARE,
            obstacle=lambda problem: trees_obstacle(problem) or _obstacle("none", problem),
        ),
        network(WITHOUT_GRAPH, "none", left_out=columns.from_the_graph),
        network("dcn", "dcn", share=float(is_dag)),
        network("gcn", "none", share=float(not is_dag)),
        network("learned-graph", "means"),
    ]


def _obstacle(mixing: Mixing, problem: Problem) -> str | None:
    nodes = len(problem.structure)
    if mixing == "means" and not 2 < nodes <= _MOST_LEARNED_NODES:
        return f"a learned graph needs from 3 to {_MOST_LEARNED_NODES:,} nodes"
    if problem.options.arch == "auto" and len(problem.train) * nodes < _FEWEST_CASES:
        return "there are too few readings for it"
    return None
