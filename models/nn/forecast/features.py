"""From a window of readings to features without units, for each node."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from upriver.models.nn.forecast.anchors import (
    RECENT_STEPS,
    LongRun,
    anchors,
    smoothing_weights,
)
from upriver.models.nn.forecast.drivers import Drivers
from upriver.models.nn.forecast.filters import SIGNALS, other_filters, own_filters, recent_means
from upriver.models.nn.forecast.gaps import Gaps
from upriver.models.nn.forecast.neighbours import Neighbours
from upriver.models.nn.forecast.routing import Routing
from upriver.models.nn.forecast.scale import ForecastScale
from upriver.models.nn.forecast.seasons import Seasons
from upriver.models.nn.forecast.widths import ANCHORS_AFTER_AGE
from upriver.models.nn.part import Part
from upriver.models.nn.structure import Structure

# Keeps the logarithm of a flat series' movement finite. A typical step is 1.
_LEAST_MOVEMENT = 0.1
# One wild gauge must not drown the other signals in a mean over nodes.
_LARGEST_SIGNAL = 50.0


@dataclass(frozen=True)
class FeatureColumns:
    """Where some of the features are."""

    age: int
    from_the_graph: int
    """So many come last, and end with the `routed_steps`."""
    routed_steps: int
    recent_steps: int
    """The steps that the `anchors` look at."""

    @property
    def padding(self) -> int:
        return self.age + 1

    @property
    def anchors(self) -> int:
        return self.age + ANCHORS_AFTER_AGE


class OutOfSample(NamedTuple):
    """For origins in training: what the model would hold had it not seen their outcomes."""

    long_run: LongRun
    routing_weights: Tensor | None


class ForecastFeatures(Part):
    """Gives `[batch, nodes, features]`, and the scaled level from which the forecast moves on.

    In order: the `own_filters`, the age of the newest reading, the window's padding and movement,
    the `anchors`, other facts of the node's own, the whole network's means, the neighbours', and
    last the change that `Routing` expects by each step.

    Args:
        measurement: the position of the one that is forecast.
        drivers: the positions of those whose coming values may be known.
        terms, places: as in `Seasons`. Without terms, there are no seasons.
        phases: the terms whose waves are features themselves, and so tell the time.
        routing: the arguments of `Routing` after the nodes, if there is one.
    """

    kind = "forecast-features"
    centre: Tensor
    spread: Tensor
    to_size: Tensor
    """Turns a scaled level into one that is set against the node's mean size."""
    following: Tensor
    """How much of its neighbours' move a node makes while it has no reading."""
    slack: Tensor
    """Added to both ends of an interval, so that a value which keeps recurring lies inside."""
    long_run: Tensor
    smoothing: Tensor
    own: Tensor
    other: Tensor
    recent: Tensor

    def __init__(
        self,
        structure: Structure,
        *,
        length: int,
        horizon: int,
        measurements: int = 1,
        measurement: int = 0,
        drivers: Sequence[int] = (),
        terms: int = 0,
        places: int = 0,
        phases: Sequence[int] = (),
        routing: Mapping[str, Any] | None = None,
    ) -> None:
        sizes = {"length": length, "horizon": horizon, "terms": terms, "places": places}
        super().__init__(
            measurements=measurements,
            measurement=measurement,
            drivers=list(drivers),
            phases=list(phases),
            routing=routing,
            **sizes,
        )
        nodes = len(structure)
        self.length, self.horizon, self.measurement = length, horizon, measurement
        self.phases = list(phases)
        self.others = [index for index in range(measurements) if index != measurement]
        self.scale, self.neighbours = ForecastScale(nodes, measurements), Neighbours(structure)
        self.seasons = Seasons(nodes, **sizes) if terms else None
        self.drivers = Drivers(nodes, drivers, horizon) if drivers else None
        self.routing = Routing(nodes, **routing) if routing else None
        self.register_buffer("centre", torch.zeros(nodes, measurements))
        self.register_buffer("spread", torch.ones(nodes, 1))
        self.register_buffer("to_size", torch.ones(nodes, 1))
        self.register_buffer("following", torch.zeros(nodes, 1))
        self.register_buffer("slack", torch.zeros(3, 1, nodes))
        self.register_buffer("long_run", torch.zeros(len(LongRun._fields), nodes, 1))
        recent_steps = min(length, RECENT_STEPS)
        self.register_buffer("smoothing", smoothing_weights(recent_steps), persistent=False)
        self.register_buffer("own", own_filters(length, horizon), persistent=False)
        self.register_buffer("other", other_filters(length), persistent=False)
        self.register_buffer("recent", recent_means(length - 1), persistent=False)
        routed = self.routing.steps if self.routing else 0
        from_neighbours = len(self.neighbours.sides) * (SIGNALS + len(self.others))
        self.columns = FeatureColumns(
            self.own.shape[1], from_neighbours + routed, routed, recent_steps
        )

    def forward(
        self, window: Tensor, clock: Tensor | None, doubt: Tensor | None, coming: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """`doubt` is that of `Seasons`. Like `clock`, it is None for a model without seasons."""
        centred = self.centred(window)
        series = centred[:, :, self.measurement]
        gaps, waves, profile = Gaps(series), None, None
        if self.seasons is not None:
            waves = self.seasons(clock, gaps.carry(series), doubt)
            profile = self.seasons.amplitudes @ waves
        return self.describe_window(centred, gaps, waves, profile, coming)

    def centred(self, readings: Tensor) -> Tensor:
        """From `[batch, time, nodes, measurements]` to `[batch, nodes, measurements, time]`."""
        centred: Tensor = self.scale(readings) - self.centre
        return centred.permute(0, 2, 3, 1)

    def describe_window(
        self,
        centred: Tensor,
        gaps: Gaps,
        waves: Tensor | None,
        profile: Tensor | None,
        coming: Tensor | None,
        out_of_sample: OutOfSample | None = None,
    ) -> tuple[Tensor, Tensor]:
        long_run = out_of_sample.long_run if out_of_sample else LongRun(*self.long_run)
        if profile is None:
            profile = centred.new_zeros(*centred.shape[:2], self.length + self.horizon)
        past = profile[:, :, : self.length]
        anomaly = self._filled(centred[:, :, self.measurement] - past, gaps)
        level = anomaly + past
        newest = level[:, :, -1:]
        absolute = newest + self.centre[:, self.measurement, None]
        own = torch.cat([anomaly - long_run.mean, profile], dim=2) @ self.own
        movement = (level[:, :, 1:] - level[:, :, :-1]).abs() @ self.recent
        movement = movement + (gaps.padding + _LEAST_MOVEMENT)  # unseen steps count as typical
        features = [own, gaps.age, gaps.padding, movement.log()]
        features.append(anchors(anomaly[:, :, -len(self.smoothing) :], self.smoothing, long_run))
        features += [newest - level.amin(2, keepdim=True), level.amax(2, keepdim=True) - newest]
        features += [newest / self.spread, absolute * self.to_size]
        if waves is not None and self.phases:
            phases = waves[:, None, self.phases, self.length - 1]
            features.append(phases.expand(-1, centred.shape[1], -1))
        signals = own[:, :, :SIGNALS]
        if self.others:
            others = self._other_measurements(centred)
            features.append(others.flatten(2))
            signals = torch.cat([signals, others[:, :, :, 0]], dim=2)
        if self.drivers is not None and coming is not None:
            features += self._coming_drivers(self.drivers, coming, absolute)
        signals = signals.clamp(-_LARGEST_SIGNAL, _LARGEST_SIGNAL)
        features.append(signals.mean(dim=1, keepdim=True).expand_as(signals))
        features += self.neighbours(signals)
        if self.routing is not None:
            weights = out_of_sample.routing_weights if out_of_sample else self.routing.weights
            routed = self._routed(self.routing, level, weights) - absolute
            features.append(routed.clamp(-_LARGEST_SIGNAL, _LARGEST_SIGNAL))
        return torch.cat(features, dim=2), absolute.squeeze(2)

    def _other_measurements(self, centred: Tensor) -> Tensor:
        """`[batch, nodes, others, features]`."""
        series = centred[:, :, self.others].flatten(1, 2)
        filtered = Gaps(series).carry(series) @ self.other
        others: Tensor = filtered.unflatten(1, (-1, len(self.others)))
        return others

    def _coming_drivers(self, drivers: Drivers, coming: Tensor, level: Tensor) -> list[Tensor]:
        """Their values, the share that is unknown, and the change that they should cause."""
        values = self.centred(coming)[:, :, drivers.positions]
        unknown, unit = values.isnan(), self.scale.unit[:, self.measurement, None]
        driven = ((level * unit).sinh() + drivers(coming)).asinh() / unit
        known = torch.where(unknown, 0.0, values).flatten(2)
        return [known, unknown.float().mean(dim=3), driven - level]

    def _routed(self, routing: Routing, level: Tensor, weights: Tensor | None) -> Tensor:
        unit, centre = (x[:, self.measurement, None] for x in (self.scale.unit, self.centre))
        in_knees = ((level[:, :, -routing.lags :] + centre) * unit).sinh()
        routed: Tensor = routing(in_knees, weights).asinh() / unit
        return routed

    def _filled(self, anomaly: Tensor, gaps: Gaps) -> Tensor:
        """A gap takes the last reading, moved as the neighbours have moved since."""
        around = self.neighbours.around(gaps.carry(anomaly) / self.spread, gaps.alive)
        expected = around * (self.following * self.spread)
        return gaps.carry(anomaly - expected) + expected
