"""The whole network that answers "where will it spread?"."""

import torch
from torch import Tensor

from upriver.models.bundle.manifest import REQUIRED_OUTPUTS
from upriver.models.nn.diffusion.uncertainty import Uncertainty
from upriver.models.nn.network import Network
from upriver.models.nn.part import Part
from upriver.models.nn.transforms.gap_filler import GapFiller
from upriver.models.nn.transforms.window_filler import WindowFiller


class DiffusionNetwork(Network):
    """Predicts the nodes that are not `echoed`, with a 90% interval, and never below `floor`.

    The margin grows from `margin` by `gap_margin` times the root of the share of nodes missing.
    `Uncertainty` then suits it to the row.
    """

    kind = "diffusion"
    outputs = REQUIRED_OUTPUTS["diffusion"]
    used: Tensor
    echoed: Tensor
    floor: Tensor
    margin: Tensor
    gap_margin: Tensor

    def __init__(
        self, filler: GapFiller | WindowFiller, body: Part, uncertainty: Uncertainty
    ) -> None:
        super().__init__(filler, body, uncertainty)
        self.accepts_gaps = filler.accepts_gaps
        self.register_buffer("used", ~filler.ignored)
        nodes = len(filler.ignored)
        self.register_buffer("echoed", torch.zeros(nodes, dtype=torch.bool))
        self.register_buffer("floor", torch.full((nodes,), torch.finfo().min))
        self.register_buffer("margin", torch.zeros(nodes))
        self.register_buffer("gap_margin", torch.zeros(nodes))

    def forward(self, readings: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        filled = self.filler(readings)
        prediction = self.answer(filled, self.body(filled))
        margin = self.margin + self.widening(readings) if self.accepts_gaps else self.margin
        margin = self.uncertainty(margin, prediction, self.snapshot(filled), filled)
        given = self.echoed & ~self.snapshot(readings).isnan()
        lower = torch.where(given, prediction, (prediction - margin).maximum(self.floor))
        return prediction, lower, torch.where(given, prediction, prediction + margin)

    @property
    def filler(self) -> Part:
        return self.members()[0]

    @property
    def body(self) -> Part:
        return self.members()[1]

    def replace_body(self, body: Part) -> None:
        self.parts[1] = body

    @property
    def uncertainty(self) -> Uncertainty:
        part = self.parts[2]
        assert isinstance(part, Uncertainty)
        return part

    def answer(self, filled: Tensor, from_body: Tensor) -> Tensor:
        return torch.where(self.echoed, self.snapshot(filled), from_body.maximum(self.floor))

    def snapshot(self, readings: Tensor) -> Tensor:
        """The `[batch, nodes]` that echoed nodes answer with."""
        return readings

    def widening(self, readings: Tensor) -> Tensor:
        return self.gap_margin * self.missing_share(readings).sqrt()

    def missing_share(self, readings: Tensor) -> Tensor:
        return (readings.isnan() & self.used).float().mean(dim=1, keepdim=True)
