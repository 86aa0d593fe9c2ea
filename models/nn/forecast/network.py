"""The whole network that forecasts."""

import torch
from torch import Tensor

from upriver.models.bundle.manifest import REQUIRED_OUTPUTS
from upriver.models.data.tensors import Signature, TensorSpec
from upriver.models.nn.forecast.features import ForecastFeatures
from upriver.models.nn.forecast.seasons import Seasons
from upriver.models.nn.network import Network
from upriver.models.nn.part import Part


class ForecastNetwork(Network):
    """Features, then a blend of the `bodies`, then back to the readings' units.

    `shares` has each body's weight in the median, and in the interval's two widths, by step.
    """

    kind = "forecast"
    outputs = REQUIRED_OUTPUTS["forecast"]
    shares: Tensor
    floor: Tensor
    """0 for a node that was never negative."""
    ends: Tensor
    """From the median and the two widths, to the median and the two ends."""
    sides: Tensor
    """0 for the median, and 1 for each of the two widths."""
    widening: Tensor
    """The share by which an interval grows once a driver's value is unknown."""

    def __init__(self, features: ForecastFeatures, *bodies: Part) -> None:
        super().__init__(features, *bodies)
        self.register_buffer("shares", torch.zeros(len(bodies), 3, features.horizon))
        self.register_buffer("floor", torch.full((len(features.centre),), torch.finfo().min))
        ends = torch.tensor([[1.0, 0, 0], [1, -1, 0], [1, 0, 1]])
        self.register_buffer("ends", ends, persistent=False)
        self.register_buffer("sides", torch.tensor([[0.0], [1], [1]]), persistent=False)
        if features.drivers:
            self.register_buffer("widening", torch.zeros(1))

    @property
    def features(self) -> ForecastFeatures:
        assert isinstance(self.parts[0], ForecastFeatures)
        return self.parts[0]

    def signature(self, nodes: int) -> Signature:
        features, measurements = self.features, self.features.centre.shape[1]
        sizes = {"nodes": nodes, "measurements": measurements}
        inputs = [TensorSpec.of("window", None, time=features.length, **sizes)]
        if features.seasons is not None:
            inputs.append(TensorSpec.of("clock", "gap", value=1))
        if features.drivers:
            inputs.append(TensorSpec.of("coming", "gap", steps=features.horizon, **sizes))
        outputs = (
            TensorSpec.of(name, steps=features.horizon, nodes=nodes) for name in self.outputs
        )
        return Signature(inputs=tuple(inputs), outputs=tuple(outputs))

    def forward(
        self, window: Tensor, second: Tensor | None = None, third: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        """After the window come the `clock` and the `coming` drivers, where the model has them."""
        seasons, readings = self.features.seasons, window[:, :, :, self.features.measurement]
        clock, coming = (None, second) if seasons is None else (second, third)
        doubt = None if seasons is None or clock is None else seasons.doubt(clock, readings)
        features, level = self.features(window, clock, doubt, coming)
        bodies = zip(self.members()[1:], self.shares, strict=True)
        changes = [body(features) * share for body, share in bodies]
        blended = sum(changes[1:], start=changes[0])
        if (drivers := self.features.drivers) is not None and coming is not None:
            unknown = drivers.unknown(coming).unsqueeze(2)
            blended = blended * (1 + unknown * (self.widening * self.sides))
        if seasons is not None and doubt is not None:
            blended = self._unplaced(blended, seasons, doubt)
        answers = self.in_own_units(blended, level)
        # A node that has now gone below zero can evidently do so.
        negative = (readings < 0).float().amax(1, keepdim=True)
        floor = torch.where(negative > 0, torch.finfo().min, self.floor)
        return answers.maximum(floor.unsqueeze(1)).unbind(dim=1)

    def _unplaced(self, changes: Tensor, seasons: Seasons, doubt: Tensor) -> Tensor:
        """Without its profile, a season looks like an anomaly that will fade.

        So the median stays put as far as the node is seasonal, and the interval takes in the
        moves that the season could make.
        """
        seasonal = seasons.amplitudes.square().sum(dim=1, keepdim=True) / 2
        share = (seasonal / (seasonal + self.features.spread.square())).unsqueeze(2)
        wider = seasons.swings().unsqueeze(1) * self.sides
        held_back = changes * (share * (1 - self.sides))
        return changes + doubt.view(-1, 1, 1, 1) * (wider - held_back)

    def in_own_units(self, changes: Tensor, level: Tensor) -> Tensor:
        """`[batch, 3, steps, nodes]`: the median and the interval's ends."""
        scaled = (changes.mT @ self.ends.T).permute(0, 3, 2, 1) + level[:, None, None]
        return self.features.scale.restore(scaled + self.features.slack, self.features.measurement)
