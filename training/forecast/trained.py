"""The result of training a forecast."""

from dataclasses import dataclass

import torch
from torch import Tensor

from upriver.models.arrays import Floats, Indices
from upriver.models.data.windows import Windows
from upriver.models.nn.forecast.network import ForecastNetwork
from upriver.training.core.trained import HeldOut, TrainedModel
from upriver.training.forecast.history import ForecastHistory


@dataclass(frozen=True)
class Backtest:
    """Forecasts from the held-out rows, by the model as it was before it learned from them."""

    history: ForecastHistory
    origins: Indices
    """Rows of the history."""
    forecast: Floats
    """`[origins, steps, nodes]`, as are the others."""
    lower: Floats
    upper: Floats
    actual: Floats

    def as_held_out(self, network: ForecastNetwork) -> HeldOut:
        """With a row for each origin and step."""
        nodes = self.actual.shape[2]
        windows = self.history.windows(network.features.length).take(self.origins)
        inputs: list[Tensor | Windows] = [windows]
        for spec in network.signature(nodes).inputs[1:]:
            inputs.append(torch.as_tensor(spec.absent()).expand(spec.smallest_shape(len(windows))))
        answers = {"prediction": self.forecast, "lower": self.lower, "upper": self.upper}
        by_row = {name: values.reshape(-1, nodes) for name, values in answers.items()}
        return HeldOut(inputs, self.actual.reshape(-1, nodes), by_row)


@dataclass(frozen=True)
class TrainedForecast(TrainedModel):
    backtest: Backtest
