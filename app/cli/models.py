"""`upriver models`: the registry of a running service."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from upriver.app.cli.option_groups import option_groups
from upriver.app.cli.scores import metric_name, score_lines
from upriver.app.cli.service_options import Force, ServiceOptions
from upriver.models.errors import InputError

if TYPE_CHECKING:
    from upriver.app.api.schemas import VersionLine

model_commands = typer.Typer(
    help="List, promote and fetch a service's models.", no_args_is_help=True
)

Name = Annotated[str, Argument(help="The model's name.")]
Ref = Annotated[str, Argument(help="NAME, NAME@ALIAS or NAME@3.")]
Alias = Annotated[str, Option(help="The alias to move.")]


@model_commands.command("list")
@option_groups
def list_models(*, service: ServiceOptions) -> None:
    """List each model's live version, or else its latest, and its aliases."""
    with service.connect() as client:
        for model in client.models():
            shown = model.live or model.latest
            latest = f" (latest {model.latest.version})" if shown != model.latest else ""
            typer.echo(f"{_line(model.name, shown)}  {_aliases(model.aliases)}{latest}")


@model_commands.command()
@option_groups
def show(*, reference: Ref, service: ServiceOptions) -> None:
    """Show a model's versions and aliases, and one version's scores."""
    with service.connect() as client:
        model = client.describe(reference)
    for version in model.versions:
        typer.echo(_line(model.name, version))
    typer.echo(f"Aliases: {_aliases(model.aliases)}\n\n{model.name}@{model.version}")
    typer.echo("\n".join(score_lines(model)))


@model_commands.command()
@option_groups
def promote(
    *,
    name: Name,
    version: int,
    alias: Alias = "live",
    force: Force = False,
    service: ServiceOptions,
) -> None:
    """Point an alias at a version."""
    with service.connect() as client:
        client.promote(name, version, alias, force=force)
    typer.echo(f"{name}@{alias} is now version {version}")


@model_commands.command()
@option_groups
def rollback(
    *, name: Name, alias: Alias = "live", force: Force = False, service: ServiceOptions
) -> None:
    """Undo an alias's last move."""
    with service.connect() as client:
        version = client.roll_back(name, alias, force=force)
    typer.echo(f"{name}@{alias} is now version {version}")


@model_commands.command()
@option_groups
def history(*, name: Name, service: ServiceOptions) -> None:
    """List the writes to a model, the newest first."""
    with service.connect() as client:
        for entry in client.history(name):
            what = " ".join(str(part) for part in (entry.alias, entry.version) if part)
            typer.echo(f"{entry.at:%Y-%m-%d %H:%M:%S %Z}  {entry.action} {what}  by {entry.actor}")


@model_commands.command()
@option_groups
def download(
    *,
    reference: Ref,
    out: Annotated[Path, Option(help="The file to write.", dir_okay=False)],
    service: ServiceOptions,
) -> None:
    """Save a version's bundle."""
    with service.connect() as client:
        client.download(reference, out)
    typer.echo(f"Saved {reference} to {out}", err=True)


@model_commands.command()
@option_groups
def delete(
    *, reference: Annotated[str, Argument(help="NAME@3 or NAME@ALIAS.")], service: ServiceOptions
) -> None:
    """Delete a version that no alias points at, or else an alias."""
    name, _, selector = reference.partition("@")
    if not selector:
        raise InputError(f"say what to delete: a version, as {name}@3, or an alias, as {name}@live")
    with service.connect() as client:
        if selector.isdecimal():
            client.delete_version(name, int(selector))
        else:
            client.delete_alias(name, selector)
    typer.echo(f"Deleted {reference}", err=True)


def _line(name: str, version: "VersionLine") -> str:
    scores = version.scores
    score = f"{metric_name(scores.metric)} {scores.model:.4g}" if scores else "no score"
    return (
        f"{f'{name}@{version.version}':<24} {version.created_at:%Y-%m-%d}  {version.task:<9}  "
        f"{version.nodes:>7,} nodes  {score:<21}  {version.architecture}"
    )


def _aliases(aliases: dict[str, int]) -> str:
    return ", ".join(f"{alias}={version}" for alias, version in aliases.items())
