"""The network that finds sources by comparing a reading with normal history."""

import torch
from torch import Tensor

from upriver.models.bundle.manifest import REQUIRED_OUTPUTS
from upriver.models.nn.affine import Affine
from upriver.models.nn.clues import clue_count, clues
from upriver.models.nn.network import Network
from upriver.models.nn.node_scorer import NodeScorer
from upriver.models.nn.part import Part
from upriver.models.nn.profile import Profile
from upriver.models.nn.structure import Structure


class Detective(Part):
    """Maps clues to `[batch, nodes + 1]`: each node's logit, then that of any incident."""

    kind = "detective"

    def __init__(self, structure: Structure, *, width: int, layers: int) -> None:
        super().__init__(width=width, layers=layers)
        self.scorer = NodeScorer(structure, clue_count(structure), width, layers, outputs=2)

    def forward(self, features: Tensor) -> Tensor:
        blame, alarm = self.scorer(features.transpose(0, 1)).transpose(0, 1).unbind(dim=2)
        # A sum over the nodes would drown one alarm in a large graph.
        return torch.cat([blame, alarm.amax(dim=1, keepdim=True)], dim=1)


class IncidentNetwork(Network):
    """Gives each node's probability of being a source if there is an incident, and that of one.

    Args:
        multiple: several nodes may be sources at once, so each has a probability of its own.
    """

    kind = "incident"
    context = ("baseline", "alerted")
    outputs = (*REQUIRED_OUTPUTS["source"], "unusual")
    ignored: Tensor
    odds: Tensor
    """The factor and offset that calibrate the logit of any incident."""

    def __init__(
        self, profile: Profile, detective: Detective, temperature: Affine, *, multiple: bool
    ) -> None:
        super().__init__(profile, detective, temperature, multiple=multiple)
        self.multiple = multiple
        self.register_buffer("ignored", torch.zeros_like(profile.centre, dtype=torch.bool))
        self.register_buffer("odds", torch.tensor([1.0, 0.0]))

    def forward(self, signal: Tensor, baseline: Tensor, alerted: Tensor) -> tuple[Tensor, ...]:
        profile, detective, temperature = self.parts
        assert isinstance(profile, Profile)
        assert isinstance(detective, Detective)
        signal, baseline = (torch.where(self.ignored, torch.nan, x) for x in (signal, baseline))
        verdict = detective(clues(profile, detective.scorer.relatives, signal, baseline, alerted))
        logits = temperature(verdict[:, :-1])
        unusual = (verdict[:, -1:] * self.odds[0] + self.odds[1]).sigmoid()
        return self.probabilities(logits), logits, unusual

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.sigmoid() if self.multiple else logits.softmax(dim=1)
