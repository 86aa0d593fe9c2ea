"""The factored DCN against the poster's dense K×N×N form, on one thread.

Both have two layers, 32 features, all 200 shifts and the same weights, and must agree before they
are timed. The dense form is equation 5 as written: shift the features with each `T_k`, multiply by
`Θ_k`, and sum. A training step is the forward pass, the backward pass and Adam, on 25 signals.
"""

import copy
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.report import Figure, report, seconds_per_call
from upriver.models.bundle.onnx_runtime import OnnxRuntime
from upriver.models.graph.shifts import shift_operator
from upriver.models.nn.dcn import Dcn
from upriver.models.nn.structure import Structure
from upriver.training.export import to_onnx
from upriver.training.protocol import random_dag

NODES = 200


class DenseDcn(nn.Module):
    def __init__(self, factored: Dcn, structure: Structure) -> None:
        super().__init__()
        graph, factors = structure.graph, structure.factors()
        shifts = np.stack([shift_operator(graph, factors, k).toarray() for k in range(len(graph))])
        self.register_buffer("shifts", torch.tensor(shifts).unsqueeze(1))
        self.layers = copy.deepcopy(factored.layers)

    def forward(self, signal: Tensor) -> Tensor:
        features = signal.unsqueeze(2)
        for depth, layer in enumerate(self.layers):
            shifted = self.shifts @ (features.relu() if depth else features)
            features = (shifted @ layer.coefficients.unsqueeze(1)).sum(dim=0) + layer.bias
        return features.squeeze(2)


def training_seconds(network: nn.Module) -> float:
    optimiser = torch.optim.Adam(network.parameters(), 1e-6, fused=True)
    signal, target = torch.randn(2, 25, NODES)

    def step() -> None:
        optimiser.zero_grad()
        nn.functional.mse_loss(network(signal), target).backward()
        optimiser.step()

    return seconds_per_call(step)


def compared(what: str, target: float, factored: float, dense: float) -> Figure:
    detail = f"{factored * 1e3:.3g} ms against {dense * 1e3:.3g} ms"
    return Figure(f"{what}, times faster", dense / factored, "≥", target, detail)


def figures() -> Iterator[Figure]:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    structure = Structure(random_dag(np.random.default_rng(0), NODES, 0.2))
    factored = Dcn(structure, shifts=range(NODES))
    networks = factored, DenseDcn(factored, structure)
    example = {"signal": torch.randn(2, NODES)}
    runtimes = [OnnxRuntime(to_onnx(network.eval(), example, ["y"])) for network in networks]

    for batch, target in ((1, 120), (64, 400)):
        inputs = {"signal": torch.randn(batch, NODES).numpy()}
        np.testing.assert_allclose(*(r.run(inputs, ["y"])[0] for r in runtimes), atol=1e-3)
        seconds = [seconds_per_call(lambda r=r, x=inputs: r.run(x, ["y"])) for r in runtimes]
        yield compared(f"Exported, batch {batch}", target, *seconds)
    yield compared("Training step", 150, *map(training_seconds, networks))


if __name__ == "__main__":
    report(figures())
