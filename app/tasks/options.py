"""What `predict` and `evaluate` pass on to a task, and the scores that come back."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from upriver.app.tasks.sources.alerted import Alerted
from upriver.models.io.options import TableOptions

if TYPE_CHECKING:
    from upriver.models.examples import Examples
    from upriver.models.io.tables import TableSource


@dataclass(frozen=True)
class PredictOptions:
    signals: Path | None
    """None only where there is `during`."""
    table: TableOptions
    fill: float | None = None
    interval: bool = False
    top_k: int = 3
    baseline: Sequence[Path] = ()
    alerted: Set[str] = frozenset()
    source_set: bool = False
    explain: bool = False
    during: Sequence[Path] = ()
    incidents: Path | None = None
    alerted_measurement: Set[str] = frozenset()
    start: str | None = None
    known_drivers: bool = False


@dataclass(frozen=True)
class EvaluateOptions:
    examples: "Examples | None" = None
    """In place of tables, where a Python caller has read them already."""
    inputs: "TableSource" = None
    outputs: "TableSource" = None
    signals: "TableSource" = None
    targets: Sequence[str] = ()
    label_column: str = "source"
    during: "Sequence[TableSource]" = ()
    baseline: "Sequence[TableSource]" = ()
    incidents: "TableSource" = None
    alerted: Alerted = None
    alerted_measurement: Alerted = None
    fill: float | None = None
    table: TableOptions | None = None
    start: str | None = None
    known_drivers: bool = False


@dataclass(frozen=True)
class Evaluation:
    rows: int
    scores: dict[str, float]
    """By name. The first is the task's own score."""
