"""`upriver push`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option


def push(
    bundle: Annotated[Path, Argument(help="The .upriver file.", exists=True, dir_okay=False)],
    name: Annotated[str, Argument(help="The model's name in the registry.")],
    alias: Annotated[str | None, Option(help="Point this alias at the new version.")] = None,
    url: Annotated[
        str | None, Option(help="The service.  [default: http://127.0.0.1:8000]")
    ] = None,
    data_dir: Annotated[
        Path | None, Option(help="Where a local service saved its token.  [default: ~/.upriver]")
    ] = None,
) -> None:
    """Upload a bundle to a running service, as a model's next version."""
    push_bundle(bundle, name, alias, url, data_dir)


def push_bundle(
    path: Path,
    name: str,
    alias: str | None = None,
    url: str | None = None,
    data_dir: Path | None = None,
) -> None:
    from upriver.app.client.client import Client
    from upriver.app.settings import Settings

    with Client.from_settings(Settings.load(url=url, data_dir=data_dir)) as client:
        upload = client.upload(path, name, alias=alias)
    typer.echo(f"{upload.name}@{upload.version}")
    if upload.created and upload.version > 1 and alias is None:
        typer.echo("No alias was moved. To serve this version, push with --alias live.", err=True)
