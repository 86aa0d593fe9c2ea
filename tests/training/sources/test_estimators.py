import networkx
import numpy as np
import pytest
import torch
from scipy.linalg import expm

from upriver.models.graph.graph import Graph
from upriver.models.nn.sources.simulated.centres import Centres
from upriver.models.nn.sources.simulated.heat_templates import HeatTemplates
from upriver.models.nn.sources.simulated.mean_field import Outbreaks
from upriver.models.nn.sources.simulated.travel_times import TRAVEL_TABLES, TravelFits
from upriver.training.sources.simulated.arrivals import delay_covariance, travel_tables


def random_tree(seed):
    tree = networkx.random_labeled_tree(12, seed=seed)
    edges = [(str(a), str(b)) for a, b in tree.edges]
    return tree, Graph.from_edges(edges, nodes=list(map(str, range(12))), directed=False)


@pytest.mark.parametrize("seed", range(3))
def test_the_centres_are_those_of_networkx(seed):
    tree, graph = random_tree(seed)
    reached = networkx.ego_graph(tree, 0, 3)
    signal = torch.tensor([[float(node in reached) for node in range(12)]])
    jordan, _, distance, *_ = Centres(graph, 12)(signal)[:, 0].T
    for scores, best in ((jordan, networkx.center), (distance, networkx.barycenter)):
        assert np.flatnonzero(scores > scores.max() - 1e-4).tolist() == sorted(best(reached))


@pytest.mark.parametrize("seed", range(3))
def test_on_a_tree_two_times_differ_with_a_variance_of_their_distance(seed):
    tree, graph = random_tree(seed)
    covariance = delay_covariance(graph.adjacency() / 2)
    variances = covariance.diagonal() + covariance.diagonal()[:, None] - 2 * covariance
    np.testing.assert_allclose(variances, networkx.floyd_warshall_numpy(tree, range(12)), rtol=0.15)


def test_the_plain_fit_ranks_the_nodes_as_their_correlation_does():
    (tree, graph), random = random_tree(0), np.random.default_rng(0)
    fits, times = TravelFits(graph), random.uniform(0, 0.8, 12)
    fits.travel = torch.tensor(travel_tables(graph.adjacency(), random))
    estimates = fits(torch.tensor(1 - times[None]).float())
    assert estimates.shape == (12, 1, 3 * TRAVEL_TABLES)
    correlations = np.corrcoef(times, networkx.floyd_warshall_numpy(tree, range(12)))[0, 1:]
    assert estimates[:, 0, 0].argsort().tolist() == correlations.argsort().tolist()


@pytest.mark.parametrize("seed", range(3))
def test_the_templates_trace_the_heat_equation(seed):
    tree, graph = random_tree(seed)
    heat = expm(-2 * networkx.laplacian_matrix(tree, range(12)).toarray())
    heat = heat / heat.max(axis=1, keepdims=True)
    named = HeatTemplates(graph)(torch.tensor(heat).float())[:, :, -1].argmax(dim=0)
    assert named.tolist() == list(range(12))


def test_the_templates_trace_a_pulse_that_has_left_its_source():
    chain = Graph.from_edges([(f"{i}", f"{i + 1}") for i in range(59)])
    pulse = expm(7 * (np.eye(60, k=1) - np.eye(60)))[:30]
    assert (pulse.argmax(axis=1) >= np.arange(30) + 6).all()
    named = HeatTemplates(chain)(torch.tensor(pulse / pulse.max()).float())[:, :, -1].argmax(dim=0)
    assert named.tolist() == list(range(30))


@pytest.mark.parametrize("hidden", [[], [9, 20]])
def test_an_expected_outbreak_names_the_middle_of_a_line_and_the_top_of_a_chain(hidden):
    edges = [(f"{i}", f"{i + 1}") for i in range(29)]
    signal = torch.zeros(1, 30)
    signal[0, 8:15], signal[0, hidden] = 1, -1
    for directed, source in ((False, 11), (True, 8)):
        scores = Outbreaks(Graph.from_edges(edges, directed=directed), recovered=True)(signal)
        assert scores.sum(dim=2).argmax() == source
