"""`upriver registry`: upkeep, done directly on the catalogue and the store."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

if TYPE_CHECKING:
    from upriver.app.registry.registry import Registry

ACTOR = "command line"

DataDir = Annotated[Path | None, Option(help="The service's data folder.  [default: ~/.upriver]")]

registry_commands = typer.Typer(
    help="Check, clean, back up and restore a registry.\n\n"
    "UPRIVER_DATABASE_URL and UPRIVER_STORE_URL choose it, as they do for `upriver serve`.",
    no_args_is_help=True,
)


@registry_commands.command()
def check(data_dir: DataDir = None) -> None:
    """Compare every stored bundle with its digest."""
    from upriver.app.registry import maintenance
    from upriver.app.registry.errors import DamagedError

    with _opened(data_dir) as registry:
        findings = maintenance.check(registry)
    typer.echo(f"Versions checked: {findings.checked:,}")
    if findings.orphans:
        typer.echo(f"Unused files, which `upriver registry gc` removes: {_total(findings.orphans)}")
    for version in findings.damaged:
        typer.echo(f"Missing or altered: {version} (SHA-256 {version.sha256})")
    if findings.damaged:
        raise DamagedError("the registry is damaged: push the same files again to mend it")


@registry_commands.command()
def gc(data_dir: DataDir = None) -> None:
    """Remove the files that crashes left behind."""
    from upriver.app.registry.maintenance import collect_garbage

    with _opened(data_dir) as registry:
        typer.echo(f"Unused files removed: {_total(collect_garbage(registry, actor=ACTOR))}")


@registry_commands.command()
def backup(
    folder: Annotated[Path, Argument(help="A new or empty folder.", file_okay=False)],
    data_dir: DataDir = None,
) -> None:
    """Copy every version, alias and audit entry to a folder."""
    from upriver.app.registry.backup import back_up

    with _opened(data_dir) as registry:
        typer.echo(f"Versions backed up: {back_up(registry, folder):,}")


@registry_commands.command()
def restore(
    folder: Annotated[Path, Argument(help="A backup.", exists=True, file_okay=False)],
    data_dir: DataDir = None,
) -> None:
    """Fill an empty registry from a backup."""
    from upriver.app.registry import backup

    with _opened(data_dir, create=True) as registry:
        typer.echo(f"Versions restored: {backup.restore(folder, registry, actor=ACTOR):,}")


@registry_commands.command()
def migrate(data_dir: DataDir = None) -> None:
    """Create the catalogue's tables, or bring them up to date."""
    with _opened(data_dir, create=True):
        typer.echo("The catalogue is up to date.")


@contextmanager
def _opened(data_dir: Path | None, *, create: bool = False) -> Iterator["Registry"]:
    from upriver.app.registry.registry import CATALOGUE_FILE, Registry
    from upriver.app.settings import Settings
    from upriver.models.errors import InputError

    settings = Settings.load(data_dir=data_dir)
    # A mistyped folder must not pass its check, or yield an empty backup.
    if not (create or settings.database_url or (settings.data_dir / CATALOGUE_FILE).exists()):
        raise InputError(
            f"there is no registry in {settings.data_dir}: give --data-dir or UPRIVER_DATABASE_URL"
        )
    opened = Registry.open(settings.data_dir, settings.database_url, settings.store_url)
    with closing(opened) as registry:
        yield registry


def _total(sizes: dict[str, int]) -> str:
    return f"{len(sizes):,} ({sum(sizes.values()):,} bytes)"
