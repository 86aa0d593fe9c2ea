"""Split-conformal 90% intervals, from the errors on validation rows."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from upriver.models.arrays import Indices
from upriver.models.data.windows import Windows
from upriver.models.nn.diffusion.network import DiffusionNetwork
from upriver.models.nn.diffusion.window_network import WindowNetwork
from upriver.training.core.conformal import covering
from upriver.training.core.fitting import batches, predict
from upriver.training.core.gaps import hide_some
from upriver.training.core.scaling import Units
from upriver.training.core.split import FEWEST_ROWS, Split
from upriver.training.diffusion.intervals.uncertainty import learn_difficulty

_HIDDEN_SHARE = 0.25
_LEAST_DISTANCE, _LEAST_SHARE_OF_MARGIN = 0.1, 0.25
_MOST_WINDOWS = 2_000
# Neither older steps nor a measurement are said to be worthless: a few rows cannot show that.
_LEAST_WIDENING = 0.05
_LEAST_COST = 0.02
_TINY = torch.finfo().tiny

_Hide = Callable[[Tensor], Tensor]


class _Run(NamedTuple):
    """Of running the network on some rows. Each is `[rows, nodes]` or `[rows, 1]`."""

    predicted: Tensor
    novelty: Tensor
    errors: Tensor
    truths: Tensor
    missing_shares: Tensor


def calibrate_margins(
    network: DiffusionNetwork, inputs: Tensor | Windows, answers: Tensor, split: Split
) -> None:
    """Set each node's margin. An echoed node is judged on its own reading, when that is hidden."""
    trial = partial(_trial, network, inputs, answers)
    rows = split.validation
    if isinstance(network, WindowNetwork):
        rows = rows[:: math.ceil(len(rows) / _MOST_WINDOWS)]
    run = _run(network, inputs, answers, rows, torch.clone)
    learn_difficulty(network.uncertainty, run.predicted, run.novelty, run.errors)
    del run
    if isinstance(network, WindowNetwork):
        _calibrate_windows(network, lambda hide: trial(rows, hide)[0])
    intact, intact_root = trial(rows, torch.clone)
    if not network.accepts_gaps:
        network.margin = intact.where(~network.echoed, 0)
        return
    sparse, sparse_root = trial(rows, partial(hide_some, share=_HIDDEN_SHARE))
    # A line through the two margins, against the root of the share of nodes missing.
    distance = (sparse_root - intact_root).clamp(min=_LEAST_DISTANCE)
    slope = ((sparse - intact) / distance).clamp(min=0)
    network.gap_margin = slope.where(~network.echoed, 0)
    # The line can fall too far, but no new row is easier than a training row with no gaps.
    whole = _without_gaps(network, inputs, split.train)[: len(rows)]
    least = _LEAST_SHARE_OF_MARGIN * intact
    if len(whole) >= FEWEST_ROWS:
        least = least.maximum(trial(whole, torch.clone)[0].minimum(intact))
    without_gaps = (intact - slope * intact_root).clamp(min=least)
    network.margin = without_gaps.where(~network.echoed, sparse)


def _calibrate_windows(network: WindowNetwork, margins: Callable[[_Hide], Tensor]) -> None:
    """Find what each measurement, and the older steps, are worth by hiding them."""
    predicted, length = ~network.echoed, network.length
    intact = margins(torch.clone)
    if (count := len(network.importance)) > 1:
        with_nothing = margins(partial(_shortened, 0)).clamp(min=_TINY)
        without = torch.stack([margins(partial(_without, index)) for index in range(count)])
        costs = ((without - intact) / with_nothing).clamp(_LEAST_COST / count, 1)
        costs = costs[:, predicted].mean(dim=1)
        network.importance = costs / costs.sum()
    # Only powers of two are tried. A length between two of them counts as the shorter.
    tried = [0, *(1 << power for power in range((length - 1).bit_length()))]
    widening = _LEAST_WIDENING * intact
    for kept, next_tried in reversed(list(zip(tried, [*tried[1:], length], strict=True))):
        widening = widening.maximum(margins(partial(_shortened, kept)) - intact)
        network.short_margins[kept:next_tried] = widening.where(predicted | (kept == 0), 0)


def _without(measurement: int, windows: Tensor) -> Tensor:
    return windows.index_fill(3, torch.tensor(measurement), torch.nan)


def _shortened(kept: int, windows: Tensor) -> Tensor:
    return windows.index_fill(1, torch.arange(windows.shape[1] - kept), torch.nan)


def _trial(
    network: DiffusionNetwork, inputs: Tensor | Windows, answers: Tensor, rows: Indices, hide: _Hide
) -> tuple[Tensor, Tensor]:
    """The margins that these rows need after `hide`, and the mean root of the share missing."""
    run = _run(network, inputs, answers, rows, hide)
    spreads = Units.per_node(run.truths).scale
    difficulty = network.uncertainty.difficulty(run.predicted, run.novelty)
    return _margins(run.errors / difficulty, spreads), run.missing_shares.sqrt().mean()


def _run(
    network: DiffusionNetwork, inputs: Tensor | Windows, answers: Tensor, rows: Indices, hide: _Hide
) -> _Run:
    pieces = []
    for batch in batches(len(rows), math.prod(inputs.shape[1:])):
        given = torch.as_tensor(inputs[rows[batch]])
        readings = hide(given)
        filled = predict(network.filler, readings)
        truths = network.snapshot(given).where(network.echoed, answers[rows[batch]])
        predicted = network.answer(filled, predict(network.body, filled))
        judged = ~network.echoed | network.snapshot(readings).isnan()
        errors = (predicted - truths).abs().where(judged, torch.nan)
        novelty = network.uncertainty.novelty(network.snapshot(filled))
        pieces.append((predicted, novelty, errors, truths, network.missing_share(readings)))
    return _Run(*map(torch.cat, zip(*pieces, strict=True)))


def _without_gaps(network: DiffusionNetwork, inputs: Tensor | Windows, rows: Indices) -> Indices:
    parts = batches(len(rows), math.prod(inputs.shape[1:]))
    shares = [network.missing_share(torch.as_tensor(inputs[rows[batch]])) for batch in parts]
    return rows[np.flatnonzero(torch.cat(shares).numpy(force=True) == 0)]


def _margins(errors: Tensor, spreads: Tensor) -> Tensor:
    """Each node's typical error, times the one multiple that covers 90% of all errors."""
    counts = errors.isfinite().sum(dim=0)
    # A node with few errors to go by leans on how large errors are at the other nodes.
    expected = spreads * (errors.nanmean(dim=0) / spreads).nanmedian().nan_to_num(1.0)
    typical = ((errors.nansum(dim=0) + expected) / (counts + 1)).clamp(min=_TINY)
    # Each error is set against the others, as a new one would be, or margins come out tight.
    others = ((typical * (counts + 1) - errors) / counts).clamp(min=_TINY)
    ratios = (errors / others).flatten()
    return typical * covering(ratios[ratios.isfinite()])
