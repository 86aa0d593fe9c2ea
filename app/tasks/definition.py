"""What the service and the command line need from a task. See docs/architecture.md."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from upriver.app.api.wire.decoding import RequestDecoder
from upriver.app.api.wire.requests import PredictionRequest
from upriver.app.api.wire.tensors import TensorProtocol
from upriver.app.tasks.columns import Columns
from upriver.app.tasks.options import EvaluateOptions, Evaluation, PredictOptions
from upriver.models.bundle.contracts import Task

if TYPE_CHECKING:
    from upriver.app.client import ServedModel
    from upriver.app.inference.predictor import Predictor


@dataclass(frozen=True)
class TaskDefinition:
    name: Task
    does: str
    """Completes "this model ...", in a message."""
    description: str
    """Of its route, in OpenAPI."""

    request: type[PredictionRequest]
    answer_schema: type
    decoder: RequestDecoder
    """Of its route under `/v1`."""
    tensors: TensorProtocol
    """How it is asked under `/v2`."""

    own_options: tuple[str, ...]
    """Fields of `PredictOptions` that are refused for a task that does not list them."""
    columns: Callable[["Predictor | ServedModel", PredictOptions], Columns]
    """The table that `upriver predict` writes."""
    evaluate: Callable[["Predictor", EvaluateOptions], Evaluation]
