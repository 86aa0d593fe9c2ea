"""Building and fitting the AA-GCN that the training options ask for, on any graph.

Compression loses what happens at single nodes. Where the answer needs that, uncompressed filters
with shared weights run beside the compressed path, and the two add up.
"""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from upriver.models.nn.aagcn import PUBLISHED_PENALTIES, Aagcn
from upriver.models.nn.gcn import Gcn
from upriver.models.nn.part import Chain, Part, Sum
from upriver.training.core.fitting import AdamSettings, fit, rows_at_once
from upriver.training.core.problem import Problem

log = logging.getLogger(__name__)

# A learned graph is dense, so its nodes are limited. So are the weights of an encoder.
_MOST_KEPT = 256
_ENCODER_WEIGHTS = 1 << 17
_PUBLISHED_NODES = 100
_BYPASS_SHARE, _BYPASS_RATE = 0.6, 1e-2
_LARGEST_BATCH, _FEWEST_BATCHES = 64, 24


def new_aagcn(
    problem: Problem, shifts: Sequence[str], penalty_factor: float = 1.0, inputs: int = 1
) -> Aagcn:
    """It starts from an answer of zero. `penalty_factor` multiplies the published penalties."""
    options, nodes = problem.options, len(problem.structure)
    asked = max(2, round(options.compression * nodes))
    kept = min(asked, _MOST_KEPT)
    regions = min(kept, math.ceil(kept * nodes / _ENCODER_WEIGHTS))
    kept_in_region = kept // regions
    if asked > _MOST_KEPT:
        limit = regions * kept_in_region
        log.info("AA-GCN keeps %d nodes, its limit, in place of %s.", limit, f"{asked:,}")
    penalties = {name: penalty_factor * weight for name, weight in PUBLISHED_PENALTIES.items()}
    penalties["reconstruction"] *= _PUBLISHED_NODES / nodes  # it is a sum over the nodes
    network = Aagcn(
        problem.structure,
        kept=[kept_in_region] * options.layers,
        inputs=inputs,
        regions=regions,
        width=options.width,
        shifts=shifts,
        head=[] if regions == 1 else [max(4, kept_in_region)],
        leak=0.1,
        penalties=penalties,
    )
    torch.nn.init.zeros_(network.head[-1].get_parameter("weight"))
    return network


def aagcn_settings(problem: Problem) -> AdamSettings:
    batch = min(
        _LARGEST_BATCH,
        2 * rows_at_once(problem.train.inputs),
        len(problem.train) // _FEWEST_BATCHES,
    )
    return AdamSettings(rate=3e-3, epochs=60, batch=max(1, batch), weight_decay=0, patience=20)


def fit_with_bypass(
    compressed: Aagcn,
    shifts: Sequence[str],
    last: Part,
    problem: Problem,
    around: Callable[[Part], Part] = lambda part: part,
) -> Part:
    """Fit `last(bypass + compressed)` inside whatever `around` adds, the bypass alone at first.

    The compressed path has weights for each node, and would memorise a few rows before the shared
    filters had learned the rule. Joining later, it stays only as far as validation bears it out.
    """
    options, settings = problem.options, aagcn_settings(problem)
    features = [compressed.settings["inputs"], *[options.width] * (options.layers - 1), 1]
    bypass = Gcn(problem.structure, features=features, shifts=shifts)
    torch.nn.init.zeros_(bypass.layers[-1].coefficients)
    alone = around(Chain(bypass, last))
    fit(alone, _share_of(problem, _BYPASS_SHARE), replace(settings, rate=_BYPASS_RATE))
    whole = around(Chain(Sum(bypass, compressed), last))
    return fit(whole, _share_of(problem, 1 - _BYPASS_SHARE), settings)


def _share_of(problem: Problem, share: float) -> Problem:
    epochs = problem.options.epochs and max(1, round(share * problem.options.epochs))
    options = replace(problem.options, epochs=epochs)
    return replace(problem, options=options, seconds=share * problem.seconds)
