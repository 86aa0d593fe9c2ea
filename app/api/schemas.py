"""The shapes of the answers, as OpenAPI shows them."""

from datetime import datetime
from typing import Annotated, Any, Self

from msgspec import Meta, Struct
from pydantic import BaseModel, ConfigDict

from upriver.app.registry.entities import AuditEntry, Version
from upriver.models.bundle.manifest import Manifest, Scores, Task

Signal = list[float] | dict[str, float]


class _Answer(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, defer_build=True)


class _FromModel(_Answer):
    model: str
    version: int


class DiffusionAnswer(_FromModel):
    signal: Signal = []
    signals: list[Signal] = []
    """In place of `signal`, for a batch. `lower` and `upper` are then lists too."""
    lower: Signal | list[Signal] = []
    upper: Signal | list[Signal] = []


class RankedSource(_Answer):
    node: str
    probability: float


class SourceAnswer(_FromModel):
    """For a batch, each field but `model` and `version` is a list, with one entry per signal."""

    sources: list[RankedSource] | list[list[RankedSource]]
    unusual: bool | list[bool] = []
    """Whether the reading holds an incident at all, from models that can tell."""
    source_set: list[str] | list[list[str]] = []
    causes: dict[str, float] | list[dict[str, float]] = []
    paths: dict[str, list[str]] | list[dict[str, list[str]]] = []


class Edge(_Answer):
    source: str
    target: str
    weight: float


class _Graph(_FromModel):
    directed: bool
    nodes: list[str]
    edges: list[Edge]


class GraphPage(_Graph):
    edge_count: int
    next: int | None


class Neighbourhood(_Graph):
    levels: list[int] | None
    """Each node's distance from the roots, unless these nodes hold a cycle."""


class Readings(_FromModel):
    rows: int
    signal: dict[str, float]
    """The observed nodes."""
    other: dict[str, str]
    """The first few columns that are not nodes."""


class Triple(_Answer):
    row: str
    column: str
    value: float


class ShiftOperator(_FromModel):
    node: str
    triples: list[Triple]


class LearnedGraph(_Answer):
    layer: int
    adjacency: list[list[float]]


class LearnedGraphs(_FromModel):
    graphs: list[LearnedGraph]


class StoredVersion(_Answer):
    name: str
    version: int
    sha256: str


class AliasTarget(Struct, forbid_unknown_fields=True):
    version: Annotated[int, Meta(ge=1)]


class MovedAlias(_Answer):
    name: str
    alias: str
    version: int


class VersionLine(_Answer):
    version: int
    sha256: str
    size: int
    created_at: datetime
    task: Task
    architecture: str
    nodes: int
    scores: Scores | None

    @classmethod
    def of(cls, version: Version) -> Self:
        return cls(**vars(version), **vars(version.summary), version=version.number)


class ModelLine(_Answer):
    name: str
    latest: VersionLine
    aliases: dict[str, int]


class ModelPage(_Answer):
    models: list[ModelLine]
    next: str | None


class ModelDetails(Manifest, StoredVersion):
    versions: list[VersionLine]
    aliases: dict[str, int]


class AuditPage(_Answer):
    entries: list[AuditEntry]
    next: int | None


class ServerMetadata(_Answer):
    name: str
    version: str
    extensions: list[str]


class ModelMetadata(_Answer):
    name: str
    versions: list[str]
    platform: str
    inputs: list[dict[str, Any]]
    outputs: list[dict[str, Any]]


class ModelReadiness(_Answer):
    name: str
    ready: bool


class OutputTensor(_Answer):
    name: str
    datatype: str
    shape: list[int]
    data: list[float] | list[bool] = []
    parameters: dict[str, int] = {}


class InferenceAnswer(_Answer):
    model_name: str
    model_version: str
    id: str = ""
    outputs: list[OutputTensor]
