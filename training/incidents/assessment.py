"""Calibrating a trained network, and scoring it beside the usual ways of finding a culprit."""

import math

import torch
from torch import Tensor

from upriver.models.arrays import Floats
from upriver.models.bundle.manifest import Scores
from upriver.models.metrics import accuracy, mean_average_precision
from upriver.models.nn.affine import Affine
from upriver.models.nn.incident_network import Detective, IncidentNetwork
from upriver.models.nn.profile import Profile
from upriver.models.nn.structure import Structure
from upriver.training.fitting import rows_at_once
from upriver.training.incidents.simulator import Incidents
from upriver.training.sources.calibration import fit_odds, fit_temperature, set_threshold
from upriver.training.trained import answers_of

_RULED_OUT = -1e9
_PRIOR_ODDS = 1 / 3
"""Of an incident, before its readings are seen."""


def calibrated(
    structure: Structure, profile: Profile, detective: Detective, cases: Incidents, multiple: bool
) -> tuple[IncidentNetwork, float]:
    """The whole network, and the probability from which a node belongs to the 90% set."""
    raw = IncidentNetwork(profile, detective, Affine(structure), multiple=multiple)
    answers = answers_of(raw, *cases.inputs)
    logits = _among_possible(torch.as_tensor(answers["logits"]), cases)
    temperature = fit_temperature(structure, logits, cases.sources, multiple)
    network = IncidentNetwork(profile, detective, temperature, multiple=multiple)

    alarm = torch.as_tensor(answers["unusual"][:, 0]).logit(eps=1e-7)
    factor, offset = fit_odds(alarm, cases.real)
    seen_odds = (cases.real.sum() + 1) / ((~cases.real).sum() + 1)
    network.odds[:] = torch.tensor([factor, offset + math.log(_PRIOR_ODDS / seen_odds)])
    return network, set_threshold(network.probabilities(temperature(logits)), cases.sources)


def scores(
    logits: Floats, profile: Profile, cases: Incidents, multiple: bool, simulated: bool
) -> Scores:
    """All methods choose among the same nodes: the alerted one and its ancestors."""
    measure = mean_average_precision if multiple else accuracy

    def score(ranking: Tensor) -> float:
        ranking = _among_possible(ranking.nan_to_num(-1.0), cases)
        return measure(ranking.numpy(force=True), cases.sources.numpy(force=True))

    z_scores = profile(cases.signal)
    pieces = (z_scores - profile.mean).split(rows_at_once(z_scores))
    residuals = torch.cat([profile.residual(piece) for piece in pieces])
    return Scores(
        metric="mean average precision" if multiple else "accuracy",
        model=score(torch.as_tensor(logits)),
        baselines={"z-score": score(z_scores.abs()), "regression residual": score(residuals.abs())},
        rows=len(cases),
        simulated=simulated,
    )


def _among_possible(ranking: Tensor, cases: Incidents) -> Tensor:
    return ranking.where(cases.possible, _RULED_OUT)
