"""What a source network is shown, from signals or from incidents, whichever kind it takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from upriver.app.inference.forms import Signals, Window, require_one_form
from upriver.app.inference.inputs import InputReader
from upriver.app.inference.signals import check_fill
from upriver.app.inference.window_parser import SizeCheck
from upriver.app.tasks.sources.incidents import IncidentReader, are_tables, takes_only_windows
from upriver.models.arrays import Floats
from upriver.models.bundle.manifest import Manifest
from upriver.models.data.statistics import Series, mean
from upriver.models.errors import InputError
from upriver.models.incidents.incident import Incident, stacked


@dataclass(slots=True)
class Observed:
    readings: Floats
    """Checked, and in the shape of the network's first input."""
    baseline: Floats | None = None
    """Likewise, with one row for all or one for each. Its gaps are filled only where those of
    the readings were, since a value made up on one side alone would look like a change."""
    incidents: Sequence[Incident] | None = None
    """What they were made from, where that was windows."""


@dataclass(slots=True)
class SourceArguments:
    """The readings that `sources` takes in Python, for a local model and a served one alike."""

    signals: Signals | None
    window: Window | None
    windows: Sequence[Window] | None
    times: Any
    baseline: Any
    incident_list: Any

    def incidents(self, manifest: Manifest) -> list[Incident] | None:
        """None where the readings are signals."""
        signals, window, listed = self.signals, self.window, self.incident_list
        require_one_form(signals, window, self.windows)
        if signals is not None and takes_only_windows(manifest) and are_tables(signals):
            signals, window = None, signals
        if signals is None:
            reader = IncidentReader(manifest)
            return reader.read(window, self.windows, self.times, self.baseline, listed)
        if self.times is not None or listed is not None:
            raise InputError("`times` and `incidents` go with a `window`")
        return None

    def observed(self, manifest: Manifest, reader: InputReader, fill: float | None) -> Observed:
        if incidents := self.incidents(manifest):
            return of_incidents(manifest, reader, incidents, fill)
        assert self.signals is not None
        readings = reader.from_signals(self.signals, fill)
        return of_signals(manifest, reader, readings, self.baseline, fill)


def of_signals(
    manifest: Manifest,
    reader: InputReader,
    readings: Floats,
    baseline: Signals | None,
    fill: float | None,
) -> Observed:
    """For `readings` that are checked already. A lone one may have a baseline of many rows."""
    if baseline is None:
        return Observed(readings)
    _require_baseline(manifest)
    try:
        if isinstance(baseline, np.ndarray) and baseline.ndim == readings.ndim > 2:
            before = reader.windows.checked(baseline, None, any_gaps=True)
        else:
            before = reader.signals.read(baseline, None, any_gaps=True)
    except InputError as error:
        raise InputError(f"`baseline`: {error}") from error
    if before.ndim < readings.ndim:
        before = before[None, :, :, None] if len(readings) == 1 else before[:, None, :, None]
    if len(before) not in (1, len(readings)):
        raise InputError(
            f"give one `baseline` for all signals or one for each: there are {len(before)} "
            f"for {len(readings)}"
        )
    if fill is not None:
        was_filled = readings == np.float32(fill)
        was_filled = was_filled if readings.ndim == 2 else was_filled.all(axis=1, keepdims=True)
        before = np.where(np.isnan(before) & was_filled, before.dtype.type(fill), before)
    return Observed(readings, before)


def of_incidents(
    manifest: Manifest,
    reader: InputReader,
    incidents: Sequence[Incident],
    fill: float | None,
    check_size: SizeCheck | None = None,
) -> Observed:
    check_fill(fill)

    def tensor(name: str, windows: list[Any]) -> Series:
        shape = len(manifest.nodes), len(manifest.measurements)
        spec = next((spec for spec in manifest.signature.inputs if spec.name == name), None)
        length = None if spec is None or not spec.is_fixed else int(spec.sizes.get("time", 0))
        values = stacked(windows, shape, length or None, manifest.step_seconds, check_size)
        return values.astype(reader.dtype, copy=False)

    during = tensor("window", [incident.during for incident in incidents])
    before = None
    if any(incident.before is not None for incident in incidents):
        _require_baseline(manifest)
        before = tensor("baseline", [incident.before for incident in incidents])
    if not reader.is_windowed:
        readings = reader.signals.checked(_as_signals(manifest, during), fill)
        if before is not None:
            before = mean(before[..., 0], axis=1).astype(reader.dtype)
    else:
        if fill is not None:  # rows that only pad a short window stay empty
            has_readings = ~np.isnan(during).all(axis=(2, 3), keepdims=True)
            is_given = np.logical_or.accumulate(has_readings, axis=1)
            during = np.where(np.isnan(during) & is_given, reader.dtype(fill), during)
        readings = reader.windows.checked(during, None)
    return Observed(
        readings, of_signals(manifest, reader, readings, before, fill).baseline, incidents
    )


def _as_signals(manifest: Manifest, windows: Series) -> Series:
    """For a model of snapshots: the mean of an incident, or the latest state of a spread."""
    if manifest.process == "arrivals":
        raise InputError("this model takes one arrival time for each node: give them as `signals`")
    series = windows[..., 0]
    if "baseline" in manifest.context:
        return mean(series, axis=1).astype(windows.dtype)
    newest = series.shape[1] - 1 - np.isnan(series[:, ::-1]).argmin(axis=1, keepdims=True)
    return np.take_along_axis(series, newest, axis=1)[:, 0]


def _require_baseline(manifest: Manifest) -> None:
    if "baseline" not in manifest.context:
        raise InputError(
            "this model takes no `baseline`: leave it out, or train a model on normal history"
        )
