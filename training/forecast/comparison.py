"""The candidates' contest on the held-out rows, and what it shows of the winning blend."""

import numpy as np
import torch
from torch import Tensor

from upriver.models.arrays import Floats
from upriver.models.bundle.forecasting import Forecasting
from upriver.models.bundle.manifest import Trial
from upriver.models.data.windows import Windows
from upriver.models.errors import InputError
from upriver.models.metrics import chance_difference, coverage
from upriver.models.nn.forecast.network import ForecastNetwork
from upriver.models.scores import Scores
from upriver.training.core.fitting import predictions
from upriver.training.core.problem import Problem
from upriver.training.core.selection import OVERFLOWED, search
from upriver.training.core.trained import HeldOut
from upriver.training.forecast.baselines import baseline_forecasts, outcomes_after
from upriver.training.forecast.blend import choose_blend, further_widening
from upriver.training.forecast.candidates.architectures import (
    WITH_GRAPH,
    WITHOUT_GRAPH,
    forecast_candidates,
)
from upriver.training.forecast.candidates.networks import search_options
from upriver.training.forecast.features.origins import (
    damaged_origins,
    held_out_origins,
    training_origins,
    without_coming,
)
from upriver.training.forecast.features.setup import ForecastSetup
from upriver.training.forecast.objective import Pinball
from upriver.training.forecast.trained import Backtest
from upriver.training.options import TrainingOptions


class Contest:
    def __init__(self, setup: ForecastSetup, length: int, options: TrainingOptions) -> None:
        features = setup.features(length)
        train, held_out = training_origins(setup, features), held_out_origins(setup, features)
        rows = train.rows + damaged_origins(setup, features, train).rows
        simple = baseline_forecasts(setup, train.positions, held_out.positions)
        del train
        options = search_options(options, len(setup.structure))
        problem = Problem(setup.structure, rows, held_out.rows, Pinball(), options, True)
        sizes = features.neighbours.size[:, 0]
        entries = search(forecast_candidates(setup.structure, features.columns, sizes), problem)
        self.fits = {entry.name: entry.fit for entry in entries}
        self.curves = {entry.name: entry.curve for entry in entries}

        outcomes, scale = outcomes_after(setup, held_out.positions), ForecastNetwork(features)
        floor = np.where((setup.history.series < 0).any(axis=0), -np.inf, 0).astype(np.float32)

        def answers(changes: Tensor) -> Floats:
            own_units = scale.in_own_units(changes, held_out.levels).numpy(force=True)
            return np.asarray(np.maximum(own_units, floor).swapaxes(0, 1))

        changes = {name: predictions(fit.part, held_out.rows) for name, fit in self.fits.items()}
        self.blend = choose_blend(
            changes, held_out.rows, lambda each: outcomes.by_origin(answers(each)[0])
        )
        self.widening = 0.0
        if features.drivers:
            blind = without_coming(setup, features, held_out).rows
            guesses = {
                name: predictions(self.fits[name].part, blind) for name in self.blend.medians
            }
            self.widening = further_widening(self.blend, guesses, blind)
        self._errors = {name: outcomes.relative_error(answers(x)[0]) for name, x in changes.items()}
        blended = self.blend.of(changes)
        forecast, lower, upper = answers(blended)
        self.backtest = Backtest(
            setup.history, held_out.positions, forecast, lower, upper, outcomes.actual
        )
        ours = outcomes.by_origin(forecast)
        theirs = {name: outcomes.by_origin(each) for name, each in simple.items()}
        if not np.isfinite([ours, *theirs.values()]).all():
            raise InputError(OVERFLOWED)
        self.scores = Scores(
            metric=Pinball.metric,
            model=ours.mean(),
            baselines={name: errors.mean() for name, errors in theirs.items()},
            rows=len(ours),
            chance={name: chance_difference(ours, errors) for name, errors in theirs.items()},
            coverage=coverage(lower, upper, outcomes.actual),
        )
        every = {"model": forecast, **simple}
        self._by_step = {name: tuple(outcomes.by_step(each)) for name, each in every.items()}
        trials = [Trial(name=e.name, loss=e.loss, score=self._errors[e.name]) for e in entries]
        trials.sort(key=lambda trial: trial.score)
        if len(self.blend.medians) > 1:
            loss = float(Pinball().loss(blended, held_out.rows))
            trials.insert(0, Trial(name=self.name, loss=loss, score=self.scores.model))
        self.leaderboard = tuple(sorted(trials, key=lambda trial: trial.name != self.name))

    @property
    def name(self) -> str:
        return "blend" if len(self.blend.medians) > 1 else next(iter(self.blend.medians))

    def facts(self, whole: ForecastSetup) -> Forecasting:
        history = whole.history
        with_graph = [self._errors[name] for name in WITH_GRAPH if name in self._errors]
        return Forecasting(
            timeline=history.timeline,
            drivers=tuple(history.readings.measurements[index] for index in history.drivers),
            shared_drivers=history.shared_drivers,
            scale="logarithmic" if whole.scaling.logarithmic else "linear",
            seasons=tuple(dict.fromkeys(season.cycle.period for season in whole.seasons)),
            weekends_apart=any(season.cycle.days != "all" for season in whole.seasons),
            routing_lags=whole.routes.routing.lags if whole.routes else 0,
            blend=self.blend.medians,
            mean_changes=tuple(np.nan_to_num(whole.mean_changes)),
            by_step=self._by_step,
            with_graph=min(with_graph, default=None),
            without_graph=self._errors.get(WITHOUT_GRAPH),
        )

    def held_out(self, network: ForecastNetwork) -> HeldOut:
        test, nodes = self.backtest, len(network.floor)
        windows = test.history.windows(network.features.length).take(test.origins)
        inputs: list[Tensor | Windows] = [windows]
        for spec in network.signature(nodes).inputs[1:]:
            inputs.append(torch.as_tensor(spec.absent()).expand(spec.smallest_shape(len(windows))))
        answers = {"prediction": test.forecast, "lower": test.lower, "upper": test.upper}
        by_row = {name: values.reshape(-1, nodes) for name, values in answers.items()}
        return HeldOut(inputs, test.actual.reshape(-1, nodes), by_row)
