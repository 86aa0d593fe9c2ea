import numpy as np
import pytest
import torch
from scipy import stats

from upriver.models.graph.graph import Graph
from upriver.models.nn.structure import Structure
from upriver.training.sources.history.normal import History
from upriver.training.sources.history.order_statistics import OrderStatistics
from upriver.training.sources.history.profiling import fit_profile

FORK = Structure(Graph.from_edges([("a", "c"), ("b", "c"), ("c", "d")], nodes="abcd"))
NAN = float("nan")


def linear_history(rows=2000):
    a, b, own, d = np.random.default_rng(0).normal(size=(4, rows))
    return torch.tensor(np.c_[a, b, 2 * a - b + 0.5 * own, d], dtype=torch.float32)


def profile_of(history):
    return fit_profile(FORK, History.of(history.view(len(history), 4, -1)))


def test_quantiles_and_common_values_skip_gaps():
    rng = np.random.default_rng(1)
    values = np.where(rng.random((201, 5)) < 0.3, np.nan, rng.poisson(3, (201, 5)))
    columns = OrderStatistics(torch.tensor(values, dtype=torch.float32))
    for share in (0, 0.1, 0.5, 1):
        expected = np.nanquantile(values, share, axis=0, method="nearest")
        np.testing.assert_array_equal(columns.quantile(share), expected)
    mode = stats.mode(values, nan_policy="omit")
    np.testing.assert_allclose(columns.common()[1][0] * columns.count, mode.count, rtol=1e-6)


def test_an_outlier_in_history_changes_little():
    history = linear_history()
    history[7] = torch.tensor([1e9, -1e9, 1e20, 1e9])
    profile = profile_of(history)
    np.testing.assert_allclose(profile.scale[:, 0], [1, 1, 5.25**0.5, 1], rtol=0.08)
    assert profile.on_parents.unexplained[2] * profile.scale[2] == pytest.approx(0.5, rel=0.15)


def test_a_constant_that_differs_by_rounding_has_the_spread_of_a_constant():
    exact = torch.full((60, 4), 0.3)
    rounded = exact.where(torch.arange(60).unsqueeze(1) % 3 > 0, exact.nextafter(exact + 1))
    for name in ("scale", "step"):
        found, wanted = (profile_of(history).get_buffer(name) for history in (rounded, exact))
        torch.testing.assert_close(found, wanted, atol=0, rtol=1e-4)


def test_residuals_are_standard_whether_or_not_a_parent_is_missing():
    history = linear_history()
    profile = profile_of(history)
    for gaps in ([], [0], [0, 1]):
        readings = history.clone()
        readings[:, gaps] = NAN
        residuals = profile.on_parents.residual(
            profile(readings[..., None]) - profile.on_parents.mean
        )[:, 2]
        assert residuals.std() == pytest.approx(1, abs=0.1)


def test_constant_and_empty_columns():
    profile = profile_of(torch.tensor([[100.0, 0.0, NAN, 1.0]]).repeat(30, 1))
    same, moved = profile(torch.tensor([[100.0, 0.0, 5.0, NAN], [97.0, 1.0, 5.0, 0.0]])[..., None])[
        ..., 0
    ]
    np.testing.assert_array_equal(same, [0, 0, NAN, NAN])
    assert (moved[[0, 1, 3]].abs() > 10).all()


def test_a_constant_that_is_off_by_rounding_is_still_its_usual_value():
    profile = profile_of(torch.full((30, 4), 3.0))
    readings = torch.tensor([3.0, 3.0000005, 3.001, NAN]).view(1, 4, 1)
    assert profile.frequency(readings).flatten().tolist() == [1, 1, 0, 0]
