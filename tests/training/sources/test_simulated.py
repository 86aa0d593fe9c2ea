from copy import deepcopy
from dataclasses import replace

import networkx
import numpy as np
import pytest
import torch
from scipy.linalg import expm
from scipy.sparse.csgraph import shortest_path

from tests.support.shapes import shaped_dag
from upriver.app.inference.predictor import Predictor
from upriver.app.inference.ranking import holding_share
from upriver.app.inference.torch_runtime import TorchRuntime
from upriver.models.bundle.read import read_bundle
from upriver.models.bundle.runtime import replay_probes
from upriver.models.bundle.verify import verify_bundle
from upriver.models.graph.graph import Graph
from upriver.models.graph.reach import links
from upriver.models.metrics import accuracy
from upriver.models.nn.sources.simulated.encoder import ArrivalEncoder, HeatEncoder, SpreadEncoder
from upriver.models.nn.structure import Structure
from upriver.training.core.jobs import run_jobs
from upriver.training.core.trained import answers_of
from upriver.training.options import TrainingOptions
from upriver.training.sources import train_source
from upriver.training.sources.draws import LogUniform
from upriver.training.sources.simulated import delays, heat, infection, simulator
from upriver.training.sources.simulated.baselines import label_propagation
from upriver.training.sources.simulated.batch import SpreadBatch
from upriver.training.sources.simulated.priors import Law
from upriver.training.sources.simulated.simulator import Simulator

CHAIN = Graph.from_edges([(f"n{i}", f"n{i + 1}") for i in range(19)])
LINE = replace(CHAIN, directed=False)
PROCESSES = ["heat", "cascade", "sir", "arrivals"]


def trained(graph, process, budget, observed=()):
    options = TrainingOptions(quiet=True, budget=budget, width=16)
    return train_source(graph, simulate=process, observed=observed, options=options)


def drawn(graph, process, rows=200):
    return Simulator(graph, process, np.ones(len(graph), bool), np.random.default_rng(0)).draw(rows)


@pytest.fixture
def flawless(monkeypatch):
    monkeypatch.setattr(simulator, "SPREADS", replace(simulator.SPREADS, flawless=1, several=0))


def test_outbreaks_that_seldom_take_off_are_still_drawn(flawless, monkeypatch):
    """Under a threshold of 0.4, only the hub of this graph infects anyone."""
    graph = networkx.complete_graph(20)
    graph.add_edges_from((0, leaf) for leaf in range(20, 30))
    graph = Graph.from_edges([(str(a), str(b)) for a, b in graph.edges], directed=False)
    law = Law(LogUniform(2.5, 2.5), "averaging", one_chance=True, resistance="equal")
    monkeypatch.setattr(infection, "CASCADE_LAWS", {law: 1.0})
    readings, sources = drawn(graph, "cascade")
    took_off = readings.sum(axis=1) > 1
    assert took_off.mean() > 0.5  # and 1 in 30 with no second start
    assert sources[took_off, 0].all()
    assert (readings[took_off] == np.isin(np.arange(30), [0, *range(20, 30)])).all()


@pytest.mark.parametrize("process", ["cascade", "sir"])
def test_an_infection_reaches_only_what_lies_downstream(process, flawless):
    graph = shaped_dag("river", 60)
    readings, sources = drawn(graph, process)
    downstream = np.isfinite(shortest_path(links(graph).T))
    assert not ((readings > 0) & ~(sources @ downstream)).any()
    assert ((readings > 0) & ~sources).any(axis=1).mean() > 0.3


def batch_from(graph, source, rows=200):
    sources, nodes = np.zeros((len(graph), rows), bool), np.ones(len(graph))
    sources[source] = True
    random = np.random.default_rng(0)
    return SpreadBatch(graph.adjacency(), sources, nodes, nodes > 0, 12, False, True, random)


def test_lines_carry_delays_to_the_short_side_as_often_as_to_the_long(monkeypatch):
    priors = replace(delays.DELAYS, on_lines=1, late_at_source=(1, 1), tallies=("count",))
    monkeypatch.setattr(delays, "DELAYS", priors)
    counts = delays.vehicles(batch_from(LINE, 2))
    assert (np.diff(counts[:3], axis=0) >= 0).all()
    assert (np.diff(counts[2:], axis=0) <= 0).all()
    assert (counts[2] >= counts[1] + counts[3]).all()
    assert counts[1].sum() == pytest.approx(counts[3].sum(), rel=0.3)


def test_a_steady_pressure_is_highest_at_the_inflow_and_reaches_every_node():
    pressures = heat._steady_flow(batch_from(LINE, 5))
    assert (pressures.argmax(axis=0) == 5).all()
    assert (pressures > 0).all()


