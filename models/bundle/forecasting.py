"""What a manifest says of a forecast model."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from upriver.models.data.tensors import Signature
from upriver.models.data.timeline import DAY, WEEK, YEAR, Timeline

_CALENDAR = {"a day": DAY, "a week": WEEK, "a year": YEAR}


class GraphGain(BaseModel):
    """The share of the held-out error that the graph took off. 0 where chance could explain it."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    first_step: float
    all_steps: float


class Forecasting(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    timeline: Timeline
    last_clock: float = Field(0.0, description="The `timeline`'s clock at the last training row.")
    drivers: tuple[str, ...] = Field((), description="Measurements that may be known ahead.")
    shared_drivers: tuple[str, ...] = Field(
        (), description="Those of the `drivers` that have one value for all nodes."
    )
    scale: Literal["linear", "logarithmic"] = "linear"
    seasons: tuple[float, ...] = Field((), description="Their periods, in steps.")
    weekends_apart: bool = Field(False, description="Weekends have a daily profile of their own.")
    routing_lags: int = Field(0, description="The steps of upstream readings that are routed.")
    blend: dict[str, float] = Field({}, description="Each candidate's mean share of a step.")
    mean_changes: tuple[float, ...] = Field(
        (), description="Each node's, in one step: the unit of its errors. 0 if it never moved."
    )
    by_step: dict[str, tuple[float, ...]] = Field(
        {}, description="The held-out relative error at each step, of `model` and each baseline."
    )
    graph_gain: GraphGain | None = None

    def choices(self, window: object) -> str:
        """What training chose, in words."""
        seasons = "no seasons"
        if self.seasons:
            seasons = f"seasons of {' and '.join(map(self._in_words, self.seasons))}"
            if self.weekends_apart:
                seasons += ", with weekends apart"
        sentences = [f"Chose a window of {window} steps, a {self.scale} scale, and {seasons}."]
        shares = ", ".join(f"{name} {share:.0%}" for name, share in self.blend.items())
        sentences.append(f"The forecast is: {shares}.")
        if self.drivers:
            sentences.append(f"The scores take the coming {', '.join(self.drivers)} as known.")
        return " ".join(sentences)

    def _in_words(self, period: float) -> str:
        spans = _CALENDAR if self.timeline.kind == "dates" else {}
        names = [name for name, span in spans.items() if self.timeline.steps_in(span) == period]
        return f"{period:.5g} steps" + (f" ({names[0]})" if names else "")

    def what_the_graph_added(self) -> str:
        if (gain := self.graph_gain) is None:
            return "What the graph added was not measured, as no model was trained without it."
        if not (gain.first_step or gain.all_steps):
            return "What the graph added: nothing that these rows can tell from chance."
        first, overall = (
            f"{share:.1%} less error" if share else "no clear gain"
            for share in (gain.first_step, gain.all_steps)
        )
        sentence = f"What the graph added: {first} at step 1, and {overall} over all steps."
        if lags := self.routing_lags:
            sentence += f" Changes are routed along its edges, over up to {lags} steps."
        return sentence

    def check(
        self, signature: Signature, measurements: tuple[str, ...], measurement: str | None
    ) -> None:
        """Raise `ValueError` unless this agrees with the rest of the manifest."""
        if len({spec.sizes["steps"] for spec in signature.tensors if "steps" in spec.axes}) > 1:
            raise ValueError("all tensors must have the same number of steps")
        if measurement is None or not set(self.drivers) <= set(measurements) - {measurement}:
            raise ValueError("a forecast needs a `measurement`, and `drivers` among the others")
        last = measurements[len(measurements) - len(self.shared_drivers) :]
        if last != self.shared_drivers or not set(last) <= set(self.drivers):
            raise ValueError("`shared_drivers` must be `drivers`, and the last of `measurements`")
        if bool(self.drivers) != ("coming" in signature.input_names):
            raise ValueError("`drivers` and the input `coming` go together")
        if len(self.mean_changes) != signature.readings.sizes["nodes"]:
            raise ValueError("`mean_changes` needs a value for each node")
