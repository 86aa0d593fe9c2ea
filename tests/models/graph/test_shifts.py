import numpy as np
import pytest

from tests.oracles import dense_shifts, shuffled_dag
from upriver.models.graph.graph import Graph
from upriver.models.graph.shifts import factorise, shift_operator


@pytest.mark.parametrize("seed", range(8))
def test_each_shift_is_rebuilt_from_the_factors(seed):
    graph = shuffled_dag(seed)
    factors = factorise(graph)
    assert (factors.weights == graph.weights).all()
    for node, expected in enumerate(dense_shifts(graph)):
        rebuilt = shift_operator(graph, factors, node).toarray()
        np.testing.assert_allclose(rebuilt, expected, atol=1e-5)


@pytest.mark.parametrize("nodes", [40, 300])
def test_weights_are_scaled_where_paths_explode(nodes):
    targets, sources = np.tril_indices(nodes, -1)
    signs = np.where(np.arange(len(sources)) % 7, 1.0, -1.0)
    factors = factorise(Graph(tuple(map(str, range(nodes))), sources, targets, signs))
    assert np.abs(factors.closure).max() <= 1
    assert (np.sign(factors.weights) == signs).all()


def test_a_graph_without_edges():
    factors = factorise(Graph.from_edges([], nodes=["a", "b"]))
    assert factors.closure.tolist() == [[1, 0], [0, 1]]
