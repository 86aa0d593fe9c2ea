"""Running trials with a progress bar, and keeping each outcome so that a run can be resumed."""

import hashlib
import json
from collections.abc import Hashable, Iterable
from dataclasses import asdict, dataclass
from operator import methodcaller
from pathlib import Path
from typing import Protocol

import rich.console
import rich.progress

from upriver.training.core.cluster import map_trials


@dataclass(frozen=True)
class TrialResult:
    score: float
    seconds: float
    """The processor time of training."""


class SeededTrial(Hashable, Protocol):
    """One method on one seed's data. Its `repr` holds all that its outcome depends on."""

    def run(self) -> TrialResult: ...


def run_trials(
    trials: Iterable[SeededTrial], store: Path, cluster: str | None = None
) -> dict[SeededTrial, TrialResult]:
    """Run the trials that the folder `store` does not hold yet, and return every outcome."""
    store.mkdir(parents=True, exist_ok=True)
    files = {
        trial: store / f"{hashlib.sha256(repr(trial).encode()).hexdigest()}.json"
        for trial in trials
    }
    missing = [trial for trial, file in files.items() if not file.exists()]
    outcomes = rich.progress.track(
        map_trials(methodcaller("run"), missing, cluster),
        "Trials",
        total=len(files),
        completed=len(files) - len(missing),
        console=rich.console.Console(stderr=True),
    )
    for trial, outcome in zip(missing, outcomes, strict=True):
        unfinished = files[trial].with_suffix(".part")
        unfinished.write_text(json.dumps({"trial": repr(trial), "outcome": asdict(outcome)}))
        unfinished.replace(files[trial])
    return {
        trial: TrialResult(**json.loads(f.read_text())["outcome"]) for trial, f in files.items()
    }
