"""`manifest.json`: what a bundle holds, and how well it did. See docs/bundle-format.md."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, computed_field, model_validator

from upriver.models.bundle.contracts import Task, check_contract
from upriver.models.bundle.forecasting import Forecasting
from upriver.models.data.members import Members
from upriver.models.data.ranges import Ranges
from upriver.models.data.readings import UNNAMED
from upriver.models.data.spreads import Process
from upriver.models.data.tensors import Signature, Size, snapshot_signature
from upriver.models.io.options import Period
from upriver.models.scores import Scores

FORMAT_VERSION = 2

Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]

REQUIRED_OUTPUTS: dict[Task, tuple[str, ...]] = {
    "diffusion": ("prediction", "lower", "upper"),
    "source": ("probabilities", "logits"),
    "forecast": ("forecast", "lower", "upper"),
}


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Architecture(_Record):
    """What rebuilds the network around `weights.safetensors`."""

    name: str
    settings: dict[str, JsonValue] = {}


class Trial(_Record):
    """One line of the leaderboard, from validation rows."""

    name: str
    loss: float
    score: float


class Example(_Record):
    """A question to try. Training stores none, as it would give away the user's readings."""

    question: str
    request: dict[str, JsonValue] = Field(description="A body for the task's route.")


class _Format1Tensors(_Record):
    """Format 1 only named its tensors. All its networks take snapshots."""

    nodes: tuple[str, ...] = Field(min_length=1)
    context: tuple[Literal["baseline", "alerted"], ...] = ()
    outputs: tuple[str, ...]


class Manifest(_Record):
    format_version: int = FORMAT_VERSION
    task: Task
    architecture: Architecture
    nodes: tuple[str, ...] = Field(min_length=1, description="In order along the axis `nodes`.")
    measurements: tuple[str, ...] = Field(
        (UNNAMED,), min_length=1, description="In order along the axis `measurements`."
    )
    measurement: str | None = Field(None, description="The one that is predicted.")
    step_seconds: float | None = Field(
        None, gt=0, description="The time between two steps, if the training rows had dates."
    )
    period: Period | None = Field(
        None, description="A long table's readings are averaged over each such period."
    )
    process: Process | None = Field(None, description="The spread that was simulated, if any.")
    forecast: Forecasting | None = None
    signature: Signature
    ranges: Ranges | None = Field(None, description="The training readings lay within these.")
    levels: tuple[float, ...] = Field(
        (), description="Subtracted from each series of `ranges` before the network sees it."
    )
    output_levels: tuple[float, ...] = Field((), description="Added to each node's prediction.")
    members: Members | None = Field(
        None, description="How the members of each merged cycle give its readings."
    )
    directed: bool = True
    targets: tuple[str, ...] = Field((), description="Predicted from the other nodes, if any.")
    ignored: tuple[str, ...] = Field(
        (), description="Nodes whose readings the network never uses, `targets` among them."
    )
    accepts_gaps: bool = Field(False, description="Whether NaN may stand for an unobserved node.")
    multiple_sources: bool = Field(
        False, description="Each node has its own probability, and they need not sum to 1."
    )
    set_threshold: float = Field(
        0.0, ge=0, le=1, description="Nodes at least this probable form the 90% set of sources."
    )
    weights_scaled: bool = Field(False, description="Edge weights were scaled for stability.")
    spans_rows: bool = Field(
        False, description="The rows were so few that the weights can give one away."
    )
    metrics: Scores | None = None
    leaderboard: tuple[Trial, ...] = ()
    example: Example | None = None
    seed: int = 0
    data_digest: Sha256 | None = None
    digests: dict[str, Sha256] = Field({}, description="SHA-256 of each other member.")

    @computed_field(description="The names of the inputs after the first.")  # type: ignore[prop-decorator]
    @property
    def context(self) -> tuple[str, ...]:
        return self.signature.input_names[1:]

    @computed_field(description="The names of the outputs.")  # type: ignore[prop-decorator]
    @property
    def outputs(self) -> tuple[str, ...]:
        return self.signature.output_names

    @computed_field(description="The time steps in one input. Null for a snapshot.")  # type: ignore[prop-decorator]
    @property
    def window(self) -> Size | None:
        return self.signature.readings.sizes.get("time")

    @computed_field(description="The steps in one forecast. 0 for other tasks.")  # type: ignore[prop-decorator]
    @property
    def horizon(self) -> int:
        return int(self.signature.outputs[0].sizes.get("steps", 0))

    @property
    def predicted_position(self) -> int:
        """Of `measurement` among `measurements`. A signal holds that one."""
        return 0 if self.measurement is None else self.measurements.index(self.measurement)

    @model_validator(mode="before")
    @classmethod
    def _declare_format_1(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and fields.get("format_version") == 1 and "outputs" in fields:
            named = _Format1Tensors.model_validate(fields)
            signature = snapshot_signature(len(named.nodes), named.context, named.outputs)
            return {**fields, "signature": signature}
        return fields

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        nodes = set(self.nodes)
        if len(nodes) != len(self.nodes):
            raise ValueError("node names are not distinct")
        if len(set(self.measurements)) != len(self.measurements):
            raise ValueError("measurement names are not distinct")
        if not set(self.targets) <= set(self.ignored) <= nodes:
            raise ValueError("`targets` must be among `ignored`, and `ignored` among `nodes`")
        if self.measurement not in (None, *self.measurements):
            raise ValueError("`measurement` must be among `measurements`")
        if self.window is not None and not self.accepts_gaps:
            raise ValueError("short windows are padded with gaps, so `accepts_gaps` must be true")
        check_contract(self.task, self.signature)
        self._check_sizes()
        if (self.task == "forecast") != (self.forecast is not None):
            raise ValueError("`forecast` is for forecast models, and they all need it")
        if self.forecast:
            self.forecast.check(self.signature, self.measurements, self.measurement)
        return self

    def _check_sizes(self) -> None:
        counts = {"nodes": len(self.nodes), "measurements": len(self.measurements), "value": 1}
        if "measurements" not in self.signature.readings.axes and counts["measurements"] > 1:
            raise ValueError("several `measurements` need an input with such an axis")
        series = counts["nodes"] * counts["measurements"]
        if not {len(self.levels), len(self.ranges.low) if self.ranges else 0} <= {0, series}:
            raise ValueError("`ranges` and `levels` need a value for each measurement of each node")
        if len(self.output_levels) not in (0, counts["nodes"]):
            raise ValueError("`output_levels` needs a value for each node")
        for spec in self.signature.tensors:
            for axis, size in spec.sizes.items():
                if size != counts.get(axis, size):
                    raise ValueError(f"`{spec.name}` has {size} {axis}, and not {counts[axis]}")
