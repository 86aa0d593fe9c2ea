"""The databases that people have: an old SQLite, and PostgreSQL behind a pooler."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.backends import pgbouncer
from upriver.app.registry.names import Reference

OLD_SQLITE = Path.home() / ".cache/upriver-old-sqlite/lib"


def test_reads_and_writes_pass_a_pooler_in_transaction_mode(
    database_url, open_registry, push, bundles
):
    with pgbouncer(database_url) as pooled:
        registry = open_registry(database_url=pooled)
        versions = [push(registry, content, alias="live")[0] for content in bundles[:8]]
        with ThreadPoolExecutor(4) as threads:
            assert (
                list(threads.map(registry.resolve, [Reference("river")] * 80))
                == [versions[-1]] * 80
            )


@pytest.mark.skipif(not OLD_SQLITE.exists(), reason="needs SQLite 3.34, as `.ci/services` provides")
def test_the_registry_works_on_the_sqlite_of_rhel_9():
    # The usual library comes second, for the newer functions that Python was built to expect.
    libraries = [OLD_SQLITE / "libsqlite3.so.0", *Path("/usr/lib").glob("*/libsqlite3.so.0")]

    def python(*arguments):
        env = os.environ | {"LD_PRELOAD": " ".join(map(str, libraries))}
        env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # they take longer to load than these tests run
        return subprocess.run([sys.executable, *arguments], env=env, capture_output=True, text=True)

    if not python("-c", "import sqlite3; print(sqlite3.sqlite_version)").stdout.startswith("3.34"):
        pytest.skip("this Python cannot be given another SQLite")
    file = Path(__file__).with_name("test_registry.py")
    tests = python("-m", "pytest", "-p", "xdist", file, "-k", "sqlite and alias")
    assert tests.returncode == 0, tests.stdout
