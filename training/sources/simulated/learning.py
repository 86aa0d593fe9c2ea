"""Fitting a `SpreadRanker` to the evidence on a sample of each spread's nodes.

The evidence is computed once, and most nodes are plainly no source. So a row keeps a few nodes,
drawn by the estimators' support, and a pass over the rows costs the same on any graph.
"""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from upriver.models.nn.sources.simulated.evidence import SUMMARIES, SUPPORT_POWER
from upriver.models.nn.sources.simulated.ranker import SpreadRanker, split_outputs
from upriver.training.core.calibration import Calibration
from upriver.training.core.fitting import AdamSettings, fit
from upriver.training.core.objective import Objective, OneSource, SeveralSources
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows
from upriver.training.core.selection import Fit

_SAMPLED_NODES = 32
_SMALLEST_BATCH, _LARGEST_BATCH, _BATCHES = 32, 128, 128
_RATE = 5e-3
_EPOCHS = 10
# Far more than is usual: each row has one noisy label, and is seen several times.
_WEIGHT_DECAY = 3e-3
_WHITENING_ROWS = 2_000
_FEWEST_CALIBRATION_ROWS = 200


def sampled_rows(evidence: Tensor, sources: Tensor) -> Rows:
    """Priority sampling (Duffield and others, 2007). A node's weight is one over its chance.

    A lone source is always kept, with the weight that it would have had if drawn. As in a sampled
    softmax, the loss then has the same minimum as it has on all nodes.
    """
    summaries, features = evidence[:, :SUMMARIES], evidence[:, SUMMARIES:]
    if sources.shape[1] <= _SAMPLED_NODES:
        return Rows(evidence.half(), sources.float(), torch.ones(sources.shape))
    counts, support = sources.sum(dim=1, keepdim=True), features[:, :, 0] ** SUPPORT_POWER
    # Several sources get half of the draws.
    shares = support / support.sum(dim=1, keepdim=True) + sources * (counts > 1) / counts.clamp(1)
    priorities = shares / (1 - torch.rand(shares.shape))
    priorities[sources & (counts == 1)] = torch.inf
    highest, nodes = priorities.topk(_SAMPLED_NODES + 1, dim=1)
    threshold, kept = highest[:, -1:], (torch.arange(len(nodes)).unsqueeze(1), nodes[:, :-1])
    inputs = torch.cat([summaries, features[kept]], dim=1).half()
    return Rows(inputs, sources[kept].float(), (threshold / shares[kept]).clamp(min=1))


class SpreadObjective(Objective):
    """Cross-entropy of the kind of reading, and of its sources given that kind."""

    metric = "accuracy"

    def loss(self, outputs: Tensor, rows: Rows) -> Tensor:
        one, several, kinds = split_outputs(outputs)
        counts = rows.targets.sum(dim=1)
        alone = -(rows.targets * (one + rows.weights.log()).log_softmax(dim=1)).sum(dim=1)
        each = binary_cross_entropy_with_logits(
            several, rows.targets, rows.weights, reduction="none"
        ).sum(dim=1)
        # A row counts about the same, however many sources it has.
        each = each / (rows.weights * rows.targets).sum(dim=1).clamp(min=1)
        sources = alone * (counts == 1) + each * (counts > 1)
        return sources.mean() + cross_entropy(kinds, counts.clamp(max=2).long())

    def score(self, outputs: Tensor, rows: Rows) -> float:
        return OneSource().score(split_outputs(outputs)[0], rows)


class SimulatedSources(SeveralSources):
    """The ranker learned by likelihood from such cases, so a few more would only add noise."""

    def temperature(self, scores: Tensor, sources: Tensor) -> Calibration:
        enough = len(scores) >= _FEWEST_CALIBRATION_ROWS
        return super().temperature(scores, sources) if enough else Calibration()


def fit_ranker(problem: Problem) -> Fit:
    options, inputs = problem.options, problem.train.inputs
    ranker = SpreadRanker(
        problem.structure, features=inputs.shape[2], width=2 * options.width, layers=options.layers
    )
    ranker.adapt_to(inputs[:: max(1, len(inputs) // _WHITENING_ROWS)])
    batch = max(_SMALLEST_BATCH, min(len(inputs) // _BATCHES, _LARGEST_BATCH))
    settings = AdamSettings(_RATE, _EPOCHS, batch, weight_decay=_WEIGHT_DECAY)
    return Fit(fit(ranker, problem, settings))
