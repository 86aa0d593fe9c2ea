"""The drivers of a forecast as requests give them: by name, and with their coming values."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from upriver.app.inference.forms import Window
from upriver.app.inference.inputs import InputReader
from upriver.models.arrays import Floats, as_floats
from upriver.models.bundle.manifest import Manifest
from upriver.models.data.readings import find_measurement
from upriver.models.errors import InputError, listing, quoted
from upriver.models.notices import NoticeLog

log = NoticeLog(__name__)

Coming: TypeAlias = Any
"""From the next step on: `{"rain": [...]}` for all nodes, `{"node": {"rain": [...]}}`, or an array
`[steps, nodes, measurements]`."""


def with_drivers_at_nodes(window: Window, manifest: Manifest) -> Window:
    """A window may name a driver in place of a node, which gives every node that series."""
    assert manifest.forecast is not None
    if not isinstance(window, Mapping):
        return window
    shared = {name: window[name] for name in manifest.forecast.drivers if name in window}
    if not shared:
        return window
    by_node = {
        node: series if isinstance(series, Mapping) else {manifest.measurement: series}
        for node, series in window.items()
        if node not in shared or node in manifest.nodes
    }
    return {node: {**shared, **series} for node, series in by_node.items()}


def read_coming(
    coming: Coming | Sequence[Coming], rows: int, manifest: Manifest, reader: InputReader
) -> Floats:
    """`[rows, steps, nodes, measurements]`, from one for all the windows or a list of one each."""
    assert manifest.forecast is not None
    if not manifest.forecast.drivers:
        raise InputError("this model was trained without `drivers`, and takes no `coming` values")
    each = coming if _is_batch(coming) else [coming]
    if len(each) not in (1, rows):
        raise InputError(f"give `coming` once, or once for each of the {rows} windows")
    shape = manifest.signature.inputs[-1].smallest_shape(len(each))
    values: Any = np.full(shape, np.nan, reader.dtype)
    for steps, given in zip(values, each, strict=True):
        if isinstance(given, Mapping):
            _fill_by_name(steps, given, manifest, reader)
        else:
            _fill(steps, given, "`coming`")
    return np.broadcast_to(reader.windows.checked(values, None, any_gaps=True), (rows, *shape[1:]))


def _is_batch(coming: Any) -> bool:
    if isinstance(coming, Mapping):
        return False
    if not isinstance(coming, list | tuple | np.ndarray) or not len(coming):
        raise InputError('`coming` needs a list for each driver, as in {"rain": [0, 4.5]}')
    return any(isinstance(each, Mapping) for each in coming) or as_floats(coming).ndim > 3


def _fill_by_name(
    steps: Floats, given: Mapping[Any, Any], manifest: Manifest, reader: InputReader
) -> None:
    assert manifest.forecast is not None
    drivers = manifest.forecast.drivers

    def fill(nodes: int | slice, name: Any, series: Any) -> None:
        measurement = find_measurement(str(name), manifest.measurements)
        if manifest.measurements[measurement] not in drivers:
            raise InputError(f"`coming` is for {listing(drivers)}, and not {quoted(str(name))}")
        column = np.full(len(steps), np.nan, steps.dtype)
        _fill(column, [] if series is None else series, f"{quoted(str(name))} in `coming`")
        steps[:, nodes, measurement].T[...] = column

    for name, series in given.items():
        if isinstance(series, Mapping):
            for driver, own in series.items():
                fill(int(reader.signals.positions([name])[0]), driver, own)
        elif reader.signals.is_node(name) and name not in drivers and len(drivers) == 1:
            fill(int(reader.signals.positions([name])[0]), drivers[0], series)
        else:
            fill(slice(None), name, series)


def _fill(steps: Floats, given: Any, what: str) -> None:
    values = as_floats(given, steps.dtype.type)
    if not values.ndim or values.shape[1:] != steps.shape[1:]:
        shape = ", ".join(["steps", *map(str, steps.shape[1:])])
        raise InputError(f"{what} needs the shape [{shape}], not {list(values.shape)}")
    if len(values) > len(steps):
        log.info("Left out the steps of %s after the model's horizon of %d.", what, len(steps))
    steps[: len(values)] = values[: len(steps)]
