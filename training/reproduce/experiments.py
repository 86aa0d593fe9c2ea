"""The two shapes of an experiment, and the Markdown and plots that report them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, pstdev

from matplotlib.figure import Figure

from upriver.training.reproduce.trials import SeededTrial, TrialResult, run_trials

TrialResults = Mapping[SeededTrial, TrialResult]


@dataclass(frozen=True)
class Published:
    score: float
    spread: float
    seconds: float


@dataclass(frozen=True)
class Table:
    """Methods side by side, each over its seeds."""

    title: str
    metric: str
    rows: Mapping[str, Sequence[SeededTrial]]
    published: Mapping[str, Published] = field(default_factory=dict)

    def trials(self) -> Iterator[SeededTrial]:
        return (trial for seeds in self.rows.values() for trial in seeds)

    def report(self, outcomes: TrialResults, folder: Path) -> str:
        lines = [["Method", "Seeds", self.metric, "CPU time (s)"]]
        if self.published:
            lines[0] += [f"Poster's {self.metric}", "Poster's time (s)"]
        for method, seeds in self.rows.items():
            mean, spread = _summary(seeds, outcomes)
            seconds = fmean(outcomes[trial].seconds for trial in seeds)
            score = f"{mean:.3f} ± {spread:.3f}" if len(seeds) > 1 else f"{mean:.3f}"
            lines.append([method, str(len(seeds)), score, f"{seconds:.2f}"])
            if poster := self.published.get(method):
                lines[-1] += [f"{poster.score:.3f} ± {poster.spread:.3f}", f"{poster.seconds:g}"]
        return _markdown(lines)


@dataclass(frozen=True)
class ParameterSweep:
    """A curve for each method, as one setting varies."""

    title: str
    metric: str
    axis: str
    curves: Mapping[str, Mapping[str, Sequence[SeededTrial]]]
    """By method, and then by the setting's label."""
    image: str

    def trials(self) -> Iterator[SeededTrial]:
        return (t for curve in self.curves.values() for seeds in curve.values() for t in seeds)

    def report(self, outcomes: TrialResults, folder: Path) -> str:
        figure = Figure(figsize=(7.5, 3.6), layout="constrained")
        axes = figure.subplots()
        lines = [[self.axis, "Seeds", *next(iter(self.curves.values()))]]
        for (method, curve), marker in zip(self.curves.items(), "osv^D<>", strict=False):
            means = [_summary(seeds, outcomes)[0] for seeds in curve.values()]
            axes.plot(list(curve), means, marker=marker, label=method.replace("`", ""))
            seeds = min(map(len, curve.values()))
            lines.append([method, str(seeds), *(f"{mean:.3f}" for mean in means)])
        axes.set(title=self.title, xlabel=self.axis, ylabel=self.metric)
        axes.grid(alpha=0.3)
        figure.legend(loc="outside right center", frameon=False)
        figure.savefig(folder / self.image, dpi=100)
        return f"![{self.title}]({self.image})\n\n{_markdown(lines)}"


def reproduce(
    name: str,
    experiments: Sequence[Table | ParameterSweep],
    folder: Path,
    cluster: str | None = None,
) -> Path:
    """Run what `folder` does not hold yet, and write the page `NAME.md` and its plots there."""
    trials = (trial for experiment in experiments for trial in experiment.trials())
    outcomes = run_trials(trials, folder / "trials", cluster)
    sections = [f"## {e.title}\n\n{e.report(outcomes, folder)}\n" for e in experiments]
    page = folder / f"{name}.md"
    page.write_text("\n".join(sections), encoding="utf-8")
    return page


def _summary(seeds: Sequence[SeededTrial], outcomes: TrialResults) -> tuple[float, float]:
    scores = [outcomes[trial].score for trial in seeds]
    return fmean(scores), pstdev(scores)


def _markdown(lines: list[list[str]]) -> str:
    header, *rows = lines
    padded = [row + [""] * (len(header) - len(row)) for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *padded))
