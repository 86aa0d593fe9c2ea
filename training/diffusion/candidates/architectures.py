"""The architectures that can predict diffusion."""

from collections.abc import Callable
from functools import partial

from upriver.models.nn.part import Part
from upriver.training.core.dcn import new_dcn, new_pdcn, pdcn_obstacle
from upriver.training.core.fitting import AdamSettings, fit
from upriver.training.core.memory import aagcn_obstacle, dcn_obstacle
from upriver.training.core.problem import Problem
from upriver.training.core.selection import Candidate, Fit
from upriver.training.diffusion.candidates import filters, regression
from upriver.training.diffusion.candidates.aagcn import fit_aagcn
from upriver.training.diffusion.candidates.kernel import fit_kernel
from upriver.training.diffusion.candidates.units import choose_scaling
from upriver.training.diffusion.candidates.upstream import fit_upstream

CLOSED_FORM_SHARE = 0.2
_LARGEST_RATE, _RATE_OVER_ALL_SHIFTS = 1e-2, 0.15


def _by_name_only(
    name: str,
    new: Callable[[Problem, bool], Part],
    obstacle: Callable[[Problem], str | None],
    transposed: bool = False,
) -> Candidate:
    fit_it = partial(_by_descent, new, transposed)
    return Candidate(name, fit_it, needs_dag=True, share=0, obstacle=obstacle)


def _by_descent(new: Callable[[Problem, bool], Part], transposed: bool, problem: Problem) -> Fit:
    scaling = choose_scaling(problem)
    scaled = scaling.problem(problem)
    network = new(scaled, transposed)
    # Shifts that overlap all move a node's response at once, so their steps must be smaller.
    rate = min(_LARGEST_RATE, _RATE_OVER_ALL_SHIFTS / len(network.settings["shifts"] or [None]))
    fit(network, scaled, AdamSettings(rate, epochs=100, weight_decay=1e-6))
    return Fit(scaling.around(network, problem.structure))


def _regression(
    name: str, fit_it: Callable[[Problem], Fit], logarithmic: bool = False
) -> Candidate:
    def obstacle(problem: Problem) -> str | None:
        no_logarithm = regression.logarithm_obstacle(problem) if logarithmic else None
        return regression.size_obstacle(problem) or no_logarithm

    return Candidate(name, fit_it, share=CLOSED_FORM_SHARE, obstacle=obstacle)


CANDIDATES = (
    Candidate("filter", filters.fit_filter, needs_dag=True, share=CLOSED_FORM_SHARE),
    Candidate("gated-filter", filters.fit_gated_filter, needs_dag=True, stages=["filter"]),
    Candidate(
        "gated-dcn",
        filters.fit_gated_dcn,
        needs_dag=True,
        share=1.4,
        obstacle=dcn_obstacle,
        stages=["filter", "gated-filter"],
    ),
    _by_name_only("dcn", new_dcn, dcn_obstacle),
    _by_name_only("dcn-t", new_dcn, dcn_obstacle, transposed=True),
    _by_name_only("pdcn", new_pdcn, pdcn_obstacle),
    Candidate("aagcn", fit_aagcn, obstacle=aagcn_obstacle),
    Candidate(
        "upstream",
        fit_upstream,
        needs_dag=True,
        share=CLOSED_FORM_SHARE,
        obstacle=lambda problem: None if problem.structure.dense else "the graph is too large",
    ),
    _regression("linear", regression.fit_linear),
    _regression("log-linear", regression.fit_log_linear, logarithmic=True),
    _regression("kernel", partial(fit_kernel, logarithmic=False)),
    _regression("log-kernel", partial(fit_kernel, logarithmic=True), logarithmic=True),
)
