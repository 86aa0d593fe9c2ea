"""The progress bar, and the learning curve that it follows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import rich.console
import rich.progress


@dataclass
class Progress:
    """Records one candidate's validation loss after each epoch, and shows it if given a bar."""

    bar: rich.progress.Progress | None = None
    curve: list[float] = field(default_factory=list)

    def __reduce__(self) -> tuple[type["Progress"], tuple[None, list[float]]]:
        """A job that goes to another process leaves the bar behind."""
        return Progress, (None, self.curve)

    def epoch(self, number: int, of: int, loss: float) -> None:
        self.curve.append(loss)
        if self.bar is not None:
            self.bar.update(self.bar.task_ids[0], completed=number, total=of, loss=f"{loss:.4g}")


@contextmanager
def progress_bar(title: str, quiet: bool) -> Iterator[Progress]:
    """A bar on standard error. Where that is no terminal, it is printed once, when it is full."""
    bar = rich.progress.Progress(
        rich.progress.TextColumn("{task.description:<24}"),
        rich.progress.BarColumn(),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TextColumn("{task.fields[loss]}"),
        console=rich.console.Console(stderr=True),
    )
    task = bar.add_task(title, total=None, loss="")
    if quiet:
        yield Progress()
        return
    with bar:
        yield Progress(bar)
        bar.update(task, completed=1, total=1, loss="")
