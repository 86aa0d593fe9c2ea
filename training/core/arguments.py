"""The checks of arguments that several tasks take."""

from upriver.models.errors import InputError
from upriver.training.options import TrainingOptions

ROWS_ARE_SUCCESSIVE = "No column gives the time, so rows count as successive, oldest first."


def options_or_defaults(options: TrainingOptions | None) -> TrainingOptions:
    if not isinstance(options, TrainingOptions | None):
        raise InputError(f"`options` must be a TrainingOptions, not a {type(options).__name__}")
    return options or TrainingOptions()


def check_measurement(measurement: object) -> None:
    if not isinstance(measurement, str | None):
        raise InputError(f"`measurement` must be a name, not {measurement!r}")
