"""From the raw readings of a spread to the chance that each node is a source."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from upriver.models.nn.part import Part
from upriver.models.nn.sources.network import SourceScorer
from upriver.models.nn.sources.simulated.encoder import HeatEncoder
from upriver.models.nn.sources.simulated.ranker import split_outputs

_LEAST_PROBABILITY = 1e-30
_LEAST_DOUBT = 1e-4
_CLEAR_NATS = 12.0


class SimulatedScorer(SourceScorer):
    """Each node's logit, given that there is a spread, from a `SpreadRanker`'s outputs."""

    kind = "simulated-scorer"
    rules_out = True

    def __init__(self, encoder: Part, evidence: Part, ranker: Part) -> None:
        super().__init__(encoder, evidence, ranker)

    def ignored_nodes(self) -> Tensor:
        return self.parts[0].get_buffer("ignored")

    def forward(self, signal: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        encoder, evidence, ranker = self.parts
        encoded = encoder(signal)
        one, several, kinds = split_outputs(ranker(evidence(encoded)))
        alone = kinds[:, 1:2] - kinds[:, 2:]
        # ONNX Runtime's sigmoid has no digits left in its tail, and its softplus has.
        log_alone, log_joint = -softplus(-alone), -softplus(alone)
        chances = log_alone.exp() * one.softmax(dim=1) + (log_joint - softplus(-several)).exp()
        # A row in which nothing stands out is no spread, whatever a short training made of it.
        is_empty = encoded.amax(dim=1, keepdim=True) <= 0
        chances = torch.where(is_empty, 1 / chances.shape[1], chances)
        logits = chances.clamp(min=_LEAST_PROBABILITY).log() - (1 + _LEAST_DOUBT - chances).log()
        log_odds = kinds[:, 1:2] - log_alone - kinds[:, :1]
        if isinstance(encoder, HeatEncoder):
            is_clear = encoder.is_free_of_noise(signal, encoded) & ~is_empty
            log_odds = torch.where(is_clear, log_odds.clamp(min=_CLEAR_NATS), log_odds)
        return logits, log_odds, is_empty
