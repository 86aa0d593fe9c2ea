"""What `upriver train` does with its model: saves it, reports on it, and maybe uploads it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from upriver.app.cli.push import check_push, push_bundle
from upriver.app.cli.scores import training_lines
from upriver.app.cli.service_options import ServiceOptions
from upriver.models.errors import InputError
from upriver.models.idle_options import changed, report_idle
from upriver.training.garbage_collection import collection_paused

if TYPE_CHECKING:
    from upriver.training.core.trained import TrainedModel


@dataclass(frozen=True)
class Destination:
    out: Annotated[Path, Option(help="The bundle to write, NAME.upriver.")]
    push: Annotated[str | None, Option(help="Also upload it to the service, by this name.")] = None
    url: Annotated[str | None, Option(help="The service for --push.")] = None
    data_dir: Annotated[
        Path | None, Option(help="For --push, where a local service saved its token.")
    ] = None

    def __post_init__(self) -> None:
        # Found out now, not after the training has been done.
        if self.out.is_dir() or not self.out.parent.is_dir():
            raise InputError(f"--out must name a file in a folder that exists, not {self.out}")
        if self.out.is_file() and self.out.suffix != ".upriver":
            raise InputError(f"--out would overwrite {self.out}, which is not a .upriver file")
        if self.push is None:
            report_idle(changed(self), {"url": "without `push`", "data_dir": "without `push`"})
        else:
            check_push(ServiceOptions(self.url, self.data_dir), self.push)

    def deliver(self, model: "TrainedModel") -> None:
        from upriver.models.bundle.write import write_bundle
        from upriver.training.core.jobs import run_both

        draw = partial(_report_page, model, self.out.stem)
        page, bundle = run_both(draw, model.export_job(), model.structure)
        write_bundle(bundle, self.out)
        report = Path(f"{self.out}.html")
        report.write_text(page, encoding="utf-8")
        typer.echo(f"Wrote {self.out}, and its report {report}", err=True)
        typer.echo("\n".join(training_lines(model.manifest)))
        if self.push:
            push_bundle(ServiceOptions(self.url, self.data_dir), self.out, self.push)


def _report_page(model: "TrainedModel", title: str) -> str:
    with collection_paused():  # Matplotlib is slow to import
        from upriver.training.report.page import report_page

    return report_page(model, title)
