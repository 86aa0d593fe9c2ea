"""Rolling pods up to their services."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import compress

import numpy as np

from upriver.models.data.readings import Readings, as_readings, precise
from upriver.models.data.statistics import (
    Series,
    count,
    has_readings,
    mean,
    median,
    root_mean_square,
)
from upriver.models.incidents.incident import Incident

POD_OF = " ▸ "
"""Joins a service and its pod in one name, for a table that has a column for each."""

# Kubernetes' random suffixes have no vowels. Others are told from words by their digits.
_RANDOM = r"(?:[b-df-hj-np-tv-xz0-9]{%s}|(?=[a-z]*\d)[a-z0-9]{%s})"
_OF_DEPLOYMENT = re.compile(rf"(.+)-{_RANDOM % ('6,10', '6,10')}-[a-z0-9]{{5}}")
_OF_OTHER_SET = re.compile(rf"(.+)-(?:\d{{1,4}}|{_RANDOM % ('5', '5')})")

_SPREADS_TO_STAND_OUT = 4.0
_MAD_TO_DEVIATION = 1.5
_SMALLEST_SPREAD = 0.01
"""As a share of the level."""


def service_of(name: str, is_service: Callable[[str], bool]) -> str:
    """The name without a pod's suffix. `db-0` is taken for a pod only if `db` is a service.

    >>> names = "web-7d9f8c6b5-x2x4z", "db-0", "pipe-1"
    >>> [service_of(name, {"db"}.__contains__) for name in names]
    ['web', 'db', 'pipe-1']
    """
    if is_service(name):
        return name
    if POD_OF in name:
        return name.partition(POD_OF)[0]
    if match := _OF_DEPLOYMENT.fullmatch(name):
        return match[1]
    return match[1] if (match := _OF_OTHER_SET.fullmatch(name)) and is_service(match[1]) else name


def incident_of(
    during: Readings, before: Readings | None, services: Mapping[str, str], nodes: Sequence[str]
) -> Incident:
    """From readings of the same pods. New services are kept if they have readings in `during`."""
    if tuple(during.nodes) == tuple(nodes):
        return Incident(during, before)
    heard = compress(during.nodes, has_readings(during.values))
    nodes = tuple(dict.fromkeys([*nodes, *(services[name] for name in heard)]))
    if before is None:
        return Incident(rolled_up(during, services, nodes, normal_rows=0))
    rows, measurements = len(before.values), during.measurements
    both = np.concatenate([precise(before), precise(during)])
    rolled = rolled_up(as_readings(both, during.nodes, measurements, None), services, nodes, rows)
    return Incident(
        as_readings(precise(rolled)[rows:], nodes, measurements, during.times),
        as_readings(precise(rolled)[:rows], nodes, measurements, before.times),
    )


def rolled_up(
    readings: Readings, services: Mapping[str, str], nodes: Sequence[str], normal_rows: int
) -> Readings:
    """Readings for `nodes`, given the service of each of the pods that `readings` has.

    A service reads as its typical pod does. But after the first `normal_rows`, it takes the
    readings of a pod that stands out, so that a fault in one pod of many keeps its size.
    """
    if tuple(readings.nodes) == tuple(nodes):
        return readings
    pods: dict[str, list[int]] = {}
    for index, name in enumerate(readings.nodes):
        pods.setdefault(services[name], []).append(index)
    given = precise(readings)
    values = np.full((len(given), len(nodes), given.shape[2]), np.nan, given.dtype)
    heard = has_readings(given)
    for index, node in enumerate(nodes):
        own = [pod for pod in pods.get(node, ()) if heard[pod]]
        if len(own) == 1:
            values[:, index] = given[:, own[0]]
        elif own:
            values[:, index] = _of_service(given[:, own].astype(np.float64), normal_rows)
    return as_readings(values, nodes, readings.measurements, readings.times)


def _of_service(pods: Series, normal_rows: int) -> Series:
    """`[time, measurements]`, from `[time, pods, measurements]`."""
    if normal_rows:  # pods differ for good reasons, which must not show when one comes or goes
        offsets = median((pods - median(pods, axis=1)[:, None])[:normal_rows])
        aligned = pods - np.nan_to_num(offsets)
    else:
        offsets, aligned = np.full(pods.shape[1:], np.nan), pods
    scale = _load_scale(aligned, normal_rows or len(pods))
    aligned = aligned * scale[:, None]
    typical = median(aligned, axis=1)
    # The median hides a counter's stray events, which would then seem new when a pod stands out.
    typical = np.where(typical == 0, np.fmax.reduce(aligned, axis=1), typical)
    if normal_rows < len(pods):
        distance = _distances(pods, aligned, np.isnan(offsets), normal_rows)
        worst = np.take_along_axis(aligned, distance.argmax(axis=0)[None, None], axis=1)[:, 0]
        stands_out = (distance.max(axis=0) > _SPREADS_TO_STAND_OUT) & ~np.isnan(worst)
        stands_out[:normal_rows] = False
        typical = np.where(stands_out, worst, typical)
    else:
        typical = _with_spikes(typical, aligned)
    return np.where((pods < 0).any(axis=(0, 1)), typical, typical.clip(0))


def _with_spikes(typical: Series, pods: Series) -> Series:
    """History keeps one pod's spikes, or each of them in a window would be something new."""
    earlier, now, later = pods[:-2], pods[1:-1], pods[2:]
    spikes = np.zeros(pods.shape)
    spikes[1:-1] = np.abs(now - now.clip(np.minimum(earlier, later), np.maximum(earlier, later)))
    spikes = np.nan_to_num(spikes)
    worst = np.take_along_axis(pods, spikes.argmax(axis=1)[:, None], axis=1)[:, 0]
    return np.where(spikes.max(axis=1) > _SPREADS_TO_STAND_OUT * _step_size(pods), worst, typical)


def _load_scale(pods: Series, normal_rows: int) -> Series:
    """Pods that share a load each get less when one is added. This factor undoes that."""
    typical, running = median(pods, axis=1), count(pods, axis=1)
    running = np.where(running, running, np.nan)
    scale = np.nan_to_num(running / median(running[:normal_rows]), nan=1)

    def unsteadiness(series: Series) -> Series:
        return root_mean_square(series - median(series[:normal_rows]))

    return np.where(2 * unsteadiness(typical * scale) < unsteadiness(typical), scale, 1)


def _distances(pods: Series, aligned: Series, is_new: Series, normal_rows: int) -> Series:
    """`[pods, measurements]`: how far each has moved, in spreads. A new one is set against all."""
    usual = slice(normal_rows or None)
    level = median(median(aligned[usual], axis=1))
    between = root_mean_square(pods[usual] - level, axis=(0, 1))
    if not normal_rows:  # the fault is among these rows, and must not widen the spread
        between = _MAD_TO_DEVIATION * median(np.abs(mean(pods) - level)) + _step_size(pods)
    within = root_mean_square(aligned[usual] - level, axis=(0, 1)) if normal_rows > 2 else between
    spread = np.where(is_new, between, within) + _SMALLEST_SPREAD * np.abs(level)
    moved = root_mean_square(aligned[normal_rows:] - level)
    return np.nan_to_num(moved / np.fmax(spread, np.finfo(np.float32).tiny))


def _step_size(pods: Series) -> Series:
    return np.nan_to_num(median(root_mean_square(np.diff(pods, axis=0))))
