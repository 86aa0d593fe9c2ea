import networkx
import numpy as np
import pytest
import torch
from scipy.linalg import expm
from scipy.stats import rankdata

from upriver.models.graph.graph import Graph
from upriver.models.nn.sources.simulated.centres import Centres
from upriver.models.nn.sources.simulated.evidence import SUMMARIES
from upriver.models.nn.sources.simulated.frontier import Infectors
from upriver.models.nn.sources.simulated.heat_templates import HeatTemplates
from upriver.models.nn.sources.simulated.mean_field import Outbreaks
from upriver.models.nn.sources.simulated.precedence import Precedence
from upriver.models.nn.sources.simulated.slopes import Slopes
from upriver.models.nn.sources.simulated.travel_times import TRAVEL_TABLES, TravelFits
from upriver.training.sources.simulated.arrivals import delay_covariance, travel_tables
from upriver.training.sources.simulated.learning import sampled_rows


def random_tree(seed):
    tree = networkx.random_labeled_tree(12, seed=seed)
    edges = [(str(a), str(b)) for a, b in tree.edges]
    return tree, Graph.from_edges(edges, nodes=list(map(str, range(12))), directed=False)


@pytest.mark.parametrize("seed", range(3))
def test_the_centres_are_those_of_networkx(seed):
    tree, graph = random_tree(seed)
    reached = networkx.ego_graph(tree, 0, 3)
    signal = torch.tensor([[float(node in reached) for node in range(12)]])
    jordan, distance, *_ = Centres(graph, 12)(signal)[:, 0].T
    for scores, best in ((jordan, networkx.center), (distance, networkx.barycenter)):
        assert np.flatnonzero(scores > scores.max() - 1e-4).tolist() == sorted(best(reached))


def test_the_jordan_centre_of_a_large_spread_heeds_its_few_far_nodes():
    broom = networkx.star_graph(200)
    networkx.add_path(broom, [0, *range(201, 206)])
    graph = Graph.from_edges([(str(a), str(b)) for a, b in broom.edges], directed=False)
    jordan = Centres(graph, 12)(torch.ones(1, len(graph)))[:, 0, 0]
    assert dict(zip(map(int, graph.nodes), -jordan, strict=True)) == networkx.eccentricity(broom)


def test_a_node_that_was_not_reached_is_no_shortcut_for_an_infection():
    ring = Graph.from_edges([(f"{i}", f"{(i + 1) % 8}") for i in range(8)], directed=False)
    signal = torch.tensor([[1.0] * 7 + [0]])
    assert Centres(ring, 8)(signal)[0, 0, 0] == -6


@pytest.mark.parametrize("seed", range(3))
def test_on_a_tree_two_times_differ_with_a_variance_of_their_distance(seed):
    tree, graph = random_tree(seed)
    covariance = delay_covariance(graph.adjacency() / 2)
    variances = covariance.diagonal() + covariance.diagonal()[:, None] - 2 * covariance
    np.testing.assert_allclose(variances, networkx.floyd_warshall_numpy(tree, range(12)), rtol=0.15)


def test_the_fits_to_hops_rank_the_nodes_as_pearsons_and_spearmans_correlations_do():
    (tree, graph), random = random_tree(0), np.random.default_rng(0)
    fits, times = TravelFits(graph), random.uniform(0, 0.8, 12)
    fits.travel, fits.steadiness = map(torch.tensor, travel_tables(graph.adjacency(), random))
    estimates = fits(torch.tensor(1 - times[None]).float())[:, 0]
    hops = networkx.floyd_warshall_numpy(tree, range(12))
    for column, values in ((0, times), (2 * TRAVEL_TABLES, rankdata(times))):
        correlations = np.corrcoef(values, hops)[0, 1:]
        assert estimates[:, column].argsort().tolist() == correlations.argsort().tolist()


def test_one_fit_is_not_swayed_by_a_time_that_is_far_too_early():
    tree, graph = random_tree(0)
    fits, hops = TravelFits(graph), networkx.floyd_warshall_numpy(tree, range(12))
    tables = travel_tables(graph.adjacency(), np.random.default_rng(0))
    fits.travel, fits.steadiness = map(torch.tensor, tables)
    source = int(np.argmax([tree.degree[node] for node in range(12)]))
    times = 0.5 + 0.3 * hops[source] / hops[source].max()
    times[hops[source].argmax()] = 0
    estimates = fits(torch.tensor(1 - times[None]).float())[:, 0]
    assert estimates[:, 0].argmax() != source
    assert estimates[:, 3 * TRAVEL_TABLES].argmax() == source


@pytest.mark.parametrize("seed", range(3))
def test_in_a_whole_record_only_the_source_has_no_earlier_parent(seed):
    tree, graph = random_tree(seed)
    for edge, delay in zip(
        tree.edges, np.random.default_rng(seed).lognormal(0, 2, 11), strict=True
    ):
        tree.edges[edge]["delay"] = delay
    times = networkx.shortest_path_length(tree, seed, weight="delay")
    signal = 1 / (1 + torch.tensor([[times[node] for node in range(12)]]).float())
    assert Precedence(graph)(signal)[:, 0, 0].nonzero().tolist() == [[seed]]


def test_a_longer_journey_is_less_steady():
    chain = Graph.from_edges([(f"{i}", f"{i + 1}") for i in range(40)], directed=False)
    steadiness = travel_tables(chain.adjacency(), np.random.default_rng(0))[1]
    from_the_middle = steadiness[:, (TRAVEL_TABLES - 1) * 41 + 20]
    assert from_the_middle[18:23].min() > from_the_middle[[0, 40]].max()


def test_the_only_way_to_two_cases_explains_more_than_a_way_that_they_share():
    graph = Graph.from_edges(["ab", "ac", "de", "df", "ge", "gf"])
    explained = dict(zip(graph.nodes, Infectors(graph)(torch.ones(1, 7))[:, 0, 0], strict=True))
    assert explained["a"] > explained["d"] == explained["g"] > explained["b"]


def test_slopes_are_means_over_the_observed_neighbours():
    (tree, graph), readings = random_tree(0), np.random.default_rng(0).random(12).round(1)
    readings[3] = -1
    ups = Slopes(graph)(torch.tensor(readings[None]).float())[:, 0, 0].numpy()
    rises = [
        [max(readings[other] - readings[node], 0) for other in tree[node] if 3 not in (node, other)]
        for node in range(12)
    ]
    expected = np.array([np.mean(each or 0) for each in rises])
    np.testing.assert_allclose(ups / ups.max(), expected / expected.max(), atol=1e-5)


def test_sampled_nodes_weigh_as_much_as_all_and_hold_the_source():
    torch.manual_seed(0)
    evidence = torch.empty(1, SUMMARIES + 200, 2).uniform_(0.1, 1).expand(2000, -1, -1)
    sources = torch.zeros(2000, 200, dtype=torch.bool)
    sources[:500, 7] = sources[500:1000, :50] = True
    rows = sampled_rows(evidence, sources)
    assert (rows.targets[:500].sum(dim=1) == 1).all()
    assert (rows.weights * rows.targets)[500:1000].sum(dim=1).mean() == pytest.approx(50, rel=0.05)
    totals = (rows.weights * rows.inputs[:, SUMMARIES:, 1])[1000:].sum(dim=1)
    assert totals.mean() == pytest.approx(float(evidence[0, SUMMARIES:, 1].sum()), rel=0.05)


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
