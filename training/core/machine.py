"""The cores and memory that this process may use. They are known before torch is imported."""

import os
from contextlib import suppress
from pathlib import Path

import loky
import psutil

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def usable_cores() -> int:
    """Within a container's quota, and within `OMP_NUM_THREADS`."""
    cores: int = loky.cpu_count()
    threads = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(threads)) if threads.isdigit() else cores


def usable_memory() -> int:
    """In bytes: the least of the machine's, the container's and the process's."""
    limits = [psutil.virtual_memory().total]
    with suppress(ImportError):  # Windows has no such limits
        import resource

        limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    texts = (path.read_text().strip() for path in map(Path, _CGROUP_LIMITS) if path.exists())
    limits += [int(text) for text in texts if text.isdigit()]
    return min(limit for limit in limits if limit > 0)
