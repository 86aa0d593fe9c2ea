"""Timing, and the table of figures against targets with which every benchmark ends."""

import operator
import sys
import timeit
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    relation: Literal["≤", "≥", ""] = ""
    """Empty for a figure that is reported without a target."""
    target: float = 0.0
    detail: str = ""

    @property
    def missed(self) -> bool:
        compare = {"≤": operator.le, "≥": operator.ge}.get(self.relation)
        return compare is not None and not compare(self.value, self.target)


def report(figures: Iterable[Figure]) -> None:
    """Print each figure as a Markdown row when it arrives, and exit 1 if a target was missed."""
    print("| What | Measured | Target | Detail |\n|---|---|---|---|")
    missed = False
    for figure in figures:
        target = f"{figure.relation} {figure.target:.4g}" if figure.relation else ""
        verdict = " **missed**" if figure.missed else ""
        print(f"| {figure.what} | {figure.value:.4g} | {target}{verdict} | {figure.detail} |")
        sys.stdout.flush()
        missed |= figure.missed
    sys.exit(int(missed))


def seconds_per_call(work: Callable[[], object], repeats: int = 5) -> float:
    """The best of several timings, each of at least 0.2 s."""
    timer = timeit.Timer(work)
    calls, _ = timer.autorange()
    return min(timer.repeat(repeats, calls)) / calls
