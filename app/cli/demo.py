"""`upriver demo`."""

import json
import logging
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from upriver.app.cli.service_options import DataDir, Port
from upriver.training.garbage_collection import lasting_imports

if TYPE_CHECKING:
    from upriver.app.settings import Settings
    from upriver.training.synthetic.demo import DemoModel


def demo(
    port: Port = None,
    data_dir: DataDir = None,
    out: Annotated[Path | None, Option(help="Only write the bundles, to this folder.")] = None,
) -> None:
    """Train small models on generated data, and serve them."""
    from upriver.app.api.server import listen, run_server
    from upriver.app.registry.registry import require_posix
    from upriver.app.settings import Settings

    if out is not None:
        out.mkdir(parents=True, exist_ok=True)
        _train(out)
        return
    require_posix()
    settings = Settings.load(port=port, data_dir=data_dir)
    listen(settings).close()  # a taken port is refused before the training
    with tempfile.TemporaryDirectory() as folder:
        models = _train(Path(folder))
        _register(Path(folder), models, settings)
    run_server(settings, on_ready=lambda url: typer.echo("\n".join(_requests_to_try(url, models))))


def _train(folder: Path) -> list["DemoModel"]:
    typer.echo("Training small models on generated data ...", err=True)
    from upriver.training.core.workers import early_worker

    logging.getLogger("upriver.training").setLevel(logging.ERROR)  # advice on data that is ours
    trained = []
    with early_worker():
        with lasting_imports():
            from upriver.training.synthetic.demo import demo_models, save_demo_models

        for one in demo_models():
            typer.echo(f"  {one.name}: {one.model.manifest.architecture.name}", err=True)
            trained.append(one)
        typer.echo("Exporting them ...", err=True)
        save_demo_models(trained, folder)
    return trained


def _register(folder: Path, models: Sequence["DemoModel"], settings: "Settings") -> None:
    from upriver.app.alerts.record import record_incident
    from upriver.app.registry.registry import Registry
    from upriver.training.synthetic.demo_shop import ALERTED

    registry = Registry.open(settings.data_dir, settings.database_url, settings.store_url)
    for bundle in sorted(folder.iterdir()):
        with registry.receive() as upload:
            upload.write(bundle.read_bytes())
            registry.add_version(bundle.stem, upload, alias="live", actor="demo")
    for one in models:
        if shop := one.incident:
            readings = {"during": shop.during, "before": shop.before}
            record_incident(registry, one.name, alerted=[ALERTED], title="HighLatency", **readings)
    registry.close()


def _requests_to_try(url: str, models: Sequence["DemoModel"]) -> Iterator[str]:
    from upriver.models.bundle.contracts import ROUTES

    yield f"\nThe console is at {url}, and the API reference at {url}/docs. Stop with Ctrl-C."
    for one in models:
        route = ROUTES[one.model.manifest.task]
        yield f"\n# {one.question}"
        if one.incident:  # its tables would fill the screen
            yield f"curl {url}/v1/incidents"
            continue
        yield (
            f"curl {url}/v1/models/{one.name}/{route} -H 'Content-Type: application/json' "
            f"-d {shlex.quote(json.dumps(one.request))}"
        )
