"""What a trained network can give away of its training rows."""

from upriver.models.nn.diffusion.lag_regression import LagRegression
from upriver.models.nn.diffusion.network import DiffusionNetwork
from upriver.models.nn.diffusion.regression import Regression
from upriver.models.notices import NoticeLog

log = NoticeLog(__name__)


def spans_rows(network: DiffusionNetwork, rows: int) -> bool:
    """Whether a matrix over the nodes was fitted to so few rows that it can hold their span."""
    holds_span = any(
        isinstance(part, Regression | LagRegression) or part.settings.get("rank")
        for part in network.walk()
    )
    if not holds_span or rows > len(network.echoed):
        return False
    log.warning(
        "With only %d rows for %d nodes, the model's weights can give away a training row to "
        "someone who knows part of it. Share the bundle only with those who may see the rows.",
        rows,
        len(network.echoed),
    )
    return True
