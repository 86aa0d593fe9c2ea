"""A checked question for one model. Checking comes first, so that queries can share a run."""

from collections.abc import Mapping
from typing import Protocol, TypeVar

import numpy as np

from upriver.app.inference.ancestry import Ancestry
from upriver.app.inference.inputs import Batch, InputReader
from upriver.models.arrays import Floats
from upriver.models.bundle.bundle import Bundle
from upriver.models.bundle.contracts import ROUTES, Task
from upriver.models.errors import InputError

Answer_co = TypeVar("Answer_co", covariant=True)

OVERFLOW = "the values are too large for this model: its answer overflows float32"


class Query(Protocol[Answer_co]):
    rows: int
    outputs: tuple[str, ...]
    """The first few of the signature's outputs."""

    @property
    def inputs(self) -> Mapping[str, Batch]:
        """The network's inputs by name, in the shapes that its signature declares."""
        ...

    def answer(self, outputs: list[Floats]) -> Answer_co: ...


class ModelInfo:
    """What a query needs to know of the model that it asks, worked out once."""

    def __init__(self, bundle: Bundle) -> None:
        self.manifest = bundle.manifest
        self.input_names = bundle.manifest.signature.input_names
        self.output_names = bundle.manifest.signature.output_names
        self.reader = InputReader(bundle.manifest, bundle.graph)
        self.ancestry = Ancestry(bundle)
        optional = (spec for spec in bundle.manifest.signature.inputs if spec.default)
        self._absent = {spec.name: spec.absent() for spec in optional}

    def absent(self, name: str, rows: int) -> Floats:
        """What stands for an input that is left out. It is shared, and must not be changed."""
        row = self._absent[name]
        return row if rows == 1 else np.broadcast_to(row, (rows, *row.shape[1:]))

    def require(self, task: Task) -> None:
        if self.manifest.task != task:
            raise InputError(
                f"this model was trained for the {self.manifest.task} task, not the {task} task: "
                f"ask it for `{ROUTES[self.manifest.task]}`"
            )
