"""A bundle's network under ONNX Runtime. No other module imports that library."""

import os
from collections.abc import Mapping, Sequence

import numpy as np

from upriver.models.arrays import Floats
from upriver.models.errors import BundleError, InputError

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import

import onnxruntime

# An arena keeps the working memory of its largest run. Shared, it does so once for all networks.
onnxruntime.create_and_register_allocator(
    onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    ),
    onnxruntime.OrtArenaCfg({}),
)

# TF32 would keep only three digits of each number.
_PROVIDERS = {
    "cpu": ("CPUExecutionProvider", {}),
    "cuda": ("CUDAExecutionProvider", {"use_tf32": 0}),
}


def onnx_has_cuda() -> bool:
    """Found by using it: the provider is listed even where its libraries are missing."""
    try:
        onnxruntime.OrtValue.ortvalue_from_shape_and_type([1], np.float32, "cuda", 0)
    except Exception:
        return False
    return True


class OnnxRuntime:
    library = "onnxruntime"

    def __init__(self, network: bytes, *, threads: int = 1, device: str = "cpu") -> None:
        self.device = device
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4  # errors reach the caller as exceptions
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.use_env_allocators", "1")
        # Weights stay out of the arena, so that unloading a network frees them.
        options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
        # On narrow features, this fused operator is slower than the two that it replaces.
        options.add_session_config_entry(
            "optimization.disable_specified_optimizers", "SkipLayerNormFusion"
        )
        try:
            self._session = onnxruntime.InferenceSession(
                network, options, providers=[_PROVIDERS[device]], enable_fallback=False
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            raise BundleError(f"ONNX Runtime cannot load the network: {error}") from error
        if _PROVIDERS[device][0] not in self._session.get_providers():  # it falls back to the CPU
            raise InputError("ONNX Runtime could not start CUDA: check the driver, CUDA and cuDNN")

    def run(self, inputs: Mapping[str, Floats], outputs: Sequence[str]) -> list[Floats]:
        try:
            answers: list[Floats] = self._session.run(outputs, inputs)
        except Exception as error:
            raise BundleError(f"the network fails when it runs: {error}") from error
        return answers
