"""What a registry answers with: plain, frozen values."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from upriver.models.bundle.contracts import Task
from upriver.models.bundle.manifest import Manifest
from upriver.models.data.tensors import Size
from upriver.models.scores import Scores

Action = Literal[
    "upload", "delete", "set-alias", "delete-alias", "gc", "restore", "rebuild", "start-empty"
]


@dataclass(frozen=True)
class ManifestSummary:
    """The part of a manifest that lists show, without opening the bundle."""

    task: Task
    architecture: str
    nodes: int
    scores: Scores | None
    window: Size | None = None

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        name, nodes = manifest.architecture.name, len(manifest.nodes)
        return cls(manifest.task, name, nodes, manifest.metrics, manifest.window)


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    sha256: str
    size: int
    summary: ManifestSummary
    created_at: datetime
    key: str
    """Its file in the store, which no other version shares."""

    def __str__(self) -> str:
        return f"{self.name}@{self.number}"


@dataclass(frozen=True)
class Model:
    name: str
    versions: tuple[Version, ...]
    """The oldest first."""
    aliases: dict[str, int]


@dataclass(frozen=True)
class ListedModel:
    name: str
    latest: Version
    live: Version | None
    aliases: dict[str, int]


@dataclass(frozen=True)
class AuditEntry:
    id: int
    """Entries are numbered in the order in which they were committed."""
    at: datetime
    actor: str
    action: Action
    name: str | None
    version: int | None
    alias: str | None
    previous: int | None
    """The version at which `alias` pointed before."""


@dataclass(frozen=True)
class Changes:
    revision: int
    """What to pass as `since` next time."""
    names: frozenset[str]
