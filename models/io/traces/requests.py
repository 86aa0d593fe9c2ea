"""The requests that each service answered, and where their time went."""

import numpy as np
import polars as pl

from upriver.models.arrays import Doubles, Indices, Mask


def requests(spans: pl.DataFrame) -> pl.DataFrame:
    """A row for each span at which work enters a service, from spans that are `linked`.

    `own_time` is its `duration` less the time in which a call to another service was open, and
    `wait` is what the caller's span took beyond it, or how long its message lay in a queue.
    """
    rows = np.arange(len(spans))
    has_parent = spans["parent"].is_not_null().to_numpy()
    parent = np.where(has_parent, spans["parent"].fill_null(0).to_numpy(), rows)
    start, duration = spans["start"].to_numpy(), spans["duration"].to_numpy()

    def is_kind(*kinds: str) -> Mask:
        return spans["kind"].is_in(kinds).fill_null(False).to_numpy()

    remote = (spans["service"] != spans["service"].gather(parent)).to_numpy()
    fragment = spans["orphan"].to_numpy() & is_kind("client", "producer", "internal")
    enters = remote | is_kind("server", "consumer") | (~has_parent & ~fragment)
    queued = is_kind("consumer", "follower") | is_kind("producer")[parent]
    unstated = spans["kind"].is_null().to_numpy()
    outlasts = unstated & (duration > duration[parent])
    awaited = enters & has_parent & ~queued & ~outlasts
    # A client span stands for one call. Where kinds are not given, it is an inner span that has
    # no other child.
    only_child = np.bincount(parent[has_parent], minlength=len(rows))[parent] == 1
    has_client = awaited & only_child & (is_kind("client") | (unstated & ~enters))[parent]

    start = start + _clock_offsets(start, duration, parent, awaited)
    request, _ = _climb(np.where(enters, rows, parent), np.zeros(len(rows)))
    calls = np.where(has_client, parent, rows)[awaited]
    calling = _time_in_calls(start, duration, calls, request[parent[awaited]])
    measured = has_client & spans["traced"].to_numpy()
    wait = np.where(measured, np.maximum(duration[parent] - duration, 0), np.nan)
    is_message = has_parent & (is_kind("consumer") | is_kind("producer")[parent])
    wait = np.where(is_message, np.maximum(start - (start + duration)[parent], 0), wait)
    table = spans.select(
        *("incident", "service", "duration"),
        start=start,
        own_time=np.maximum(duration - calling, 0),
        wait=wait,
        error=spans["error"] | (spans["error"].gather(parent) & pl.Series(has_client)),
        is_root=~has_parent | queued,
    )
    return table.filter(enters).fill_nan(None).drop_nulls("start")


def _climb(parent: Indices, amounts: Doubles) -> tuple[Indices, Doubles]:
    """The top of each span's chain of parents, and the sum of the amounts below that top.

    Each pass doubles the distance climbed, so even spans that form a cycle end it.
    """
    for _ in range(len(parent).bit_length()):
        if np.array_equal(parent[parent], parent):
            break
        parent, amounts = parent[parent], amounts + amounts[parent]
    return parent, amounts


def _clock_offsets(start: Doubles, duration: Doubles, parent: Indices, awaited: Mask) -> Doubles:
    """A callee that lies outside its caller has another clock. It is moved to the caller's
    middle, with all that it called."""
    slack, delay = np.maximum(duration[parent] - duration, 0), start - start[parent]
    skewed = awaited & np.isfinite(slack) & ((delay < 0) | (delay > slack))
    return _climb(parent, np.where(skewed, slack / 2 - delay, 0))[1]


def _time_in_calls(start: Doubles, duration: Doubles, calls: Indices, owners: Indices) -> Doubles:
    """For each span, how long at least one of its calls was open."""
    begins = start[calls] - start[owners]
    intervals = pl.DataFrame(
        {
            "owner": owners,
            "begin": np.maximum(begins, 0),
            "end": np.minimum(begins + duration[calls], duration[owners]),
        }
    )
    intervals = intervals.drop_nans().sort("owner", "begin")
    reached = pl.col("end").cum_max().shift(fill_value=0).over("owner")
    added = intervals.select(pl.col("end") - pl.max_horizontal("begin", reached)).to_series()
    return np.bincount(intervals["owner"], added.clip(0), len(start)).astype(np.float64)
