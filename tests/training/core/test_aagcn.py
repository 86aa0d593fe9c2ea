from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg
import torch

from tests.support.oracles import shuffled_dag
from tests.support.shapes import shaped_dag
from upriver.models.bundle.read import read_bundle
from upriver.models.bundle.verify import verify_bundle
from upriver.models.graph.graph import Graph
from upriver.models.nn.rebuild import rebuild
from upriver.models.nn.structure import Structure
from upriver.training.core.aagcn import new_aagcn
from upriver.training.core.fitting import predict, validation_loss
from upriver.training.core.objective import (
    OneSource,
    SquaredError,
)
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows
from upriver.training.core.trained import answers_of
from upriver.training.diffusion import train_diffusion
from upriver.training.diffusion.candidates import aagcn as for_diffusion
from upriver.training.diffusion.candidates.polynomial import best_polynomial
from upriver.training.options import TrainingOptions
from upriver.training.sources.candidates import aagcn as for_sources
from upriver.training.synthetic.communities import CommunityProcess

DAG = shuffled_dag(0, nodes=30, edge_probability=0.12)
GRAPH = replace(DAG, weights=abs(DAG.weights), directed=False)
ADJACENCY = GRAPH.adjacency().toarray()
HEAT = scipy.linalg.expm(ADJACENCY - np.diag(ADJACENCY.sum(axis=0)))


def posed(graph, inputs, targets, loss, **options):
    torch.manual_seed(0)
    values = inputs, targets, np.ones_like(targets)
    rows = Rows(*(torch.tensor(v, dtype=torch.float32) for v in values))
    held = len(rows) // 5
    return Problem(Structure(graph), rows[held:], rows[:held], loss, TrainingOptions(**options))


def accuracy_of(problem):
    logits = predict(for_sources.fit_aagcn(problem).part, problem.validation.inputs)
    return (logits.argmax(dim=1) == problem.validation.targets.argmax(dim=1)).float().mean()


def test_the_linear_start_finds_the_shift_behind_a_diffusion():
    inputs = np.random.default_rng(0).normal(size=(50, 30))
    problem = posed(GRAPH, inputs, inputs @ HEAT, SquaredError())
    linear, scaling = best_polynomial(problem)
    assert linear.settings["shifts"] == ["laplacian"]
    assert validation_loss(scaling.around(linear, problem.structure), problem) < 1e-4


def test_a_saturating_spread_is_predicted_at_every_node_far_better_than_by_any_linear_map():
    inputs = np.random.default_rng(0).normal(size=(500, 30))
    targets = np.tanh(4 * inputs @ HEAT)
    problem = posed(GRAPH, inputs, targets, SquaredError(), epochs=12)
    predicted = predict(for_diffusion.fit_aagcn(problem).part, problem.validation.inputs).numpy()

    linear = inputs @ np.linalg.lstsq(inputs, targets)[0]
    errors = [np.square(y[:100] - targets[:100]).mean(axis=0) for y in (predicted, linear)]
    assert (errors[0] < targets.var(axis=0) / 5).all()
    assert errors[0].mean() < errors[1].mean() / 2


def test_a_few_sources_are_told_apart_nearly_as_well_as_by_the_bayes_classifier():
    random = np.random.default_rng(0)
    process = CommunityProcess.random(random)
    samples = process.samples(random, 4_000, snr=20)
    problem = posed(
        process.graph, samples.signals, np.eye(100)[samples.sources], OneSource(), epochs=8
    )
    limit = np.mean(process.likeliest_sources(samples.signals[:800], 20) == samples.sources[:800])
    assert limit - 0.08 < accuracy_of(problem) < limit + 0.03


def test_a_source_that_no_training_row_had_is_still_found():
    random = np.random.default_rng(0)
    sources = np.r_[random.integers(6, size=60), random.integers(6, 30, size=240)]
    signals = HEAT[sources] + random.normal(0, 0.01, (300, 30))
    assert accuracy_of(posed(GRAPH, signals, np.eye(30)[sources], OneSource(), epochs=25)) > 0.7


def test_the_parameters_grow_no_faster_than_a_large_graph():
    def parameters(nodes):
        zeros = np.zeros((5, nodes))
        problem = posed(shaped_dag("random", nodes), zeros, zeros, SquaredError())
        return sum(p.numel() for p in new_aagcn(problem, ["adjacency"]).parameters())

    assert parameters(30_000) < 2 * parameters(3_000) < 2_000_000


def test_the_notice_of_the_limit_gives_the_nodes_that_are_really_kept(caplog):
    zeros = np.zeros((5, 5_000))
    problem = posed(shaped_dag("random", 5_000), zeros, zeros, SquaredError())
    with caplog.at_level("INFO", logger="upriver"):
        kept = len(new_aagcn(problem, ["adjacency"]).learned_graphs()[0])
    assert f"keeps {kept} nodes, its limit, in place of 500" in caplog.text


@pytest.mark.parametrize(
    ("graph", "kept"),
    [
        (Graph.from_edges([("a", "b"), ("b", "a")]), 2),
        (replace(shaped_dag("random", 1_300), directed=False), 130),
    ],
    ids=["a cycle of two", "sparse, in regions"],
)
def test_a_bundle_carries_the_learned_graphs_and_is_rebuilt_from_its_weights(graph, kept, tmp_path):
    inputs = np.random.default_rng(0).normal(size=(40, len(graph))).astype(np.float32)
    options = TrainingOptions(arch="aagcn", epochs=2, quiet=True)
    model = train_diffusion(graph, inputs=inputs, outputs=abs(inputs), options=options)
    model.save(tmp_path / "model.upriver")

    verify_bundle(tmp_path / "model.upriver")
    bundle = read_bundle(tmp_path / "model.upriver")
    assert [adjacency.shape for adjacency in bundle.learned_graphs] == [(kept, kept)] * 2
    assert [groups.shape for groups in bundle.learned_groups] == [(len(graph),)] * 2
    ours, rebuilt = (answers_of(n, torch.tensor(inputs)) for n in (model.network, rebuild(bundle)))
    np.testing.assert_allclose(rebuilt["prediction"], ours["prediction"], atol=1e-5)
