"""Windows with their context and their sources, whether simulated or labelled."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from upriver.models.arrays import Floats
from upriver.models.examples import Examples
from upriver.models.incidents.incident import measurement_of_alert
from upriver.models.io.tables import SignalTable
from upriver.training.sources.feed import Cases

_VALUES_AT_ONCE = 1 << 19


@dataclass(frozen=True)
class IncidentBatch:
    """The network's inputs, and then `[rows, nodes]` masks. A row without sources is normal."""

    window: Tensor
    baseline: Tensor
    alerted: Tensor
    alerted_measurement: Tensor
    new: Tensor
    sources: Tensor
    possible: Tensor
    """The alerted node and its ancestors, or all nodes where none is alerted."""

    @classmethod
    def plain(cls, window: Tensor, baseline: Tensor, sources: Tensor) -> Self:
        """With no alert."""
        none, measurements = torch.zeros(sources.shape), torch.zeros(len(window), window.shape[3])
        possible = torch.ones_like(sources, dtype=torch.bool)
        return cls(window, baseline, none, measurements, none.clone(), sources, possible)

    @classmethod
    def labelled(cls, examples: Examples, table: SignalTable) -> Self:
        """On the nodes and measurements of `table`. A snapshot is a window of one row."""
        window = _as_windows(examples.inputs)
        gaps = window[:, :1] * torch.nan
        baseline = gaps if examples.baseline is None else _as_windows(examples.baseline)
        labelled = cls.plain(window, baseline, torch.as_tensor(examples.answers > 0))
        for row, incident in enumerate(examples.incidents or ()):
            nodes = [node for node in table.finder.find(incident.alerted) if node >= 0]
            labelled.alerted[row, nodes] = 1
            for name in incident.alerted_measurements:
                labelled.alerted_measurement[
                    row, measurement_of_alert(name, table.measurements)
                ] = 1
        return labelled

    @classmethod
    def joined(cls, batches: Iterable[Self]) -> Self:
        """Shorter windows get empty rows."""
        window, baseline, *rest = zip(*(vars(b).values() for b in batches), strict=True)
        return cls(_padded(window), _padded(baseline), *map(torch.cat, rest))

    def __len__(self) -> int:
        return len(self.window)

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))

    def on(self, nodes: Tensor) -> Self:
        windows = {name: vars(self)[name][:, :, nodes] for name in ("window", "baseline")}
        masks = {name: vars(self)[name][:, nodes] for name in ("alerted", "new", "sources")}
        return replace(self, **windows, **masks, possible=self.possible[:, nodes])

    def batches(self) -> Iterator[Self]:
        size = max(1, _VALUES_AT_ONCE // self.window.shape[1:].numel())
        return (self[start : start + size] for start in range(0, len(self), size))

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return self.window, self.baseline, self.alerted, self.alerted_measurement, self.new

    def with_context_of(self, others: Self) -> Self:
        """Without baselines, or without alerts, if none of the `others` has one."""
        bare = self.plain(self.window, self.baseline * torch.nan, self.sources)
        baseline = bare.baseline if others.baseline.isnan().all() else self.baseline
        return replace(self if others.alerted.any() else bare, baseline=baseline)

    def without_normal_rows(self) -> Self:
        return self[self.sources.any(dim=1)]

    def cases(self) -> Cases:
        return Cases(self.inputs, self.sources, self.possible)


def _as_windows(values: Floats) -> Tensor:
    return torch.tensor(values[:, None, :, None] if values.ndim == 2 else values)


def _padded(windows: tuple[Tensor, ...]) -> Tensor:
    # The exporter takes a length of 1 to be fixed.
    length = max(2, *(window.shape[1] for window in windows))
    return torch.cat(
        [pad(x, (0, 0, 0, 0, length - x.shape[1], 0), value=torch.nan) for x in windows]
    )