@pytest.mark.parametrize("process", PROCESSES)
@pytest.mark.parametrize(
    "edges",
    [
        [],
        [("a", "b", 0.0)],
        [("a", "b", -1e12), ("b", "a", 1e-12)],
        [("a", f"{i}") for i in range(50)],
    ],
)
def test_any_graph_gives_finite_readings(process, edges):
    readings, sources = drawn(Graph.from_edges(edges, nodes=["a"]), process, rows=256)
    assert not np.isinf(readings).any()
    assert np.isfinite(readings).mean() > 0.25
    # A spread from the end of an edge is noticed only if that one node reports, as under half do.
    assert sources.any(axis=1).mean() > 0.35


@pytest.mark.parametrize(
    ("encoder", "recode"),
    [
        (HeatEncoder, lambda x: 1e30 * x),
        (HeatEncoder, lambda x: 273 + 50 * x),
        (HeatEncoder, lambda x: 273 - 50 * x),
        (SpreadEncoder, lambda x: 100 * x),
        (SpreadEncoder, lambda x: 2 * x - 1),
        (ArrivalEncoder, lambda x: 3600 * x - 500),
    ],
)
def test_the_units_of_readings_do_not_matter(encoder, recode):
    readings = torch.tensor(shortest_path(links(LINE)) < 3).float()
    if encoder is not SpreadEncoder:
        readings *= 1 + torch.rand(20, 20, generator=torch.Generator().manual_seed(0))
    encode = encoder(Structure(LINE))
    torch.testing.assert_close(encode(recode(readings)), encode(readings), atol=0.02, rtol=0)


def test_label_propagation_names_the_middle_of_each_outbreak():
    labels = np.where(np.isin(np.arange(20), [3, 4, 5, 11, 12, 13, 14, 15]), 1, -1)[None]
    assert np.flatnonzero(label_propagation(LINE, labels.astype(np.float32)) > 0).tolist() == [
        4,
        13,
    ]


def test_heat_is_traced_to_nodes_that_have_no_sensor(tmp_path):
    trained(LINE, "heat", 3, observed=LINE.nodes[::2]).save(path := tmp_path / "model.upriver")
    manifest = verify_bundle(path)
    assert manifest.ignored == LINE.nodes[1::2]
    assert manifest.metrics.simulated
    bundle = read_bundle(path)
    replay_probes(bundle, TorchRuntime(bundle))

    adjacency = LINE.adjacency().toarray()
    readings = 15 + 40 * expm(adjacency - np.diag(adjacency.sum(axis=1)))[3:17:2]
    readings[:, 1::2] = np.nan
    model = Predictor.load(path)
    answer = model.sources(readings)
    assert accuracy(answer.probabilities, np.eye(20, dtype=bool)[3:17:2]) > 0.8
    assert answer.unusual.all()
    assert not model.sources(np.full(20, 15.0)).unusual.any()


@pytest.fixture(scope="module", params=[(CHAIN, "sir"), (shaped_dag("river", 600), "cascade")])
def infections(request):
    """A graph and its network. The larger learns on a subgraph first."""
    graph, process = request.param
    return graph, trained(graph, process, 2).network


def test_an_outbreak_started_at_its_upper_end(infections):
    graph, network = infections
    hops = shortest_path(links(graph).T)
    hops = hops[(hops == 3).any(axis=1)][:15]
    readings = torch.tensor(np.r_[hops < 4, np.zeros_like(hops[:1])], dtype=torch.float32)
    answer = answers_of(network, readings)
    assert accuracy(answer["logits"][:-1], hops == 0) > 0.9
    assert (answer["unusual"][:, 0] > 0.5).tolist() == [True] * 15 + [False]


def test_fitting_on_a_copy_as_a_cluster_does_gives_the_same_model(monkeypatch):
    def on_copies(jobs, *rest):
        return run_jobs(deepcopy(jobs), *rest)

    graph = shaped_dag("chain", 600)
    here = trained(graph, "cascade", 0.05)
    monkeypatch.setattr("upriver.training.core.selection.run_jobs", on_copies)
    assert trained(graph, "cascade", 0.05).manifest == here.manifest


@pytest.mark.parametrize("observed", [[0, 2], np.array([0, 2]), [0]])
def test_observed_nodes_may_be_named_by_integers(observed):
    model = trained(networkx.path_graph(4), "cascade", 0.05, observed)
    assert set(model.manifest.ignored) == {"0", "1", "2", "3"} - set(map(str, observed))


