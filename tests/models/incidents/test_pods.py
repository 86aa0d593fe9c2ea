"""Five pods, at levels of their own, for 30 rows before an incident and 30 during it."""

import numpy as np
import pytest

from upriver.models.data.readings import Readings
from upriver.models.incidents.pods import incident_of, rolled_up, service_of

LEVELS = np.array([90, 96, 100, 105, 112])


def pods(seed):
    return LEVELS + np.random.default_rng(seed).standard_normal((60, 5))


def change(values, with_baseline=True):
    names = [f"db-{number}" for number in range(values.shape[1])]
    before, during = (Readings(np.float32(half[:, :, None]), names) for half in np.split(values, 2))
    services = dict.fromkeys(names, "db")
    incident = incident_of(during, before if with_baseline else None, services, ["db"])
    return incident.during.values.mean() - (incident.before.values.mean() if with_baseline else 100)


def test_history_keeps_a_spike_in_one_pod_and_not_the_pods_noise():
    values, names = pods(0), [f"db-{number}" for number in range(5)]
    values[50, 1] += 50
    readings = Readings(np.float32(values[:, :, None]), names)
    history = rolled_up(readings, dict.fromkeys(names, "db"), ["db"], 60).values[:, 0, 0]
    assert history[50] == pytest.approx(150, abs=3)
    assert np.delete(history, 50).std() < 0.8


def test_a_stray_error_shows_in_normal_rows_as_it_does_in_an_incident():
    values = np.zeros((60, 5))
    values[10, 1] = values[40, 3] = 1
    assert change(values) == 0


@pytest.mark.parametrize("pod", range(5))
@pytest.mark.parametrize("fault", [15, -15])
def test_a_fault_in_one_pod_keeps_its_size(pod, fault):
    values = pods(pod)
    values[30:, pod] += fault
    assert change(values) == pytest.approx(fault, abs=1)


def test_a_large_fault_in_one_pod_shows_without_a_baseline():
    values = pods(0)
    assert abs(change(values, with_baseline=False)) < 1
    values[30:, 2] += 200
    assert change(values, with_baseline=False) == pytest.approx(200, abs=1)


@pytest.mark.parametrize("seed", range(5))
def test_pods_that_come_and_go_are_no_change(seed):
    values = pods(seed)
    values[35:, :2] = np.nan
    replacement = np.where(np.arange(60) < 40, np.nan, pods(seed + 9)[:, 3])
    assert abs(change(np.c_[values, replacement])) < 1


def test_a_load_that_more_pods_share_is_no_change():
    running = np.where(np.arange(60)[:, None] < 40, np.arange(5) < 3, True)
    noise = pods(0) - LEVELS
    assert abs(change(np.where(running, 300 / running.sum(1, keepdims=True) + noise, np.nan))) < 1


def test_a_faulty_new_pod_speaks_for_its_service():
    new = np.where(np.arange(60) < 30, np.nan, 400)
    assert change(np.c_[pods(0), new]) == pytest.approx(300, abs=1)


@pytest.mark.parametrize(
    ("name", "service"),
    [
        ("carts-7d9f8c6b5-x2x4z", "carts"),
        ("carts-db-5c6d7b8f9d-abcde", "carts-db"),
        ("carts-x2x4z", "carts"),
        ("carts-12", "carts"),
        ("carts-cache", "carts-cache"),
        ("carts-search-proxy", "carts-search-proxy"),
    ],
)
def test_a_pod_is_told_from_another_service(name, service):
    assert service_of(name, {"carts"}.__contains__) == service
