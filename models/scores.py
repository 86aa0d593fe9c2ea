"""A model's score beside its baselines', and what can be concluded from them."""

import math
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Metric = Literal["rmse", "nmse", "relative error", "accuracy", "mean average precision"]

COVERAGE = 0.9
"""The share of true values that an interval, or a set of sources, aims to hold."""

_SHARES = ("accuracy", "mean average precision")
_MEANINGS = {
    "rmse": "the root mean square error, in the readings' own units",
    "nmse": "a row's squared error over its squared size, averaged over the rows",
    "relative error": "the mean absolute error over that of persistence, so 1 is no skill",
    "accuracy": "the share of incidents whose first choice is a true source",
    "mean average precision": "1 when the true sources are ranked above all other nodes",
}
# These baselines use no reading, so a model that is level with one has learned nothing.
_UNINFORMED = ("mean", "majority class")
_FEWEST_ROWS = 10
_NEGLIGIBLE_SHARE = 0.02
_COVERAGE_SLACK = 0.03


class Scores(BaseModel):
    """A score on held-out rows, beside those of simple baselines on the same rows."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    metric: Metric
    model: float
    baselines: dict[str, float] = {}
    rows: int
    simulated: bool = Field(False, description="The rows are simulated, and not observed.")
    chance: dict[str, float] = Field(
        {}, description="For each baseline, the difference in score that chance could explain."
    )
    coverage: float | None = Field(
        None, description="The share of true values that the 90% intervals or sets held."
    )
    nmse: float | None = Field(None, description="Of a diffusion model, as the posters score it.")

    @property
    def lower_is_better(self) -> bool:
        return self.metric not in _SHARES

    @property
    def meaning(self) -> str:
        return _MEANINGS[self.metric]

    @property
    def case(self) -> str:
        """What `rows` counts."""
        return "row" if self.lower_is_better else "incident"

    def beaten_by(self) -> list[str]:
        """The baselines that are better by more than chance explains."""
        return [name for name in self.baselines if self._lead(name) < -self._tie(name)]

    def beats(self) -> list[str]:
        return [name for name in self.baselines if self._lead(name) > self._tie(name)]

    def warnings(self) -> list[str]:
        """Reasons not to rely on the model, each a sentence."""
        these = f"{self.case}s"
        if self.rows < _FEWEST_ROWS:
            rows = f"1 {self.case} is" if self.rows == 1 else f"{self.rows} {these} are"
            return [f"{rows} too few to tell whether this model is any good."]
        found = []
        if winners := self.beaten_by():
            found.append(
                f"This model loses to a simple baseline on these {these}: {_and(winners)}."
            )
        for name in self._level_with():
            if name in _UNINFORMED:
                found.append(
                    f"These {these} do not show that this model is better than the {name}."
                )
        if self.coverage is not None and self.coverage < self._least_coverage():
            held = "intervals" if self.lower_is_better else "sets"
            found.append(
                f"Its {COVERAGE:.0%} {held} held only {self.coverage:.0%} of the true values, "
                "so they claim too much."
            )
        return found

    def verdict(self) -> str:
        """What these rows show, in plain words.

        >>> Scores(metric="rmse", model=1.01, baselines={"mean": 3, "ridge": 1}, rows=50).verdict()
        'This model beats mean, and is level with ridge.'
        """
        if warnings := self.warnings():
            return " ".join(warnings)
        groups = {"beats": self.beats(), "is level with": self._level_with()}
        claims = [f"{verb} {_and(names)}" for verb, names in groups.items() if names]
        if not claims:
            return "These scores give no cause for a warning, but have no baseline to compare with."
        return f"This model {', and '.join(claims)}."

    def _lead(self, name: str) -> float:
        lead = self.model - self.baselines[name]
        return -lead if self.lower_is_better else lead

    def _tie(self, name: str) -> float:
        chance = self.chance.get(name, 0.0)
        if name not in self.chance and not self.lower_is_better:
            share = min(max((self.model + self.baselines[name]) / 2, 0), 1)
            chance = 2 * _standard_error(share, self.rows)
        return max(chance, _NEGLIGIBLE_SHARE * abs(self.baselines[name]))

    def _level_with(self) -> list[str]:
        return [name for name in self.baselines if abs(self._lead(name)) <= self._tie(name)]

    def _least_coverage(self) -> float:
        return COVERAGE - _COVERAGE_SLACK - 2 * _standard_error(COVERAGE, self.rows)


def _standard_error(share: float, rows: int) -> float:
    return math.sqrt(share * (1 - share) / max(rows, 1))


def _and(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
