"""A trained model, ready to answer: the Python API for prediction, and the core of the service."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeVar, cast

import numpy as np

from upriver.app.inference.forms import Signals, Window
from upriver.app.inference.inputs import Batch
from upriver.app.inference.query import OVERFLOW, ModelInfo, Query
from upriver.app.inference.runtimes import open_runtime, rows_per_run
from upriver.app.inference.signals import all_finite
from upriver.app.tasks.diffusion.query import Diffusion, DiffusionQuery
from upriver.app.tasks.forecast.coming import Coming
from upriver.app.tasks.forecast.inputs import ForecastReader
from upriver.app.tasks.forecast.query import Forecast, ForecastQuery
from upriver.app.tasks.sources.alerted import Alerted
from upriver.app.tasks.sources.answer import Sources
from upriver.app.tasks.sources.observed import SourceArguments
from upriver.app.tasks.sources.query import SourceOptions, SourceQuery
from upriver.models.arrays import Floats
from upriver.models.bundle.bundle import Bundle, FilePath
from upriver.models.bundle.read import read_bundle
from upriver.models.bundle.runtime import Runtime
from upriver.models.data.windows import Windows
from upriver.models.errors import InputError
from upriver.models.notices import with_notices

Answer = TypeVar("Answer")

# The outputs that are readings. With large levels added back, they are float64.
_IN_USERS_UNITS = ("prediction", "forecast", "lower", "upper")


class Predictor:
    """Answers for one bundle. Safe across threads.

    `signals` is one signal or a batch: an array in the order of `manifest.nodes`, a dict by node
    name, a list of those, or a data frame. A node that is left out, None or NaN is unobserved, and
    `fill` gives such nodes a value. Answers always have one row for each signal.
    """

    def __init__(self, bundle: Bundle, runtime: Runtime) -> None:
        self.bundle = bundle
        self.manifest = bundle.manifest
        self.info = ModelInfo(bundle)
        self.runtime = runtime
        self._is_fixed = all(spec.is_fixed for spec in self.manifest.signature.inputs)
        self._rows_per_run = rows_per_run(self.info.reader.row_values, runtime.device)
        levels = self.manifest.output_levels
        self._levels: Any = np.array(levels) if levels else None

    @classmethod
    def load(cls, path: FilePath, device: str = "cpu", *, threads: int | None = None) -> Self:
        """Read a bundle, and check that its network answers as it did in training."""
        bundle = read_bundle(path)
        return cls(bundle, open_runtime(bundle, device, threads))

    @with_notices
    def diffusion(
        self,
        signals: Signals | None = None,
        *,
        window: Window | None = None,
        windows: Sequence[Window] | Windows | None = None,
        times: Any = None,
        fill: float | None = None,
        interval: bool = False,
    ) -> Diffusion:
        """Predict each node's value and, with `interval`, its 90% interval.

        A model that was trained with a window answers for the newest step of `window`, or of each
        of `windows`, whose rows `times` may place. Given a table as `signals` (a data frame, a
        file or a 2-D array), it answers for every row, from that row and the earlier ones. Any
        other signal is a window of one step.
        """
        self.info.require("diffusion")
        readings = self.info.reader.read(signals, window, windows, times, fill)
        return self.ask(DiffusionQuery(self.info, readings, interval))

    @with_notices
    def sources(
        self,
        signals: Signals | None = None,
        *,
        window: Window | None = None,
        windows: Sequence[Window] | None = None,
        times: Any = None,
        baseline: Any = None,
        incidents: Any = None,
        alerted: Alerted = None,
        alerted_measurement: Alerted = None,
        top_k: int = 3,
        fill: float | None = None,
        source_set: bool = False,
        explain: bool = False,
    ) -> Sources:
        """Rank the nodes by how likely each is to be the source.

        An incident is a signal, or a `window` whose rows `times` may date. A window may also be a
        table, or a list of tables to join, whose column `incident` tells several apart; the table
        `incidents` then gives their alerts. The answer for a window has `findings`.

        `baseline` is the signal or window from before the incident, and `alerted` the node, or set
        of nodes, that raised the alarm. Give each once for all, or as a list with one for each.
        """
        self.info.require("source")
        given = SourceArguments(signals, window, windows, times, baseline, incidents)
        asked = SourceOptions(top_k, alerted, alerted_measurement, source_set, explain)
        observed = given.observed(self.manifest, self.info.reader, fill)
        return self.ask(SourceQuery(self.info, observed, asked))

    @with_notices
    def forecast(
        self,
        signals: Signals | None = None,
        *,
        window: Window | None = None,
        windows: Sequence[Window] | None = None,
        times: Any = None,
        coming: Coming | None = None,
        start: Any = None,
        known_drivers: bool = False,
        fill: float | None = None,
        interval: bool = False,
    ) -> Forecast:
        """Forecast each node's coming steps and, with `interval`, their 90% intervals.

        The origin is the newest row of `window`, or of each of `windows`, whose rows `times`
        place. Given a table as `signals`, it is the last row, or every row from the time `start`
        on. None of those sees a later row, except its drivers if they are `known_drivers`.
        `coming` gives the drivers' values from the next step on, as in `{"rain": [0, 4.5]}`.
        """
        self.info.require("forecast")
        reader = ForecastReader(self.manifest, self.info.reader)
        given = reader.read(signals, window, windows, times, coming, start, known_drivers, fill)
        return self.ask(ForecastQuery(self.info, given, interval))

    def ask(self, query: Query[Answer]) -> Answer:
        return query.answer(self.run(query.inputs, query.outputs))

    def run(self, inputs: Mapping[str, Batch], outputs: Sequence[str]) -> list[Floats]:
        """Run the network on checked inputs, a piece at a time. What it returns is finite."""
        readings, step = inputs[self.info.input_names[0]], self._rows_per_run
        if not self._is_fixed:
            row_values = sum(math.prod(values.shape[1:]) for values in inputs.values())
            step = rows_per_run(row_values, self.runtime.device)
        if len(readings) > step or not isinstance(readings, np.ndarray):
            pieces = [
                self.run({name: x[start : start + step] for name, x in inputs.items()}, outputs)
                for start in range(0, len(readings), step)
            ]
            return [np.concatenate(output) for output in zip(*pieces, strict=True)]
        answers = self.runtime.run(cast("Mapping[str, Floats]", inputs), outputs)
        if not all(map(all_finite, answers)):
            raise InputError(OVERFLOW)
        if self._levels is not None:
            return [
                values + self._levels if name in _IN_USERS_UNITS else values
                for name, values in zip(outputs, answers, strict=True)
            ]
        return answers
