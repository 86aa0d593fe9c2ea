"""For each model, how often readings are missing, out of range or unusual.

Requests add to plain integers, which costs far less than a Prometheus counter. Those follow later.
"""

from collections import defaultdict

from prometheus_client import Counter

from upriver.models.notices import ReadingCounts

_COUNTERS = {
    field: Counter(f"upriver_model_{name}", description, ["model"])
    for field, name, description in (
        ("readings", "readings", "Readings that the model was to be given, gaps included."),
        ("missing", "readings_missing", "Readings that were left out, null or a code for a gap."),
        ("out_of_range", "readings_out_of_range", "Readings far outside the range of training."),
        ("judged", "answers_judged", "Answers that say whether their readings are unusual."),
        ("unusual", "answers_unusual", "Answers that say that they are."),
    )
}

COUNTS: defaultdict[str, ReadingCounts] = defaultdict(ReadingCounts)
"""By the model's name, since this process started."""
_published: defaultdict[tuple[str, str], int] = defaultdict(int)


def predictions_so_far() -> int:
    return sum(counts.requests for counts in list(COUNTS.values()))


def publish() -> None:
    """For use on the event loop."""
    for model, counts in list(COUNTS.items()):
        for field, counter in _COUNTERS.items():
            count = getattr(counts, field)
            counter.labels(model).inc(max(count - _published[model, field], 0))
            _published[model, field] = count
