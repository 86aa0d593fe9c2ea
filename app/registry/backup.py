"""Backup and restore. A backup is itself a registry, on SQLite and a folder."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row, Table, select

from upriver.app.registry.catalogue import to_version
from upriver.app.registry.errors import ConflictError, NotFoundError, disk_errors
from upriver.app.registry.registry import BUNDLES_FOLDER, CATALOGUE_FILE, Registry
from upriver.app.registry.schema import aliases, audit, models, state, versions
from upriver.app.registry.store import flush
from upriver.models.errors import InputError

_TABLES = (models, versions, aliases, audit)  # each after those that it refers to

Snapshot = dict[Table, list[Row[Any]]]


def back_up(registry: Registry, folder: Path) -> int:
    """Copy one moment of a registry to a new folder. Return the number of versions."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty: back up to a new folder")
    with disk_errors("the backup"):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as name:
            partial = Path(name)
            (partial / BUNDLES_FOLDER).mkdir()
            with closing(Registry.open(partial)) as backup:
                snapshot, keys = _copy_bundles(registry, backup)
                with backup.database.write() as connection:
                    _insert(connection, snapshot, keys)
            for part in (BUNDLES_FOLDER, CATALOGUE_FILE):  # without the last, it is no backup
                (partial / part).rename(folder / part)
                flush(folder)
    return len(snapshot[versions])


def restore(folder: Path, registry: Registry, *, actor: str) -> int:
    """Fill an empty registry from a backup, wholly or not at all. Return the number of versions."""
    if not (folder / CATALOGUE_FILE).is_file():
        raise InputError(f"{folder} is not a whole backup: it has no {CATALOGUE_FILE}")
    with registry.database.read() as connection:
        _require_empty(connection)
    revision = registry.changes().revision
    # A copy of the catalogue is opened, and migrated if it is old, so the backup may be read-only.
    with tempfile.TemporaryDirectory() as copy:
        for file in folder.glob(f"{CATALOGUE_FILE}*"):
            shutil.copyfile(file, Path(copy, file.name))
        with closing(Registry.open(Path(copy), store_url=str(folder / BUNDLES_FOLDER))) as backup:
            snapshot, keys = _copy_bundles(backup, registry)
    with registry.writing(actor) as writer:
        _require_empty(writer.connection)
        if writer.swept_since(revision):
            raise ConflictError("`gc` ran during the restore: restore again")
        _insert(writer.connection, snapshot, keys)
        writer.record("restore")
    return len(snapshot[versions])


def _copy_bundles(source: Registry, target: Registry) -> tuple[Snapshot, dict[str, str]]:
    """The source's rows at one moment, and for each of their keys its key in the target."""
    keys: dict[str, str] = {}
    while True:
        with source.database.write() as connection:  # holds other writes off while it reads
            snapshot = {table: list(connection.execute(table.select())) for table in _TABLES}
        try:
            for version in map(to_version, snapshot[versions]):
                if version.key not in keys:
                    key = target.new_key()
                    target.store.put(key, source.bundle_path(version))
                    keys[version.key] = key
        except NotFoundError:
            continue  # deleted since that moment, so take a later one
        return snapshot, keys


def _insert(connection: Connection, snapshot: Snapshot, keys: dict[str, str]) -> None:
    connection.execute(audit.delete())  # an empty registry's log can only tell of `gc`
    for table, rows in snapshot.items():
        values = [row._asdict() for row in rows]
        if table is versions:
            values = [row | {"key": keys[row["key"]]} for row in values]
        if values:
            connection.execute(table.insert(), values)
    connection.execute(state.update().values(revision=len(snapshot[audit])))


def _require_empty(connection: Connection) -> None:
    if connection.scalar(select(models.c.name).limit(1)) is not None:
        raise ConflictError("this registry already has models: restore into an empty one")
