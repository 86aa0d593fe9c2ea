"""The architectures that can predict diffusion from a window."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from upriver.models.nn.layers.window_encoder import NewestStep
from upriver.models.nn.part import Chain, Part
from upriver.training.core.memory import aagcn_obstacle, dcn_obstacle, features_obstacle
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows
from upriver.training.core.selection import Candidate, Fit
from upriver.training.diffusion.candidates.architectures import CANDIDATES, CLOSED_FORM_SHARE
from upriver.training.diffusion.candidates.regression import logarithm_obstacle
from upriver.training.diffusion.candidates.windowed.lags import fit_lags, lags_obstacle
from upriver.training.diffusion.candidates.windowed.networks import (
    ENCODER_FEATURES,
    fit_window_aagcn,
    fit_window_dcn,
)
from upriver.training.diffusion.setup.window_rows import snapshot_problem, windowed

# On a shorter series a network stops where it suits the few validation rows, and so wins them,
# only to lose to the regressions on later rows.
_FEWEST_ROWS_FOR_A_NETWORK = 500


def window_candidates(acyclic: bool) -> list[Candidate]:
    """Each snapshot model competes too, on the newest step, so a useless window does no harm."""
    dcn = Candidate("dcn", fit_window_dcn, needs_dag=True, share=2, obstacle=_dcn_obstacle)
    over_windows = [
        dcn,
        replace(dcn, name="dcn-t", fit=partial(fit_window_dcn, transposed=True), share=0),
        Candidate(
            "aagcn",
            fit_window_aagcn,
            share=0 if acyclic else 2,
            obstacle=lambda problem: _too_few_rows(problem) or aagcn_obstacle(problem),
        ),
        Candidate(
            "linear",
            partial(fit_lags, logarithmic=False),
            share=CLOSED_FORM_SHARE,
            obstacle=lags_obstacle,
        ),
        Candidate(
            "log-linear",
            partial(fit_lags, logarithmic=True),
            share=CLOSED_FORM_SHARE,
            obstacle=lambda problem: lags_obstacle(problem) or logarithm_obstacle(problem),
        ),
    ]
    return [*over_windows, *map(_on_newest_step, CANDIDATES)]


def _too_few_rows(problem: Problem) -> str | None:
    """Unless the network was asked for, or nothing else can use the window."""
    few = len(problem.train) < _FEWEST_ROWS_FOR_A_NETWORK
    if few and problem.options.arch == "auto" and not lags_obstacle(problem):
        return f"over a window it needs {_FEWEST_ROWS_FOR_A_NETWORK} training rows"
    return None


def _dcn_obstacle(problem: Problem) -> str | None:
    """Its first layer has weights for each of the encoder's features."""
    weights = len(problem.structure) * problem.options.width * (ENCODER_FEATURES + 1)
    return (
        _too_few_rows(problem)
        or dcn_obstacle(problem)
        or features_obstacle(problem, weights=weights)
    )


def _on_newest_step(candidate: Candidate) -> Candidate:
    name, *stages = (f"snapshot-{name}" for name in (candidate.name, *candidate.stages))
    return replace(
        candidate, name=name, fit=partial(_fit_newest_step, candidate.fit), stages=stages
    )


def _fit_newest_step(fit_snapshots: Callable[[Problem], Fit], problem: Problem) -> Fit:
    newest = NewestStep(problem.structure, measurement=windowed(problem.train).measurement)
    return _behind(newest, fit_snapshots(snapshot_problem(problem)))


def _behind(newest: NewestStep, fit: Fit) -> Fit:
    again = fit.again and partial(_again, newest, fit.again)
    return Fit(Chain(newest, fit.part), again, [_behind(newest, stage) for stage in fit.stages])


def _again(newest: NewestStep, again: Callable[[Rows], Part], rows: Rows) -> Part:
    return Chain(newest, again(windowed(rows).snapshots()))
