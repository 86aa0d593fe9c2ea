"""A bundle's network under ONNX Runtime. No other module imports that library."""

import os
from collections.abc import Mapping, Sequence

from upriver.models.arrays import Floats
from upriver.models.errors import BundleError

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import

import onnxruntime

# An arena keeps the working memory of its largest run. Shared, it does so once for all networks.
onnxruntime.create_and_register_allocator(
    onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    ),
    onnxruntime.OrtArenaCfg({}),
)


class OnnxRuntime:
    def __init__(self, network: bytes, *, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4  # errors reach the caller as exceptions
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.use_env_allocators", "1")
        # Weights stay out of the arena, so that unloading a network frees them.
        options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
        try:
            self._session = onnxruntime.InferenceSession(
                network, options, providers=["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            raise BundleError(f"ONNX Runtime cannot load the network: {error}") from error

    def run(self, inputs: Mapping[str, Floats], outputs: Sequence[str]) -> list[Floats]:
        try:
            answers: list[Floats] = self._session.run(outputs, inputs)
        except Exception as error:
            raise BundleError(f"the network fails when it runs: {error}") from error
        return answers
