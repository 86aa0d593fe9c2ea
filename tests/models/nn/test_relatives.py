import numpy as np
import pytest
import torch
from scipy.sparse import csgraph

from upriver.models.graph.graph import Graph
from upriver.models.nn.layers.node_scorer import NodeScorer
from upriver.models.nn.operators.relatives import Relatives
from upriver.models.nn.structure import Structure


def graph_of(nodes, sources, targets, directed=True):
    names = tuple(map(str, range(nodes)))
    return Graph(names, np.asarray(sources), np.asarray(targets), np.ones(len(sources)), directed)


def random_graph(directed, seed=0):
    chosen = np.random.default_rng(seed).random((30, 30)) < 0.05
    return graph_of(30, *(chosen if directed else np.triu(chosen)).nonzero(), directed)


@pytest.mark.parametrize("directed", [True, False])
def test_each_sum_covers_exactly_its_kind(directed):
    graph = random_graph(directed).without_self_loops()
    steps = csgraph.shortest_path(graph.adjacency(), unweighted=True)
    parents, ancestors = steps == 1, (steps > 0) & (steps <= (30 if directed else 2))
    expected = [parents, ancestors, parents.T, ancestors.T] if directed else [parents, ancestors]
    found = Relatives(Structure(graph))(torch.eye(30))
    np.testing.assert_array_equal(found > 0, expected)


def test_a_long_chain_keeps_its_sums_linear():
    relatives = Relatives(Structure(graph_of(5000, range(4999), range(1, 5000))))
    assert not relatives.complete
    assert 1 < relatives.counts.max() < 50


def test_scores_follow_the_nodes_when_they_are_renumbered():
    graph, order = random_graph(True).without_self_loops(), np.random.default_rng(1).permutation(30)
    renumbered = graph_of(30, order[graph.sources], order[graph.targets])
    first, second = (NodeScorer(Structure(g), 3, 8, 2) for g in (graph, renumbered))
    second.load_state_dict(first.state_dict())
    features = torch.randn(30, 4, 3)
    torch.testing.assert_close(second(features)[order], first(features[order]))
