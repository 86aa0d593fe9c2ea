"""How much evidence a series holds, where its nodes move together and its rows follow on."""

from torch import Tensor

_NODES_SAMPLED = 64


def independent_nodes(series: Tensor) -> float:
    """How many unrelated nodes would say as much as `[rows, nodes]`, which has no gaps."""
    moving = series[:, series.std(dim=0) > 1e-3]
    if moving.shape[1] < 2:
        return 1.0
    sample = moving[:, :: -(-moving.shape[1] // _NODES_SAMPLED)]
    nodes = sample.shape[1]
    shared = (sample.T.corrcoef().square().sum() - nodes) / (nodes * (nodes - 1))
    beyond_chance = max(0.0, float(shared) - 1 / len(series))
    return moving.shape[1] / (1 + (moving.shape[1] - 1) * beyond_chance)


def rows_in_a_case(series: Tensor) -> float:
    """How many successive rows say no more than a single fresh one."""
    memory = float((series[1:] * series[:-1]).sum() / series.square().sum().clamp(min=1e-20))
    return max(1.0, (1 + memory) / (1 - memory + 1e-6))
