"""A checked question for one model. Checking comes first, so that queries can share a run."""

from typing import Protocol, TypeVar

from upriver.app.inference.ancestry import Ancestry
from upriver.app.inference.signals import SignalReader
from upriver.models.arrays import Floats
from upriver.models.bundle.bundle import Bundle
from upriver.models.bundle.manifest import Task
from upriver.models.errors import InputError

Answer_co = TypeVar("Answer_co", covariant=True)

OVERFLOW = "the values are too large for this model: its answer overflows float32"


class Query(Protocol[Answer_co]):
    inputs: dict[str, Floats]
    """The network's inputs by name, each `[batch, nodes]`."""
    outputs: tuple[str, ...]
    """The first few of `manifest.outputs`."""

    def answer(self, outputs: list[Floats]) -> Answer_co: ...


class Subject:
    """What a query needs to know of the model that it asks."""

    def __init__(self, bundle: Bundle) -> None:
        self.manifest = bundle.manifest
        self.reader = SignalReader(bundle.manifest, bundle.graph)
        self.ancestry = Ancestry(bundle)

    def require(self, task: Task) -> None:
        if self.manifest.task != task:
            right = "diffusion" if task == "source" else "sources"
            raise InputError(
                f"this model was trained for the {self.manifest.task} task, not the {task} task: "
                f"ask it for `{right}`"
            )
