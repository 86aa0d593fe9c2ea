import tracemalloc

import numpy as np
import pytest

from tests.support.series import daily, line
from upriver.models.data.readings import Readings
from upriver.models.io.tables import read_table
from upriver.models.nn.structure import Structure
from upriver.training.forecast.baselines import baseline_forecasts
from upriver.training.forecast.features.profile import Cycle
from upriver.training.forecast.features.scaling import choose_scale
from upriver.training.forecast.features.setup import ForecastSetup
from upriver.training.forecast.history import history_of

GRAPH = line(2)


def history(readings, horizon):
    return history_of(read_table(readings, GRAPH), horizon, None, ())


@pytest.mark.parametrize("horizon", [1, 3])
def test_an_origin_is_a_reading_that_another_follows_within_the_horizon(horizon):
    random = np.random.default_rng(0)
    steps = np.flatnonzero(random.random(300) < 0.8)
    values = random.normal(size=(len(steps), 2, 1)).astype(np.float32)
    values[1:-1][random.random(len(steps) - 2) < 0.4] = np.nan
    seen = [row for row in range(150) if not np.isnan(values[row]).all()]
    expected = [a for a in seen if any(0 < steps[b] - steps[a] <= horizon for b in seen)]
    found = history(Readings(values, GRAPH.nodes, times=steps), horizon).origins(20, 150)
    assert found.tolist() == [row for row in expected if row >= 20]


def test_finding_the_origins_takes_no_more_memory_with_a_long_horizon():
    readings = daily(GRAPH, np.random.default_rng(0).normal(size=(5_000, 2)))
    long = history(readings, 500)
    tracemalloc.start()
    long.origins(1, len(long))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * len(long)  # a number for each step would be 4,000 bytes a row


def test_the_seasonal_baseline_is_the_mean_of_the_same_weekday():
    random = np.random.default_rng(0)
    values = 5 * random.normal(size=(7, 2))[np.arange(100) % 7] + random.normal(size=(100, 2))
    values[random.random(values.shape) < 0.1] = np.nan
    values[[0, -1]] = 0
    known = history(daily(GRAPH, values), 2)
    setup = ForecastSetup(Structure(GRAPH), known, choose_scale(known), [Cycle(7.0)], 80)
    means = np.array([np.nanmean(values[day:80:7], axis=0) for day in range(7)])
    origins = np.arange(79, 98)
    found = baseline_forecasts(setup, origins)["seasonal mean"]
    np.testing.assert_allclose(found, means[(origins[:, None] + [1, 2]) % 7], atol=1e-5)


def test_a_storm_at_one_gauge_and_the_rain_behind_it_are_no_wild_cells():
    values = np.random.default_rng(0).gamma(4, size=(200, 2, 2)).astype(np.float32)
    values[100:104, 0, 0] += [900, 250, 60, 15]
    values[99, 0, 1] = 500
    table = read_table(Readings(values, GRAPH.nodes, ("flow", "rain")), GRAPH)
    np.testing.assert_array_equal(history_of(table, 2, None, ["rain"]).readings.values, values)
