"""Where will it spread?"""

from dataclasses import dataclass

import numpy as np

from upriver.app.inference.query import OVERFLOW, Subject
from upriver.app.inference.signals import Signals, all_finite
from upriver.models.arrays import Floats
from upriver.models.errors import InputError


@dataclass(slots=True, eq=False)
class Diffusion:
    """Each array is `[batch, nodes]`, in the order of `manifest.nodes`."""

    signal: Floats
    lower: Floats | None = None
    """With `upper`, the 90% interval, if asked for."""
    upper: Floats | None = None


class DiffusionQuery:
    __slots__ = ("inputs", "outputs")

    def __init__(
        self, subject: Subject, signals: Signals, fill: float | None = None, interval: bool = False
    ) -> None:
        subject.require("diffusion")
        self.inputs = {"signal": subject.reader.read(signals, fill)}
        self.outputs: tuple[str, ...] = ("prediction", "margin") if interval else ("prediction",)

    def answer(self, outputs: list[Floats]) -> Diffusion:
        if len(outputs) == 1:
            return Diffusion(outputs[0])
        prediction, margin = outputs
        with np.errstate(over="ignore"):
            lower, upper = prediction - margin, prediction + margin
        if not (all_finite(lower) and all_finite(upper)):
            raise InputError(OVERFLOW)
        return Diffusion(prediction, lower, upper)
