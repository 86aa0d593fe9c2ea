"""How far an interval widens with the size of a prediction, and for unusual inputs."""

from collections.abc import Sequence

import torch
from torch import Tensor

from upriver.models.nn.part import Part
from upriver.models.nn.transforms.gap_filler import GapFiller

# Its square must fit in float32.
_LARGEST_DEVIATION = 1e9
_LEAST_NOVELTY = 0.3


class Uncertainty(Part):
    """Half an interval's width is `margin · difficulty + spread · out_of_range`.

    Args:
        gaussian: of the newest readings of the predicted measurement or, if `logarithmic`, of
            `asinh(x / knee)`. At rank 0 it is not used.
        series: the shape of one time step of the inputs.
    """

    kind = "uncertainty"
    logarithmic: Tensor
    knee: Tensor
    mean_size: Tensor
    least_level: Tensor
    level_power: Tensor
    peak_power: Tensor
    median_novelty: Tensor
    novelty_power: Tensor
    spread: Tensor
    middle: Tensor
    reach: Tensor

    def __init__(self, gaussian: GapFiller, *, series: Sequence[int]) -> None:
        super().__init__(gaussian, series=list(series))
        self.register_buffer("logarithmic", torch.tensor(False))
        self.register_buffer("knee", torch.ones(series[0]))
        self.register_buffer("mean_size", torch.ones(series[0]))
        self.register_buffer("least_level", torch.ones(()))
        self.register_buffer("level_power", torch.zeros(()))
        self.register_buffer("peak_power", torch.zeros(()))
        self.register_buffer("median_novelty", torch.ones(()))
        self.register_buffer("novelty_power", torch.zeros(()))
        self.register_buffer("spread", torch.zeros(series[0]))
        self.register_buffer("middle", torch.zeros(*series))
        self.register_buffer("reach", torch.ones(*series))

    def forward(self, margin: Tensor, prediction: Tensor, newest: Tensor, inputs: Tensor) -> Tensor:
        difficulty = self.difficulty(prediction, self.novelty(newest))
        return margin * difficulty + self.spread * self.out_of_range(inputs)

    def difficulty(self, prediction: Tensor, novelty: Tensor) -> Tensor:
        """It grows with the level, faster above its mean, and with the inputs' novelty."""
        sizes = self.sizes(prediction)
        level = (sizes + self.least_level) ** self.level_power
        peak = sizes.clamp(min=1.0) ** self.peak_power
        return level * peak * (novelty / self.median_novelty + _LEAST_NOVELTY) ** self.novelty_power

    def sizes(self, prediction: Tensor) -> Tensor:
        return prediction.abs() / self.mean_size

    def novelty(self, newest: Tensor) -> Tensor:
        """`[batch, 1]`: in proportion to the squared Mahalanobis distance of the readings."""
        gaussian = self.parts[0]
        assert isinstance(gaussian, GapFiller)
        if not len(gaussian.trust):
            return torch.ones_like(newest[:, :1])
        values = torch.where(self.logarithmic, (newest / self.knee).asinh(), newest)
        standard = torch.where(gaussian.ignored, 0.0, (values - gaussian.centre) / gaussian.scale)
        standard = standard.clamp(-_LARGEST_DEVIATION, _LARGEST_DEVIATION)
        expected = standard @ gaussian.directions @ (gaussian.directions * gaussian.trust).T
        return (standard * (standard - expected)).sum(dim=1, keepdim=True).abs()

    def out_of_range(self, inputs: Tensor) -> Tensor:
        """`[batch, 1]`: 0 while every input is within `reach` of its `middle`."""
        excess = ((inputs - self.middle).abs() / self.reach - 1).clamp(0.0, _LARGEST_DEVIATION)
        return excess.square().flatten(1).mean(dim=1, keepdim=True).sqrt()
