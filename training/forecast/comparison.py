"""Fitting the candidates to the earlier rows, and blending them by how they do on the later."""

from dataclasses import dataclass

from torch import Tensor

from upriver.models.bundle.forecasting import GraphGain
from upriver.models.bundle.manifest import Trial
from upriver.models.scores import Scores
from upriver.training.core.fitting import predictions
from upriver.training.core.problem import Problem
from upriver.training.core.selection import Entry, search
from upriver.training.forecast.blend import ForecastBlend, choose_blend, further_widening
from upriver.training.forecast.candidates.architectures import forecast_candidates
from upriver.training.forecast.candidates.networks import search_options
from upriver.training.forecast.features.origins import (
    held_out_origins,
    rows_to_learn,
    without_coming_drivers,
)
from upriver.training.forecast.features.setup import ForecastSetup
from upriver.training.forecast.graph_gain import graph_gain
from upriver.training.forecast.objective import Pinball
from upriver.training.forecast.scoring import ForecastScorer
from upriver.training.forecast.trained import Backtest
from upriver.training.options import TrainingOptions


@dataclass(frozen=True)
class Comparison:
    entries: dict[str, Entry]
    blend: ForecastBlend
    widening: float
    """The share by which intervals grow where the drivers' coming values are unknown."""
    leaderboard: tuple[Trial, ...]
    """The blend, and then the other candidates by their error."""
    backtest: Backtest
    scores: Scores
    by_step: dict[str, tuple[float, ...]]
    graph_gain: GraphGain | None


def compare_candidates(setup: ForecastSetup, length: int, options: TrainingOptions) -> Comparison:
    features = setup.features(length)
    held_out = held_out_origins(setup, features)
    structure, train = setup.structure, rows_to_learn(setup, features)
    options = search_options(options, len(structure))
    problem = Problem(structure, train, held_out.rows, Pinball(), options, in_time_order=True)
    candidates = forecast_candidates(structure, features.columns, features.neighbours.size[:, 0])
    entries = {entry.name: entry for entry in search(candidates, problem)}
    changes = {name: predictions(each.fit.part, held_out.rows) for name, each in entries.items()}
    scorer = ForecastScorer(setup, features, held_out)
    blend = choose_blend(changes, held_out.rows, scorer.errors_at)

    widening = 0.0
    if features.drivers:
        rows = without_coming_drivers(setup, features, held_out).rows
        guesses = {name: predictions(entries[name].fit.part, rows) for name in blend.medians}
        widening = further_widening(blend, guesses, rows)

    def trial(name: str, outputs: Tensor) -> Trial:
        loss = float(Pinball().loss(outputs, held_out.rows))
        return Trial(name=name, loss=loss, score=scorer.errors(outputs).mean())

    blended = blend.of(changes)
    backtest = scorer.backtest(blended)
    scores = scorer.scores(backtest)
    # A blend of one has that candidate's name and place.
    trials = [trial(name, each) for name, each in ({blend.name: blended} | changes).items()]
    trials.sort(key=lambda each: (each.name != blend.name, each.score))
    by_step = scorer.by_step(backtest)
    gain = graph_gain(problem, features.columns, changes, scorer)
    return Comparison(entries, blend, widening, tuple(trials), backtest, scores, by_step, gain)
