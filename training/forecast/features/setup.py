"""Fitting the part that makes a forecast's features to the first rows of a history."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from upriver.models.data.forecasts import mean_change
from upriver.models.nn.forecast.features import ForecastFeatures, OutOfSample
from upriver.models.nn.forecast.seasons import MOST_PATTERNS, Seasons
from upriver.models.nn.structure import Structure
from upriver.training.core.fitting import batches
from upriver.training.forecast.features.drivers import fit_responses
from upriver.training.forecast.features.expanding import ExpandingLongRun
from upriver.training.forecast.features.profile import Cycle, fit_seasons
from upriver.training.forecast.features.routing import Routes
from upriver.training.forecast.features.scaling import ChosenScale, mean_sizes
from upriver.training.forecast.history import ForecastHistory

_MOST_PLACES = 2_048
_MOST_PHASES = 6
_SLOW_WAVE = 48
_FOLLOWING_LAG, _MOST_FOLLOWING = 4, 1.5
_LEAST_SPREAD = 0.1
# In mean changes, for a node whose every reading repeats the last.
_SLACK = 0.4
_VALUES_SAMPLED, _FEWEST_ROWS_SAMPLED = 2_000_000, 32


class ForecastSetup:
    """What is known of a history from its first `rows`: the seasons, and the long-run levels."""

    def __init__(
        self,
        structure: Structure,
        history: ForecastHistory,
        scaling: ChosenScale,
        cycles: Sequence[Cycle],
        rows: int,
        routes: Routes | None = None,
    ) -> None:
        self.structure, self.history, self.scaling, self.rows = structure, history, scaling, rows
        self.routes = routes
        self.clock = torch.as_tensor(history.clock)
        self.mean_changes = mean_change(history.series[:rows])
        self.sizes = torch.as_tensor(mean_sizes(history.series[:rows])).float()
        scaled = scaled_readings(history, scaling)[:rows]
        anomaly = scaled[:, :, history.measurement]
        seasons = fit_seasons(anomaly, self.clock[:rows], cycles)
        self.seasons = [season for season in seasons if len(season.harmonics)]
        for season in self.seasons:
            anomaly -= season.at(self.clock[:rows])  # in `scaled` too, whose view this is
        centre = scaled.nanmean(dim=0)
        typical = (centre * scaling.scale.unit).nanmedian(dim=0).values / scaling.scale.unit
        self.centre = centre.where(~centre.isnan(), typical).nan_to_num()
        self.anomaly = anomaly - self.centre[:, history.measurement]
        self.long_run = ExpandingLongRun(self.anomaly, self.clock[:rows])

    def features(self, length: int) -> ForecastFeatures:
        history = self.history
        longest = max((season.cycle.whole for season in self.seasons), default=0)
        features = ForecastFeatures(
            self.structure,
            length=length,
            horizon=history.horizon,
            measurements=len(history.readings.measurements),
            measurement=history.measurement,
            drivers=history.drivers,
            terms=sum(len(season.harmonics) for season in self.seasons),
            places=min(math.ceil(longest), _MOST_PLACES),
            phases=self._phases(),
            routing=self.routes.routing.settings if self.routes else None,
        )
        features.routing = self.routes.routing if self.routes else None
        features.long_run = self.long_run.in_the_end
        features.scale, features.centre = self.scaling.scale, self.centre
        if self.structure.graph.directed and self.scaling.logarithmic:
            features.neighbours.size = (self.sizes / self.sizes.max()).unsqueeze(1)
        spread = self.anomaly.abs().nanmean(dim=0).nan_to_num(1.0).clamp(min=_LEAST_SPREAD)
        features.spread = spread.unsqueeze(1)
        unit = self.scaling.scale.unit[:, history.measurement]
        knee = self.scaling.scale.knee[:, history.measurement]
        features.to_size = (unit * (knee / self.sizes).clamp(min=1)).unsqueeze(1)
        series = history.series[: self.rows]
        repeats = torch.as_tensor((series[1:] == series[:-1]).mean(axis=0)).float()
        features.slack = _SLACK * repeats * torch.tensor([0.0, -1, 1]).view(3, 1, 1)
        features.following = self._following(features)
        if features.drivers is not None:
            readings = torch.as_tensor(history.readings.values[: self.rows])
            fit_responses(features.drivers, readings, readings[:, :, history.measurement] / knee)
        if features.seasons is not None:
            self._fill_in(features.seasons, length)
        return features

    def out_of_sample_at(self, rows: Tensor) -> OutOfSample:
        return OutOfSample(
            self.long_run.at(rows), self.routes.weights_at(rows) if self.routes else None
        )

    def _phases(self) -> list[int]:
        """The slow waves. With quick ones, a network could learn single events by their dates."""
        slow = [
            harmonic <= min(_MOST_PHASES, max(1, season.cycle.period / _SLOW_WAVE))
            for season in self.seasons
            for harmonic in season.harmonics.abs().tolist()
        ]
        return [term for term, is_slow in enumerate(slow) if is_slow]

    def _following(self, features: ForecastFeatures) -> Tensor:
        """Each node's regression on its neighbours' mean, in changes over a few steps."""
        recent = self.anomaly[-max(_FEWEST_ROWS_SAMPLED, _VALUES_SAMPLED // len(self.structure)) :]
        changes = (recent[_FOLLOWING_LAG:] - recent[:-_FOLLOWING_LAG]).unsqueeze(2)
        seen, changes = (~changes.isnan()).float(), changes.nan_to_num() / features.spread
        around = features.neighbours.around(changes, seen) * seen
        slopes = (changes * around).sum(dim=0) / around.square().sum(dim=0).clamp(min=1e-6)
        return slopes.where(seen.sum(dim=0) > 0, 1.0).clamp(0, _MOST_FOLLOWING)

    def _fill_in(self, seasons: Seasons, length: int) -> None:
        each = self.seasons
        seasons.periods = torch.cat(
            [torch.full_like(one.harmonics, one.cycle.period) for one in each]
        )
        seasons.harmonics = torch.cat([season.harmonics for season in each])
        cycles = [season.cycle for season in each for _ in season.harmonics]
        seasons.on_workdays[:, 0] = torch.tensor([cycle.days != "weekends" for cycle in cycles])
        seasons.on_weekends[:, 0] = torch.tensor([cycle.days != "workdays" for cycle in cycles])
        if (day := each[0].cycle).monday is not None:
            seasons.week[0], seasons.monday[0] = day.whole, day.monday
        seasons.amplitudes = torch.cat([season.amplitudes for season in each]).T.contiguous()
        patterns = torch.linalg.svd(seasons.amplitudes, full_matrices=False).U.T[:MOST_PATTERNS]
        seasons.patterns[: len(patterns)] = patterns
        seasons.clocks = float(self.clock[self.rows - 1]) - torch.arange(len(seasons.clocks))
        for batch in batches(len(seasons.clocks), len(self.structure) * length):
            waves = seasons.waves_at(seasons.clocks[batch, None])[:, :, :length]
            seasons.templates[:, batch] = seasons.shape_of(seasons.amplitudes @ waves).T


def scaled_readings(history: ForecastHistory, scaling: ChosenScale) -> Tensor:
    scaled: Tensor = scaling.scale(torch.as_tensor(history.readings.values))
    return scaled
