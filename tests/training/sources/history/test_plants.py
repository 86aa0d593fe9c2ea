"""A generated plant: slow series, controllers, and no measurement that two units share."""

import numpy as np
import pytest
import torch

from tests.support.plant_systems import generate_plant
from upriver.training.core.trained import answers_of
from upriver.training.options import TrainingOptions
from upriver.training.sources.history.incidents import IncidentBatch
from upriver.training.sources.train import train_source

PLANT = generate_plant(2, units=6, rows=60, before=60, each=10, history=500)


@pytest.fixture(scope="module")
def network():
    options = TrainingOptions(budget=2, quiet=True)
    return train_source(PLANT.graph, normal=PLANT.history, options=options).network


def ask(network, incidents):
    window, baseline = (
        torch.tensor(np.stack([getattr(one, part).values for one in incidents]))
        for part in ("during", "before")
    )
    unlabelled = torch.zeros(len(incidents), len(PLANT.graph))
    return answers_of(network, *IncidentBatch.plain(window, baseline, unlabelled).inputs)


def test_finds_the_unit_whose_fault_spread_through_the_plant(network):
    first = ask(network, PLANT.incidents)["logits"].argmax(axis=1)
    sources = [PLANT.graph.position(one.sources[0]) for one in PLANT.incidents]
    assert np.mean(first == sources) > 0.7


def test_slow_drift_in_a_long_window_is_not_unusual_and_a_fault_is(network):
    assert (ask(network, PLANT.normal)["unusual"] > 0.5).mean() <= 0.05
    assert (ask(network, PLANT.incidents)["unusual"] > 0.5).mean() > 0.7
