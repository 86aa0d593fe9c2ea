"""Running a sparse schedule in torch, on the CPU or on CUDA."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy.sparse import safely_cast_index_arrays
from torch import Tensor, nn

from upriver.models.graph.schedule import Schedule

# The ONNX operator that stands for a sweep until training/export/sparse_ops.py spells it out.
PLACEHOLDER_DOMAIN = "upriver"
_AS_PLACEHOLDERS = ContextVar("as_placeholders", default=False)


@contextmanager
def sweeps_as_placeholders() -> Iterator[None]:
    """For our own export only. In any other, a placeholder would give zeros."""
    before = _AS_PLACEHOLDERS.set(True)
    try:
        yield
    finally:
        _AS_PLACEHOLDERS.reset(before)


class Sweep(nn.Module):
    """Applies a schedule to `[nodes, columns]`. Gradients come from `differentiably`."""

    columns: Tensor
    weights: Tensor
    offsets: Tensor
    rows: Tensor | None

    def __init__(self, schedule: Schedule) -> None:
        super().__init__()
        self.key = uuid.uuid4().hex  # tracing sees proxies of modules, so `id` would not do
        matrix, steps = schedule.matrix.astype(np.float32), schedule.steps
        matrix.indices, matrix.indptr = safely_cast_index_arrays(matrix, np.int32)
        self.schedule = replace(schedule, matrix=matrix)  # on the CPU the buffers share its arrays
        starts = matrix.indptr[[step.start for step in steps]]
        self._sizes = [step.stop - step.start for step in steps]
        self._entries: list[int] = np.diff(starts, append=matrix.nnz).tolist()
        arrays = {
            "columns": matrix.indices,
            "weights": matrix.data,
            "offsets": matrix.indptr[:-1] - starts.repeat(self._sizes),
            "rows": schedule.rows,
        }
        for name, array in arrays.items():
            tensor = None if array is None else torch.as_tensor(array)
            self.register_buffer(name, tensor, persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        parts = zip(
            self.columns.split_with_sizes(self._entries),
            self.offsets.split_with_sizes(self._sizes),
            self.weights.to(values.dtype).split_with_sizes(self._entries),
            strict=True,
        )
        if self.rows is None:
            return _product(values.detach().contiguous(), *next(parts))
        values = values.detach().clone(memory_format=torch.contiguous_format)
        for rows, part in zip(self.rows.split_with_sizes(self._sizes), parts, strict=True):
            values.index_copy_(0, rows, _product(values, *part))
        return values


def _product(values: Tensor, columns: Tensor, offsets: Tensor, weights: Tensor) -> Tensor:
    """A CSR product is a weighted sum of bags of rows.

    That kernel is faster than `torch.sparse`, and a CUDA graph can hold it. Its wrapper in
    `nn.functional` would take as long as a small step.
    """
    return torch.embedding_bag(values, columns, offsets, per_sample_weights=weights)[0]


def differentiably(sweep: Sweep, transpose: Sweep, values: Tensor) -> Tensor:
    """`sweep(values)`. It is linear, so the backward pass is its transpose and saves nothing."""
    if torch.compiler.is_exporting() and _AS_PLACEHOLDERS.get():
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
