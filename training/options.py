"""The one table of training options, which also gives the command line its flags and help."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Annotated, Literal, get_args

from upriver.models.errors import InputError, listing

Splitting = Literal["auto", "time", "random"]
Device = Literal["cpu", "cuda"]


@dataclass(frozen=True)
class TrainingOptions:
    arch: Annotated[
        str,
        "auto keeps the best of several. Or name one, such as dcn. A wrong name lists them all.",
    ] = "auto"
    layers: Annotated[int, "Graph convolutions in a network."] = 2
    width: Annotated[int, "Features of a node between layers."] = 32
    single_filter: Annotated[bool, "Give each DCN layer one filter in place of a bank."] = False
    shifts: Annotated[int | None, "Use only this many shift operators. Default: all."] = None
    compression: Annotated[float, "The share of the nodes that AA-GCN keeps."] = 0.1
    epochs: Annotated[int | None, "Train for at most this many passes, whatever the budget."] = None
    budget: Annotated[
        float | None, "Seconds of one core's work to aim for. Default: by the size of the graph."
    ] = None
    gaps: Annotated[bool, "Accept unobserved nodes even if the training data has none."] = False
    multiple_sources: Annotated[
        bool, "For `train source`: allow an incident several sources, each with its probability."
    ] = False
    split: Annotated[Splitting, "Hold out the last rows, or rows at random."] = "auto"
    seed: Annotated[int, "The same seed gives the same model."] = 0
    device: Annotated[Device, "Where to train."] = "cpu"
    cluster: Annotated[str | None, "Fit the candidates on the Dask scheduler at this address."] = (
        None
    )
    quiet: Annotated[bool, "Show no progress bar."] = False

    def __post_init__(self) -> None:
        self._check_types()
        for name in ("layers", "width", "shifts", "compression", "epochs", "budget"):
            value = getattr(self, name)
            if value is not None and not 0 < value < float("inf"):
                raise InputError(f"`{name}` must be above 0, not {value}")
        if self.compression > 1:
            raise InputError(f"`compression` is a share, at most 1, not {self.compression}")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"`seed` must be from 0 to {2**32 - 1}, not {self.seed}")

    def _check_types(self) -> None:
        """The command line has done so, but Python has not."""
        for name, choices in (("split", get_args(Splitting)), ("device", get_args(Device))):
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"`{name}` must be one of {listing(choices)}, not {value!r}")
        for name in ("layers", "width", "shifts", "epochs", "seed"):
            self._require(name, Integral, "a whole number")
        for name in ("compression", "budget"):
            self._require(name, Real, "a number")

    def _require(self, name: str, kind: type, in_words: str) -> None:
        value, default = getattr(self, name), getattr(TrainingOptions, name)
        if value is not default and not isinstance(value, kind):
            raise InputError(f"`{name}` must be {in_words}, not {value!r}")
