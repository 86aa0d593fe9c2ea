"""Running a sparse schedule in torch, on the CPU or on CUDA."""

import uuid
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from upriver.models.graph.schedule import Schedule

# The ONNX operator that stands for a sweep until training/lowering.py spells it out.
PLACEHOLDER_DOMAIN = "upriver"


class Sweep(nn.Module):
    """Applies a schedule to `[nodes, columns]`. Gradients come from `differentiably`."""

    columns: Tensor
    weights: Tensor
    offsets: Tensor
    rows: Tensor | None

    def __init__(self, schedule: Schedule) -> None:
        super().__init__()
        self.schedule = schedule
        self.key = uuid.uuid4().hex  # tracing sees proxies of modules, so `id` would not do
        matrix, steps = schedule.matrix, schedule.steps
        starts = matrix.indptr.astype(np.int32)
        self._entries = [slice(int(starts[step.start]), int(starts[step.stop])) for step in steps]
        offsets = starts[:-1].copy()
        for step, entries in zip(steps, self._entries, strict=True):
            offsets[step] -= entries.start
        arrays = {
            "columns": matrix.indices.astype(np.int32),
            "weights": matrix.data.astype(np.float32),
            "offsets": offsets,
            "rows": schedule.rows,
        }
        for name, array in arrays.items():
            tensor = None if array is None else torch.as_tensor(array)
            self.register_buffer(name, tensor, persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        columns, offsets, rows = self.columns, self.offsets, self.rows
        weights = self.weights.to(values.dtype)

        def product(values: Tensor, step: slice, entries: slice) -> Tensor:
            # A weighted bag of rows is a CSR product. This kernel is the faster one on the CPU,
            # and on CUDA it needs no workspace and never waits, so a CUDA graph can hold it.
            return nn.functional.embedding_bag(
                columns[entries],
                values,
                offsets[step],
                mode="sum",
                per_sample_weights=weights[entries],
            )

        if rows is None:
            return product(values.detach().contiguous(), slice(None), slice(None))
        values = values.detach().clone(memory_format=torch.contiguous_format)
        for step, entries in zip(self.schedule.steps, self._entries, strict=True):
            values.index_copy_(0, rows[step], product(values, step, entries))
        return values


def differentiably(sweep: Sweep, transpose: Sweep, values: Tensor) -> Tensor:
    """`sweep(values)`. It is linear, so the backward pass is its transpose and saves nothing."""
    if torch.onnx.is_in_onnx_export():
        return torch.onnx.ops.symbolic(
            f"{PLACEHOLDER_DOMAIN}::Sweep",
            [values],
            {"key": sweep.key},
            dtype=values.dtype,
            shape=(transpose.schedule.matrix.shape[1], values.shape[1]),
            version=1,
        )
    result: Tensor = _Linear.apply(sweep, transpose, values)  # type: ignore[no-untyped-call]
    return result


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, sweep: Sweep, transpose: Sweep, values: Tensor) -> Tensor:
        context.sweeps = transpose, sweep
        return sweep.forward(values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, None, Tensor]:
        transpose, sweep = context.sweeps
        return None, None, differentiably(transpose, sweep, gradient)
