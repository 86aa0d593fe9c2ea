"""The shapes of the answers, as OpenAPI shows them."""

from datetime import datetime
from typing import Annotated, Any, Self

from msgspec import Meta, Struct
from pydantic import computed_field

from upriver.app.api.wire.answers import AnswerSchema, FromModel, WithNotices
from upriver.app.registry.entities import AuditEntry, ListedModel, Version
from upriver.models.bundle.contracts import Task
from upriver.models.bundle.manifest import Manifest
from upriver.models.data.tensors import Size
from upriver.models.scores import Scores


class Edge(AnswerSchema):
    source: str
    target: str
    weight: float


class _Graph(FromModel):
    directed: bool
    nodes: list[str]
    edges: list[Edge]


class GraphPage(_Graph):
    edge_count: int
    next: int | None


class Neighbourhood(_Graph):
    levels: list[int] | None
    """Each node's distance from the roots, unless these nodes hold a cycle."""
    degrees: list[int]
    """Each node's neighbours in the whole graph."""
    coordinates: list[tuple[float, float]] | None
    """East and north, if all these nodes have them."""


class TableRow(WithNotices, FromModel):
    rows: int
    signal: dict[str, float]
    """The observed nodes."""
    window: dict[str, dict[str, list[float | None]]] = {}
    """For a model that takes one, the window that ends with this row."""
    other: dict[str, str]
    """The first few columns that are not nodes."""


class RecentRows(WithNotices, FromModel):
    """What a forecast starts from: the predicted measurement, up to the origin."""

    times: list[str | float]
    series: dict[str, list[float | None]]


class Triple(AnswerSchema):
    row: str
    column: str
    value: float


class ShiftOperator(FromModel):
    node: str
    triples: list[Triple]


class LayerAdjacency(AnswerSchema):
    layer: int
    adjacency: list[list[float]]
    groups: list[int] | None
    """The learned node that each input node feeds most. Bundles of format 1 do not say."""


class LearnedGraphs(FromModel):
    graphs: list[LayerAdjacency]


class StoredVersion(AnswerSchema):
    name: str
    version: int
    sha256: str


class AliasTarget(Struct, forbid_unknown_fields=True):
    version: Annotated[int, Meta(ge=1)]
    force: Annotated[bool, Meta(description="Move it even to a version of another task.")] = False


class MovedAlias(AnswerSchema):
    name: str
    alias: str
    version: int


class VersionLine(AnswerSchema):
    version: int
    sha256: str
    size: int
    created_at: datetime
    task: Task
    architecture: str
    nodes: int
    window: Size | None = None
    scores: Scores | None

    @classmethod
    def of(cls, version: Version) -> Self:
        return cls(**vars(version), **vars(version.summary), version=version.number)


class ModelLine(AnswerSchema):
    name: str
    latest: VersionLine
    live: VersionLine | None = None
    """The version that the bare name means, if it has one."""
    aliases: dict[str, int]

    @classmethod
    def of(cls, model: ListedModel) -> Self:
        latest, live = VersionLine.of(model.latest), model.live and VersionLine.of(model.live)
        return cls(name=model.name, latest=latest, live=live, aliases=model.aliases)


class ModelPage(AnswerSchema):
    models: list[ModelLine]
    next: str | None


class ModelVersions(AnswerSchema):
    name: str
    versions: list[VersionLine]
    aliases: dict[str, int]


class ModelDetails(Manifest, StoredVersion):
    versions: list[VersionLine]
    aliases: dict[str, int]

    @computed_field(description="What `metrics` show, in plain words.")  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> str | None:
        return self.metrics.verdict() if self.metrics else None

    @computed_field(description="Reasons not to rely on the model.")  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        return self.metrics.warnings() if self.metrics else []


class AuditPage(AnswerSchema):
    entries: list[AuditEntry]
    next: int | None


class ServerMetadata(AnswerSchema):
    name: str
    version: str
    extensions: list[str]


class ModelMetadata(AnswerSchema):
    name: str
    versions: list[str]
    platform: str
    inputs: list[dict[str, Any]]
    outputs: list[dict[str, Any]]
    parameters: dict[str, str]
    """The `runtime` and the `device` that run it."""


class ModelReadiness(AnswerSchema):
    name: str
    ready: bool


class OutputTensor(AnswerSchema):
    name: str
    datatype: str
    shape: list[int]
    data: list[float] | list[bool] = []
    parameters: dict[str, int] = {}


class InferenceAnswer(AnswerSchema):
    model_name: str
    model_version: str
    id: str = ""
    outputs: list[OutputTensor]
    parameters: dict[str, str] = {}
    """`notices`, one on each line, if there are any."""
