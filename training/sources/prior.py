"""How likely each node is to be a source before any reading is seen."""

import math

import torch
from torch import Tensor

from upriver.training.problem import Rows


def log_prior(rows: Rows) -> Tensor:
    """The log of each node's share of the incidents, smoothed so that every node stays possible.

    The count added to every node is the one that best predicts each label from all the others.
    It is large where labels seldom repeat, and small where a few nodes cause everything.
    """
    counts = rows.targets.sum(dim=0)
    nodes, total, seen = len(counts), counts.sum(), counts[counts > 0].unsqueeze(1)
    added = torch.logspace(-math.log10(nodes), 2, 25)
    predicted = (seen * ((seen - 1 + added) / (total - 1 + nodes * added)).log()).sum(dim=0)
    smoothed = counts + added[predicted.argmax()]
    return (smoothed / smoothed.sum() * total / rows.targets.any(dim=1).sum()).log()
