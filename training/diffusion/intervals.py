"""Split-conformal 90% intervals, from the errors on validation rows."""

import torch
from torch import Tensor

from upriver.models.nn.network import DiffusionNetwork
from upriver.training.conformal import covering
from upriver.training.fitting import predict
from upriver.training.gaps import hide_some
from upriver.training.scaling import Units

_HIDDEN_SHARE = 0.25


def calibrate_margins(network: DiffusionNetwork, inputs: Tensor, answers: Tensor) -> None:
    """Set each node's margin. An echoed node is judged on its own reading, when that is hidden."""
    filler, body = network.parts
    truth = inputs.where(network.echoed, answers)

    def errors(readings: Tensor) -> Tensor:
        filled = predict(filler, readings)
        sizes = (filled.where(network.echoed, predict(body, filled)) - truth).abs()
        return sizes.where(~network.echoed | readings.isnan(), torch.nan)

    usual = _margins(errors(inputs), Units.per_node(truth).scale)
    if not network.accepts_gaps:
        network.margin = usual.where(~network.echoed, 0)
        return
    thinned = hide_some(inputs, _HIDDEN_SHARE)
    sparse = _margins(errors(thinned), Units.per_node(truth).scale)
    # A line through the two margins, against the root of the share of nodes missing.
    low, high = (network.missing_share(rows).sqrt().mean() for rows in (inputs, thinned))
    slope = ((sparse - usual) / (high - low).clamp(min=0.1)).clamp(min=0)
    network.gap_margin = slope.where(~network.echoed, 0)
    network.margin = (usual - slope * low).clamp(min=usual / 4).where(~network.echoed, sparse)


def _margins(errors: Tensor, spreads: Tensor) -> Tensor:
    """Each node's typical error, times the one multiple that covers 90% of all errors."""
    counts = errors.isfinite().sum(dim=0)
    # A node with few errors to go by leans on how large errors are at the other nodes.
    expected = spreads * (errors.nanmean(dim=0) / spreads).nanmedian().nan_to_num(1.0)
    typical = ((errors.nansum(dim=0) + expected) / (counts + 1)).clamp(min=1e-30)
    # Each error is set against the others, as a new one would be, or margins come out tight.
    others = ((typical * (counts + 1) - errors) / counts).clamp(min=1e-30)
    ratios = (errors / others).flatten()
    return typical * covering(ratios[ratios.isfinite()])
