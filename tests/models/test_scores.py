import numpy as np
import pytest

from upriver.app.cli.scores import evaluation_verdict
from upriver.models.metrics import chance_difference, rmse
from upriver.models.scores import Scores


def errors(model, ridge=1.0, mean=3.0, rows=100, **others):
    baselines = {"mean": mean, "ridge": ridge}
    return Scores(metric="rmse", model=model, baselines=baselines, rows=rows, **others)


def accuracies(model, rows):
    return Scores(metric="accuracy", model=model, baselines={"z-score": 0.6}, rows=rows)


@pytest.mark.parametrize(
    ("scores", "verdict", "warns"),
    [
        (errors(0.5), "beats mean and ridge.", False),
        (errors(0.001239, ridge=0.001233), "level with ridge", False),
        (errors(1.2, chance={"ridge": 0.3}), "level with ridge", False),
        (errors(1.2, chance={"ridge": 0.1}), "loses to a simple baseline on these rows: r", True),
        (errors(1.0, mean=1.01), "do not show that this model is better than the mean", True),
        (errors(0.5, coverage=0.16), "intervals held only 16%", True),
        (errors(0.5, coverage=0.8, rows=30), "beats", False),
        (accuracies(1.0, rows=2), "2 incidents are too few", True),
        (accuracies(0.5, rows=20), "level with z-score", False),
        (accuracies(0.5, rows=2_000), "loses", True),
    ],
)
def test_the_verdict_says_what_the_rows_can_show(scores, verdict, warns):
    assert verdict in scores.verdict()
    assert bool(scores.warnings()) == warns


def test_equal_methods_seldom_differ_by_more_than_chance_even_on_a_series():
    noise = np.random.default_rng(0).normal(size=(400, 2, 60)).repeat(5, axis=2)
    apart = [abs(a.mean() - b.mean()) > chance_difference(a, b) for a, b in noise**2]
    assert 0.01 < np.mean(apart) < 0.09


def test_zeros_cannot_beat_the_mean():
    cases = np.random.default_rng(0).lognormal(0, 3, (200, 1))
    assert rmse(0 * cases, cases) > rmse(cases.mean(axis=0), cases)


def test_an_evaluation_is_set_against_its_baseline_and_the_score_in_training():
    figures = {"rmse": 2.0, "rmse of mean": 5.0, "interval coverage": 0.9}
    assert evaluation_verdict(figures, 50, errors(1.9)) == "This model beats mean."
    assert "was 0.5 in training, and is worse here" in evaluation_verdict(figures, 50, errors(0.5))
    assert "held only 20%" in evaluation_verdict(figures | {"interval coverage": 0.2}, 50, None)
