"""Where the bundles' bytes are kept: the interface, and a store in a folder."""

import errno
import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Protocol

from upriver.app.registry.errors import disk_errors

CHUNK_BYTES = 1 << 20


class Store(Protocol):
    def put(self, key: str, source: Path) -> None:
        """Store the file whole and durably, or not at all."""

    def fetch(self, key: str, sha256: str) -> Path | None:
        """A local file with that digest, or None if the stored one is missing or altered."""

    def read(self, key: str) -> Iterator[bytes]:
        """The stored bytes, or none if the file is missing."""

    def is_intact(self, key: str, sha256: str) -> bool:
        """Whether the store itself, and not a local copy, holds these bytes."""

    def delete(self, key: str) -> None: ...

    def sizes(self, prefix: str) -> dict[str, int]:
        """The size of each file whose key starts with `prefix`."""


class FolderStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, key: str, source: Path) -> None:
        partial = self._folder / f"{key}.{uuid.uuid4().hex}.partial"
        with disk_errors("the bundle"):
            self._folder.mkdir(parents=True, exist_ok=True)
            try:
                while True:
                    shutil.copyfile(source, partial)
                    with suppress(FileNotFoundError):  # `gc` took it for a crash's leftover
                        flush(partial)
                        partial.replace(self._folder / key)
                        break
            finally:
                partial.unlink(missing_ok=True)
            flush(self._folder)
            flush(self._folder.parent)

    def fetch(self, key: str, sha256: str) -> Path | None:
        return self._folder / key if self.is_intact(key, sha256) else None

    def read(self, key: str) -> Iterator[bytes]:
        path = self._folder / key
        with disk_errors("the bundle"), suppress(FileNotFoundError), path.open("rb") as file:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk

    def is_intact(self, key: str, sha256: str) -> bool:
        return has_digest(self._folder / key, sha256)

    def delete(self, key: str) -> None:
        with disk_errors("the bundle"):
            (self._folder / key).unlink(missing_ok=True)

    def sizes(self, prefix: str) -> dict[str, int]:
        return {path.name: found.st_size for path, found in files(self._folder, prefix).items()}


def has_digest(path: Path, sha256: str) -> bool:
    with disk_errors("the bundle"):
        try:
            found = path.stat()
            return _digest(path, (found.st_ino, found.st_size, found.st_mtime_ns)) == sha256
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.EIO):  # missing, or on a bad part of the disk
                return False
            raise


@lru_cache(1024)
def _digest(path: Path, _version: tuple[int, ...]) -> str:
    """A process reads a file again only once it has been changed or replaced."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files(folder: Path, prefix: str = "") -> dict[Path, os.stat_result]:
    """A folder's files, less those that another process removes meanwhile."""
    found = {}
    for path in folder.glob(f"{prefix}*"):
        with suppress(FileNotFoundError):
            found[path] = path.stat()
    return found


def flush(path: Path) -> None:
    """Make a file's bytes, or a folder's entries, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
