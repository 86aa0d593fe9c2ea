"""One model for a generated system of services, whose faults the simulator knows nothing of."""

from dataclasses import replace
from itertools import product

import networkx
import numpy as np
import pytest
import torch

from tests.support.service_systems import FAULTS, MEASUREMENTS, generate_services
from upriver.models.graph.graph import Graph
from upriver.training.core.trained import answers_of
from upriver.training.options import TrainingOptions
from upriver.training.sources.train import train_source

SYSTEM = generate_services(1, nodes=8, rows=16, each=6, load=1.3, history=320)
NODES = SYSTEM.graph.nodes


@pytest.fixture(scope="module")
def model():
    options = TrainingOptions(budget=6, quiet=True)
    return train_source(SYSTEM.graph, normal=SYSTEM.history, options=options)


def ask(model, incidents, alerted_measurement=None, new=()):
    window, baseline = (
        torch.tensor(np.stack([getattr(one, part).values for one in incidents]))
        for part in ("during", "before")
    )

    def marks(names, marked):
        return torch.tensor([[name in marked for name in names]] * len(incidents)).float()

    context = (
        marks(NODES, NODES[-1:]),
        marks(MEASUREMENTS, [alerted_measurement]),
        marks(NODES, new),
    )
    return answers_of(model.network, window, baseline, *context)


def share_right(answers, incidents):
    first = answers["logits"].argmax(axis=1)
    return np.mean([NODES[node] in one.sources for node, one in zip(first, incidents, strict=True)])


def of_kind(*kinds):
    return [one for one in SYSTEM.incidents if one.name in kinds]


@pytest.mark.parametrize("kind", FAULTS)
def test_finds_each_kind_of_fault(model, kind):
    assert share_right(ask(model, of_kind(kind)), of_kind(kind)) >= 4 / 6


def test_traces_a_fault_in_the_measurement_of_the_alert(model):
    assert share_right(ask(model, of_kind("errors"), "errors"), of_kind("errors")) >= 5 / 6


def test_an_unnamed_measurement_is_guessed_though_the_load_has_tripled(model):
    busier = np.where(np.array(MEASUREMENTS) == "requests", 3, 1).astype(np.float32)
    incidents = [
        replace(one, during=replace(one.during, values=one.during.values * busier))
        for one in of_kind("errors")
    ]
    assert share_right(ask(model, incidents), incidents) >= 5 / 6


def test_a_slow_link_is_the_callee_s_though_only_its_callers_are_slow(model):
    assert share_right(ask(model, of_kind("delay"), "latency"), of_kind("delay")) >= 5 / 6


def test_names_the_measurement_that_gave_it_away(model):
    for kind, measurement in {"leak": "memory", "delay": "wait", "drop": "disk"}.items():
        for one, evidence in zip(of_kind(kind), ask(model, of_kind(kind))["evidence"], strict=True):
            assert MEASUREMENTS[evidence[NODES.index(one.sources[0])].argmax()] == measurement


def test_a_new_service_can_be_the_source(model):
    incidents = [one for one in of_kind("cpu", "leak", "drop") if one.sources != NODES[-1:]]
    right = [share_right(ask(model, [one], new=one.sources), [one]) for one in incidents]
    assert np.mean(right) > 0.7


def test_is_unsure_and_calm_where_nothing_happened(model):
    answers = ask(model, SYSTEM.normal)
    assert (answers["unusual"] > 0.5).mean() < 0.05
    assert np.median(answers["probabilities"].max(axis=1)) < 0.5
    assert (ask(model, of_kind("errors", "delay", "silent"))["unusual"] > 0.5).mean() > 0.7


def test_a_silence_is_unusual_without_a_baseline(model):
    bare = [
        replace(one, before=replace(one.before, values=one.before.values * np.nan))
        for one in of_kind("silent")
    ]
    assert (ask(model, bare)["unusual"] > 0.5).mean() >= 5 / 6


def test_a_silence_that_begins_within_the_window_is_unusual(model):
    incidents = []
    for node, one in zip(range(len(NODES)), SYSTEM.normal, strict=False):
        values = one.during.values.copy()
        values[8:, node] = np.nan
        incidents.append(replace(one, during=replace(one.during, values=values)))
    assert (ask(model, incidents)["unusual"] > 0.5).mean() >= 5 / 6


def test_a_service_that_is_down_is_named_and_not_the_callees_that_lose_their_work(model):
    graph = networkx.DiGraph(zip(SYSTEM.graph.sources, SYSTEM.graph.targets, strict=True))
    incidents = []
    for dead, one in product(range(len(NODES) - 1), SYSTEM.normal[:2]):
        idle = [node for node in graph.predecessors(dead) if graph.out_degree(node) == 1]
        values = one.during.values.copy()
        values[4:, idle, :4] = [0, np.nan, np.nan, np.nan]  # requests, two latencies and errors
        values[4:, list(networkx.descendants(graph, dead)), MEASUREMENTS.index("errors")] = 0.3
        values[4:, dead] = np.nan
        if idle:
            during = replace(one.during, values=values)
            incidents.append(replace(one, during=during, sources=(NODES[dead],)))
    assert len(incidents) >= 4
    assert share_right(ask(model, incidents, "errors"), incidents) >= 3 / 4


def test_no_data_is_not_healthy(model):
    one = SYSTEM.normal[0]
    blank = replace(one, during=replace(one.during, values=one.during.values * np.nan))
    assert ask(model, [blank])["unusual"] > 0.99


def test_trains_with_no_edges_unshared_measurements_and_a_moment_of_one():
    values = np.random.default_rng(0).normal(size=(40, 3, 4)).astype(np.float32)
    values[:, :, :3] *= np.where(np.eye(3), 1, np.nan)
    values[1:, :, 3] = np.nan
    history = replace(
        SYSTEM.history, values=values, nodes="abc", measurements=(*"wxyz",), times=None
    )
    options = TrainingOptions(budget=0.05, quiet=True)
    trained = train_source(Graph.from_edges([], nodes="abc"), normal=history, options=options)
    assert all(np.isfinite(answer).all() for answer in trained.held_out.answers.values())
