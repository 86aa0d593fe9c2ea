"""What gave a source away: the measurement, its onset, and the readings before and after."""

import numpy as np
import pytest

from tests.support.bundles import source_bundle
from tests.support.commands import output_of
from upriver.app.tasks.sources.findings import Finding, finding
from upriver.models.data.readings import Readings, as_readings
from upriver.models.incidents.incident import Incident


def test_the_answer_says_what_gave_the_source_away(shop):
    window = {"brook": {"cpu": [3, 3, 3, 3], "latency": [5.1, 4.9, 40, 40]}}
    baseline = {"brook": {"cpu": [3, 3, 3], "latency": [5, 5.1, 4.9]}}
    times = [f"2024-05-01T12:0{minute}Z" for minute in range(4)]
    answer = shop.sources(window=window, baseline=baseline, times=times)
    assert answer.ranking()[0][0] == "brook"
    assert answer.findings == [{"brook": Finding("latency", "2024-05-01T12:02:00", 5, 40)}]


@pytest.mark.parametrize(
    ("fault", "began", "after"),
    [
        (np.r_[np.zeros(20), np.full(40, -45)], 20, 5),
        (np.r_[np.zeros(10), np.full(4, 200), np.zeros(46)], 10, 250),
        (np.r_[np.zeros(20), np.tile([100, 0, 0, 0], 10)], 20, 150),
        (np.r_[np.zeros(30), np.full(30, np.nan)], 30, None),
        (np.full(60, np.nan), 0, None),
    ],
    ids=["drop", "burst", "bursts", "falls silent", "silent"],
)
@pytest.mark.parametrize("seed", range(3))
def test_the_onset_is_found_in_noise(slow, fault, began, after, seed):
    before, during = 50 + np.random.default_rng(seed).standard_normal((2, 60))
    window, baseline = {"db": during + fault, "web": during}, {"db": before, "web": before}
    found = slow.sources(window=window, baseline=baseline, top_k=5).findings[0]["db"]
    assert (found.began, found.before) == (began, pytest.approx(50, abs=0.5))
    assert found.after == (after and pytest.approx(after, abs=2))


@pytest.mark.parametrize("rows", [3, 26])
def test_without_a_baseline_an_early_onset_is_found(slow, rows):
    during = 50 + np.random.default_rng(0).standard_normal(30)
    during[4 : 4 + rows] += 100
    found = slow.sources(window={"db": during}).findings[0]["db"]
    assert (found.began, found.before, found.after) == pytest.approx((4, 50, 150), abs=2)


@pytest.mark.parametrize("seed", range(3))
def test_wider_noise_is_told_from_a_shift(slow, seed):
    before, during = np.random.default_rng(seed).standard_normal((2, 80))
    since = np.arange(80) >= 20
    windows = [{"db": 50 + during * (1 + 7 * since)}, {"db": 50 + during + 8 * since}]
    answer = slow.sources(windows=windows, baseline={"db": 50 + before}, top_k=5)
    noisier, shifted = (findings["db"] for findings in answer.findings)
    assert (noisier.began, noisier.after) == (pytest.approx(20, abs=2), pytest.approx(50, abs=3))
    assert (noisier.noise_ratio, shifted.noise_ratio) == (pytest.approx(8, rel=0.3), None)


def test_a_blip_gives_way_to_a_lasting_change_that_is_nearly_as_large(shop):
    window = {"brook": {"cpu": [3, 3, 27, 3, 3, 3], "latency": [5, 5, 5, 12, 12, 12]}}
    answer = shop.sources(window=window, baseline={"brook": {"cpu": [3] * 3, "latency": [5] * 3}})
    assert answer.findings[0]["brook"] == Finding("latency", 3, 5, 12)


def test_a_reading_that_fell_to_nothing_says_more_than_one_that_is_missing():
    values = np.full((6, 2, 2), 3, np.float32)
    values[2:, 0] = 0, np.nan
    incident = Incident(Readings(values, ("db", "web"), ("rate", "latency")))
    assert finding(incident, 0, np.float32([2, 4])) == Finding("rate", 2, 3, 0)
    assert finding(incident, 0, np.float32([0.1, 4])) == Finding("latency", 2, 3, None)


@pytest.mark.parametrize(
    ("before", "during", "began"),
    [(42.773438, np.float32(42.773438), None), (np.float32(0.1), 0.1, None), (1e10, 1e10 + 50, 0)],
)
def test_the_same_reading_with_more_digits_is_no_change(before, during, began):
    earlier, now = (
        as_readings(np.full((3, 1, 1), value), ["db"], ["memory"], None)
        for value in (before, during)
    )
    assert finding(Incident(now, earlier), 0, None).began == began


def test_a_lasting_silence_outranks_a_blip_before_it(slow):
    window = {"db": [50, 70, 50, 50] + [None] * 8, "web": [50] * 12}
    answer = slow.sources(window=window, baseline={"db": [50] * 5, "web": [50] * 5})
    assert answer.findings[0]["db"] == Finding("ms", 4, 50, None)


def test_predict_has_no_finding_columns_where_no_ranked_source_has_a_sensor(tmp_path):
    (table := tmp_path / "now.csv").write_text("time,spring,brook,river,sea\n1,,1,1,1\n2,,1,1,1\n")
    bundle = source_bundle(tmp_path / "m.upriver", gain=-1)

    def titles(top_k):
        options = "--during", table, "--fill", -9, "--top-k", top_k
        return output_of("predict", bundle, *options).splitlines()[0]

    assert titles(1) == "incident,source_1,probability_1"
    assert "measurement_2" in titles(2)
