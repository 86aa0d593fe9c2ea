"""The forecast query, and its answer."""

from dataclasses import dataclass

from upriver.app.inference.inputs import Batch
from upriver.app.inference.query import ModelInfo
from upriver.models.arrays import Floats
from upriver.models.data.readings import Moments
from upriver.models.data.timeline import Timeline
from upriver.models.notices import Noticed

ROW_NUMBERS = Timeline(kind="rows")
"""The timeline of rows that have no times."""


@dataclass(slots=True, eq=False)
class Forecast(Noticed):
    origins: Moments
    """`[batch]`: the time of each window's newest row. Rows without times count from 1."""
    times: Moments
    """`[batch, steps]`."""
    forecast: Floats
    """The median, `[batch, steps, nodes]`, in the order of `manifest.nodes`."""
    lower: Floats | None = None
    """With `upper`, the 90% interval, if asked for."""
    upper: Floats | None = None


@dataclass(frozen=True, slots=True)
class ForecastInputs:
    windows: Batch
    origins: Moments
    timeline: Timeline
    """Names the times that follow the origins."""
    clock: Floats | None = None
    """`[batch, 1]`, where the origins have a place on the model's own timeline."""
    coming: Floats | None = None
    """`[batch, steps, nodes, measurements]`."""

    def answer(self, outputs: list[Floats]) -> Forecast:
        times = self.timeline.after(self.origins, outputs[0].shape[1])
        return Forecast(self.origins, times, *outputs)


class ForecastQuery:
    __slots__ = ("answer", "inputs", "outputs", "rows")

    def __init__(self, model: ModelInfo, given: ForecastInputs, interval: bool = False) -> None:
        self.rows, self.answer = len(given.windows), given.answer
        self.outputs = model.output_names if interval else model.output_names[:1]
        self.inputs: dict[str, Batch] = {"window": given.windows}
        for name in model.input_names[1:]:
            values = given.clock if name == "clock" else given.coming
            self.inputs[name] = model.absent(name, self.rows) if values is None else values
