"""The usual ways of finding the source from normal history, which a model has to beat."""

import torch
from torch import Tensor

from upriver.models.nn.sources.history.profile import Profile
from upriver.training.core.fitting import rows_at_once


def baseline_rankings(profile: Profile, window: Tensor) -> dict[str, Tensor]:
    """By the strangest mean of any of a node's series. One with no reading or history is last."""
    z_scores = profile(window.nanmean(dim=1))
    batches = (z_scores - profile.on_parents.mean).split(rows_at_once(z_scores))
    residuals = torch.cat([profile.on_parents.residual(batch) for batch in batches])
    measures = {"z-score": z_scores, "regression residual": residuals}
    return {name: values.abs().nan_to_num(-1.0).amax(dim=2) for name, values in measures.items()}
