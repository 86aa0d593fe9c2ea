"""`upriver push`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from upriver.app.cli.option_groups import option_groups
from upriver.app.cli.service_options import Force, ServiceOptions
from upriver.app.registry.names import check_name


@option_groups
def push(
    *,
    bundle: Annotated[Path, Argument(help="The .upriver file.", exists=True, dir_okay=False)],
    name: Annotated[str, Argument(help="The model's name in the registry.")],
    alias: Annotated[str | None, Option(help="Point this alias at the new version.")] = None,
    force: Force = False,
    service: ServiceOptions,
) -> None:
    """Upload a bundle to a service, as a model's next version.

    \b
    Example:
      upriver push river.upriver river --alias live
    """
    push_bundle(service, bundle, name, alias, force)


def check_push(service: ServiceOptions, name: str) -> None:
    """Find out what would stop an upload, before its bundle is made."""
    from upriver.app.client import ServiceError

    check_name(name)
    with service.connect() as client:
        try:
            next(client.models(), None)
        except ServiceError as error:  # the service may yet be started
            typer.echo(f"The service cannot take the upload yet: {error}", err=True)


def push_bundle(
    service: ServiceOptions, path: Path, name: str, alias: str | None = None, force: bool = False
) -> None:
    with service.connect() as client:
        upload = client.push(path, name, alias=alias, force=force)
    typer.echo(f"{upload.name}@{upload.version}")
    if upload.version > 1 and alias is None:
        hint = f"upriver models promote {upload.name} {upload.version}"
        typer.echo(f"No alias was moved. To make it live: {hint}", err=True)
