"""Forecasts under `/v2`."""

import numpy as np

from upriver.app.api.wire.tensors import ServedOutput, TensorArguments
from upriver.app.inference.query import ModelInfo
from upriver.app.tasks.forecast.query import ROW_NUMBERS, Forecast, ForecastInputs, ForecastQuery
from upriver.models.arrays import Floats
from upriver.models.bundle.manifest import Manifest
from upriver.models.errors import InputError


class _UntimedInputs(ForecastInputs):
    """No tensor holds the times of the coming steps, so they are not worked out."""

    def answer(self, outputs: list[Floats]) -> Forecast:
        return Forecast(self.origins, self.origins[:0], *outputs)


def outputs(manifest: Manifest) -> list[ServedOutput]:
    shape = (manifest.horizon, len(manifest.nodes))
    return [ServedOutput(x, x, shape, by_default=x == "forecast") for x in manifest.outputs]


def query(model: ModelInfo, given: TensorArguments) -> ForecastQuery:
    rows = len(given.readings)
    given.limits.check(rows, model.manifest.horizon * len(model.manifest.nodes))
    for name, values in given.others.items():
        if len(values) != rows:
            raise InputError(f"`{name}` needs a row for each of the {rows} windows")
    clock, coming = given.others.get("clock"), given.others.get("coming")
    if clock is not None and np.isinf(clock).any():
        raise InputError("`clock` must be finite, or NaN where it is not known")
    if coming is not None:
        coming = model.reader.windows.checked(coming, None, any_gaps=True)
    inputs = _UntimedInputs(given.readings, np.zeros(rows), ROW_NUMBERS, clock, coming)
    return ForecastQuery(model, inputs, "lower" in given.wanted or "upper" in given.wanted)
