"""Running the posters' trials for a benchmark whose optional argument is a folder to keep them."""

import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from upriver.training.reproduce.trials import SeededTrial, TrialResult, run_trials

_scratch = TemporaryDirectory()


def outcomes_of(trials: Sequence[SeededTrial]) -> list[TrialResult]:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else _scratch.name)
    return list(run_trials(trials, folder / "trials").values())
