"""A bundle's network under ONNX Runtime. No other module imports that library."""

import os
from collections.abc import Mapping, Sequence

from upriver.models.arrays import Floats
from upriver.models.errors import BundleError

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import

import onnxruntime


class OnnxRuntime:
    def __init__(self, network: bytes, *, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4  # errors reach the caller as exceptions
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(
                network, options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            raise BundleError(f"ONNX Runtime cannot load the network: {error}") from error

    def run(self, inputs: Mapping[str, Floats], outputs: Sequence[str]) -> list[Floats]:
        answers: list[Floats] = self._session.run(outputs, inputs)
        return answers
