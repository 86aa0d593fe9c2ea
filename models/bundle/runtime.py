"""What runs a bundle's network, and the check that it does so as training did."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from upriver.models.arrays import Floats
from upriver.models.bundle.bundle import Bundle
from upriver.models.errors import BundleError

PROBE_TOLERANCE = 1e-3
# What stands at every node of a context input that was not given.
ABSENT_CONTEXT = {"baseline": np.nan, "alerted": 0.0}


class Runtime(Protocol):
    def run(self, inputs: Mapping[str, Floats], outputs: Sequence[str]) -> list[Floats]:
        """Run `signal` and any context inputs, each `[batch, nodes]`. Safe across threads."""
        ...


def replay_probes(bundle: Bundle, runtime: Runtime) -> None:
    """Raise `BundleError` unless `runtime` gives the outputs that training saw."""
    manifest, probes = bundle.manifest, bundle.probes
    input_names = ("signal", *manifest.context)
    rows = len(np.atleast_1d(probes.get("signal", ())))
    for name in (*input_names, *manifest.outputs):
        shape = (rows, 1 if name == "unusual" else len(manifest.nodes))
        probe = probes.get(name)
        if probe is None or not rows or probe.shape != shape or probe.dtype != np.float32:
            raise BundleError(f"the probes need `{name}` as float32 of shape {list(shape)}")
    # A lone row and a whole batch, because a network could be fixed to one batch size.
    for batch in (slice(1), slice(None)):
        inputs = {name: probes[name][batch] for name in input_names}
        answers = runtime.run(inputs, manifest.outputs)
        for name, answer in zip(manifest.outputs, answers, strict=True):
            if not _agree(answer, probes[name][batch], scale=np.abs(probes[name]).max()):
                raise BundleError(f"the network's `{name}` differs from what training saw")


def _agree(answer: Floats, expected: Floats, scale: float) -> bool:
    if answer.shape != expected.shape or answer.dtype != expected.dtype:
        return False
    return bool(np.isfinite(scale) and np.abs(answer - expected).max() <= PROBE_TOLERANCE * scale)