def test_a_lone_case_is_its_own_source(infections):
    graph, network = infections
    lone = torch.eye(len(graph))[:: len(graph) // 10]
    probabilities = answers_of(network, lone)["probabilities"]
    assert probabilities[lone.numpy() > 0].min() > 0.5


TREE = Graph.from_edges([(f"n{(i - 1) // 2}", f"n{i}") for i in range(1, 15)], directed=False)


@pytest.fixture(scope="module")
def on_the_tree():
    """The answers of a heat model, and a spill of about 10 from each node."""
    network, adjacency = trained(TREE, "heat", 4).network, TREE.adjacency().toarray()
    spills = 20 * expm(0.4 * (adjacency - np.diag(adjacency.sum(axis=1))))
    spills += np.random.default_rng(0).normal(0, 0.05, spills.shape)
    return lambda readings: answers_of(network, torch.tensor(readings).float()), spills


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("failed_reads", [None, 0, -9999])
def test_a_spill_or_drop_is_found_in_spite_of_a_failed_sensor(on_the_tree, sign, failed_reads):
    answer_to, spills = on_the_tree
    readings = 100 + sign * spills
    if failed_reads is not None:
        readings[np.arange(15), shortest_path(links(TREE)).argmax(axis=1)] = failed_reads
    answer = answer_to(readings)
    assert answer["logits"].argmax(axis=1).tolist() == list(range(15))
    assert (answer["unusual"] > 0.5).all()


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("stuck_by", [60, 9999])
def test_a_stuck_sensor_does_not_hide_a_spill(on_the_tree, sign, stuck_by):
    answer_to, spills = on_the_tree
    spills = spills.copy()
    spills[np.arange(15), shortest_path(links(TREE)).argmax(axis=1)] = stuck_by
    assert answer_to(100 + sign * spills)["logits"].argmax(axis=1).tolist() == list(range(15))


@pytest.mark.parametrize("step", [1e-6, 5])
@pytest.mark.parametrize("dead_reads", [0, -9999])
def test_a_dead_sensor_amid_noise_is_no_spread(on_the_tree, step, dead_reads):
    noise = step * (np.random.default_rng(4).normal(100, 1, (300, 15)) / step).round()
    is_dead = np.tile(np.eye(15, dtype=bool), (20, 1))
    answer = on_the_tree[0](np.where(is_dead, dead_reads, noise))
    assert (answer["unusual"] > 0.5).mean() <= 0.03
    assert answer["probabilities"][is_dead].mean() < 0.2


@pytest.mark.parametrize("changes", [{4: 10}, {4: -60}, {4: -100, 1: -30, 9: -30, 10: -30}])
def test_a_change_at_one_node_or_a_drop_to_zero_with_its_neighbours_is_a_spread(
    on_the_tree, changes
):
    answer = on_the_tree[0]([[100 + changes.get(node, 0) for node in range(15)]])
    assert answer["logits"].argmax() == 4
    assert answer["unusual"] > 0.5


def test_a_change_at_any_one_node_amid_equal_readings_is_surely_unusual(on_the_tree):
    assert (on_the_tree[0](100 + 12.5 * np.eye(15))["unusual"] > 0.9).all()


def test_three_sensors_show_a_spill_that_rises_from_zero(on_the_tree):
    readings = np.full((4, 15), np.nan)
    readings[:, [0, 1, 3]] = [8, 3, 0], [0, 2, 9], [0, 0, 0], [-0.2, 0, 0.3]
    assert (on_the_tree[0](readings)["unusual"][:, 0] > 0.5).tolist() == [True, True, False, False]


def test_a_reading_unlike_any_spread_gets_a_wider_set(on_the_tree):
    answer_to, spills = on_the_tree
    scattered = np.random.default_rng(3).permuted(np.tile(np.arange(15) < 6, (50, 1)), axis=1)
    clear, strange = (
        holding_share(answer_to(readings)["probabilities"], 0.9).sum(axis=1).mean()
        for readings in (spills, 7.0 * scattered)
    )
    assert clear < 2
    assert strange > 5


@pytest.mark.parametrize(
    ("deviation", "step"),
    [(1, 1e-9), (0.03, 0.1), (0.4, 1), (0.7, 1), (1.5, 1), (1, 5), (1.5, 5), (0.08, 0.25)],
)
def test_pure_noise_is_seldom_unusual_however_it_is_rounded(on_the_tree, deviation, step):
    noise = step * (np.random.default_rng(1).normal(100.22, deviation, (1000, 15)) / step).round()
    assert (on_the_tree[0](noise)["unusual"] > 0.5).mean() <= 0.03


@pytest.mark.parametrize(("level", "step"), [(100, 1), (21.3, 0.1)])
def test_sensors_that_flicker_by_one_step_hide_no_spill_and_are_none(on_the_tree, level, step):
    answer_to, spills = on_the_tree
    random = np.random.default_rng(2)
    flicker = random.permuted(np.tile([1, 1, -1, -1] + [0] * 11, (15, 1)), axis=1)
    assert (answer_to(level + step * flicker)["unusual"] < 0.5).all()
    answer = answer_to(level + step * (flicker + (3 * spills).round()))
    assert (answer["unusual"] > 0.5).all()
    assert answer["logits"].argmax(axis=1).tolist() == list(range(15))
