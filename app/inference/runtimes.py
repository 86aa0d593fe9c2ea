"""Which runtime runs a bundle on which device, and with how many threads."""

import logging
import math
import os
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from upriver.models.arrays import Floats
from upriver.models.bundle.bundle import Bundle
from upriver.models.bundle.onnx_runtime import OnnxRuntime, onnx_has_cuda
from upriver.models.bundle.pruning import pruned
from upriver.models.bundle.runtime import Runtime, replay_probes
from upriver.models.errors import InputError, quoted

log = logging.getLogger(__name__)

# Below this, handing work to other threads costs more than the work.
_THREADED_FROM_NODES = 2_000
# A pruned copy holds its weights again, so only a small network gets one.
_LARGEST_PRUNED_BYTES = 1 << 20
_CPU_ROWS_PER_RUN = 192
_CPU_VALUES_PER_RUN = 1 << 17
_GPU_VALUES_PER_RUN = 1 << 21
_CGROUP = Path("/sys/fs/cgroup")


def require_device(device: str) -> None:
    if device not in ("cpu", "cuda"):
        raise InputError(f"the device must be 'cpu' or 'cuda', not {quoted(device)}")
    if device == "cuda" and not (_torch_has_cuda() or onnx_has_cuda()):
        raise InputError(
            "CUDA was asked for, but neither torch nor ONNX Runtime finds a GPU here: check the "
            'driver and install a CUDA build of either, or use `device="cpu"`'
        )


def open_runtime(bundle: Bundle, device: str, threads: int | None) -> Runtime:
    """A runtime that has passed the bundle's probes."""
    require_device(device)
    if device == "cuda" and _torch_has_cuda():
        return open_torch_or_onnx(bundle, device, threads)
    return _open_onnx(bundle, device, threads)


def open_torch_or_onnx(bundle: Bundle, device: str, threads: int | None = None) -> Runtime:
    """Torch needs the network's classes, which change between releases. ONNX needs none."""
    from upriver.app.inference.torch_runtime import TorchRuntime

    try:
        runtime = TorchRuntime(bundle, device)
        replay_probes(bundle, runtime)
    except Exception as error:  # a network whose classes have changed can fail in any way
        device = device if device == "cpu" or onnx_has_cuda() else "cpu"
        log.warning(
            "This bundle runs under ONNX Runtime on %s, as torch cannot run it: %s",
            device,
            error,
        )
        return _open_onnx(bundle, device, threads)
    return runtime


def _open_onnx(bundle: Bundle, device: str, threads: int | None) -> Runtime:
    large = len(bundle.graph) >= _THREADED_FROM_NODES
    threads = (threads or cpu_quota()) if large else 1
    runtime = OnnxRuntime(bundle.onnx, threads=threads, device=device)
    replay_probes(bundle, runtime)
    small = not large and len(bundle.onnx) <= _LARGEST_PRUNED_BYTES
    if small and "lower" in bundle.manifest.outputs:
        return _IntervalOnDemand(runtime, bundle)
    return runtime


class _IntervalOnDemand:
    """In a small network the interval costs as much as the answer, and is seldom asked for."""

    def __init__(self, whole: OnnxRuntime, bundle: Bundle) -> None:
        self.library, self.device = whole.library, whole.device
        self._whole, self._answer = whole, bundle.manifest.outputs[0]
        self._answer_only = OnnxRuntime(pruned(bundle.onnx, self._answer), device=whole.device)
        replay_probes(bundle, self._answer_only, [self._answer])

    def run(self, inputs: Mapping[str, Floats], outputs: Sequence[str]) -> list[Floats]:
        alone = len(outputs) == 1 and outputs[0] == self._answer
        return (self._answer_only if alone else self._whole).run(inputs, outputs)


def _torch_has_cuda() -> bool:
    return find_spec("torch") is not None and import_module("torch").cuda.is_available()


def rows_per_run(row_values: int, device: str) -> int:
    """A network's working memory is many times its input, so a long batch runs in pieces.

    A CPU is quickest on pieces that stay in its cache.
    """
    if device == "cpu":
        return max(1, min(_CPU_ROWS_PER_RUN, _CPU_VALUES_PER_RUN // row_values))
    return max(1, _GPU_VALUES_PER_RUN // row_values)


def cpu_quota(cgroup: Path = _CGROUP) -> int:
    """The cores that this process may use. In a container that is fewer than the host has."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # v2, v1
        if (cgroup / files[0]).exists():
            quota, period = " ".join((cgroup / file).read_text() for file in files).split()
            if quota.isdigit():
                return min(cores, math.ceil(int(quota) / int(period)))
    return cores
