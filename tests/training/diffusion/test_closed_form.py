import numpy as np
import pytest
import torch

from tests.support.oracles import dense_shifts, shuffled_dag
from upriver.models.nn.structure import Structure
from upriver.training.core.rows import Rows
from upriver.training.diffusion.candidates.closed_form import FilterForm


def rows_of(inputs, outputs):
    inputs, outputs = (torch.tensor(table, dtype=torch.float32) for table in (inputs, outputs))
    return Rows(inputs, outputs, torch.ones_like(outputs))


@pytest.mark.parametrize("seed", range(3))
def test_it_is_the_least_squares_sum_of_shifts(seed):
    graph = shuffled_dag(seed)
    inputs, outputs = np.random.default_rng(seed).normal(size=(2, 30, len(graph)))
    design = np.einsum("kij,mj->mik", dense_shifts(graph), inputs).reshape(-1, len(graph))
    expected = design @ np.linalg.lstsq(design, outputs.ravel())[0]

    rows = rows_of(inputs, outputs)
    fitted = FilterForm(driven=False, offset=False, penalty=1e-9).fit(Structure(graph), rows)
    np.testing.assert_allclose(fitted(rows.inputs).detach().ravel(), expected, atol=1e-3)


@pytest.mark.parametrize("nodes", [12, 1_100], ids=["dense", "sparse"])
def test_a_driven_filter_spreads_causes_above_any_level(nodes):
    graph, random = shuffled_dag(0, nodes, 2 / nodes), np.random.default_rng(0)
    causes = random.normal(5, 1, (40, nodes))
    fourier = np.eye(nodes) - graph.adjacency().toarray()
    spread = np.linalg.solve(fourier, (causes * random.uniform(1, 2, nodes)).T).T + 7

    rows = rows_of(causes, spread)
    fitted = FilterForm(driven=True, offset=True, penalty=1e-6).fit(Structure(graph), rows[:30])
    np.testing.assert_allclose(fitted(rows.inputs[30:]).detach(), spread[30:], atol=0.05)
