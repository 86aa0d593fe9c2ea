import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.bundles import ALERT_BONUS, MARGIN, NODES, diffusion_bundle, source_bundle
from upriver.app.inference.predictor import Predictor
from upriver.app.inference.ranking import largest
from upriver.app.inference.runtimes import cpu_quota
from upriver.models.errors import InputError

SIGNAL = [1.0, 2.0, 3.0, 4.0]
NAMED = dict(zip(NODES, SIGNAL, strict=True))
SPREAD = [1.0, 2.5, 4.25, 6.125]
CAUSES = np.array([1.0, 1.5, 2.0, 2.5])


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum()


@pytest.fixture
def spreading(tmp_path):
    return Predictor.load(diffusion_bundle(tmp_path / "diffusion"))


@pytest.fixture
def tracing(tmp_path):
    bundle = source_bundle(tmp_path / "source", context=("baseline", "alerted"), unusual=True)
    return Predictor.load(bundle)


@pytest.mark.parametrize(
    "signals",
    [
        SIGNAL,
        tuple(SIGNAL),
        [SIGNAL],
        np.array(SIGNAL),
        np.array([[1, 2, 3, 4]]),
        [np.array(SIGNAL)],
        NAMED,
        [dict(reversed(NAMED.items()))],
        pd.Series(NAMED)[::-1],
        pd.DataFrame([NAMED]).iloc[:, ::-1],
    ],
)
def test_every_form_of_a_signal_gives_the_same_answer(spreading, signals):
    assert spreading.diffusion(signals).signal.tolist() == [SPREAD]


@pytest.mark.parametrize(
    ("signals", "cause"),
    [
        ([1, 2, 3], "needs 4 values, one for each node, but has 3"),
        ([SIGNAL, [1]], "but has 1"),
        ([], "but has 0"),
        (np.zeros((0, 4)), "shape"),
        (np.zeros((1, 1, 4)), "shape"),
        ([1, 2, 3, 1e39], "too large for float32, for node 'sea'"),
        ([SIGNAL, [1, np.inf, 3, 4]], "node 'brook' in signal 2"),
        ([1, None, np.nan, 4], "nodes 'brook', 'river'.*`fill`"),
        ({"spring": 1}, "nodes 'brook', 'river', 'sea'.*`fill`"),
        (NAMED | {"rivr": 1}, "unknown node 'rivr'.*did you mean 'river'"),
        ({"spring": 1, "brook": 2, "river": 3, "ocean": 4}, "unknown node 'ocean'"),
        ([1, 2, "three", 4], "only numbers"),
        ([3e38] * 4, "overflows float32"),
    ],
)
def test_bad_signals_are_refused_with_their_cause(spreading, signals, cause):
    with pytest.raises(InputError, match=cause):
        spreading.diffusion(signals)


def test_fill_stands_for_unobserved_nodes_only(spreading):
    answer = spreading.diffusion({"spring": 1, "brook": None, "river": 0}, fill=2)
    assert answer.signal.tolist() == spreading.diffusion([1, 2, 0, 2]).signal.tolist()
    with pytest.raises(InputError, match="`fill`"):
        spreading.diffusion({}, fill=1e39)


def test_targets_and_trained_gaps_need_no_value(tmp_path):
    targeted = Predictor.load(diffusion_bundle(tmp_path / "a", targets=("sea",)))
    assert targeted.diffusion([1, 2, 3, None]).signal[0, 3] == 2.125
    with pytest.raises(InputError, match="node 'river'"):
        targeted.diffusion([1, 2, None, None])
    gappy = Predictor.load(diffusion_bundle(tmp_path / "b", accepts_gaps=True))
    assert gappy.diffusion({"spring": 1}).signal.tolist() == [[1, 0.5, 0.25, 0.125]]


def test_a_model_of_one_node_takes_names(tmp_path):
    lone = Predictor.load(diffusion_bundle(tmp_path / "lone", nodes=("only",)))
    assert lone.diffusion([{"only": 2}, [3]]).signal.tolist() == [[2], [3]]


def test_an_interval_comes_only_on_request(spreading):
    assert spreading.diffusion(SIGNAL).lower is None
    answer = spreading.diffusion(SIGNAL, interval=True)
    np.testing.assert_array_equal(answer.lower, answer.signal - MARGIN)
    np.testing.assert_array_equal(answer.upper, answer.signal + MARGIN)


def test_a_long_batch_keeps_its_rows_in_order(spreading):
    sizes = np.arange(70_000.0)[:, None]
    np.testing.assert_array_equal(spreading.diffusion(sizes * SIGNAL).signal, sizes * SPREAD)


def test_the_wrong_task_names_the_right_one(spreading, tracing):
    with pytest.raises(InputError, match="ask it for `diffusion`"):
        spreading.sources(SIGNAL)
    with pytest.raises(InputError, match="ask it for `sources`"):
        tracing.diffusion(SIGNAL)


def test_sources_are_ranked_and_a_quiet_reading_says_so(tracing):
    answer = tracing.sources([SIGNAL, [0.1, 0, 0, 0]], top_k=2)
    np.testing.assert_allclose(answer.probabilities[0], softmax(CAUSES), rtol=1e-6)
    assert [node for node, _ in answer.ranking(0)] == ["sea", "river"]
    assert answer.unusual.tolist() == [True, False]


def test_nodes_whose_probability_rounds_to_zero_keep_their_order(tracing):
    assert tracing.sources([0, 0, 1, 1000]).top.tolist() == [[3, 2, 0]]


def test_only_the_alerted_node_and_its_ancestors_can_be_the_source(tracing):
    answer = tracing.sources([SIGNAL, SIGNAL], alerted=["brook", None], source_set=True)
    expected = softmax(CAUSES[:2] + np.array([0, ALERT_BONUS]))
    np.testing.assert_allclose(answer.probabilities, [[*expected, 0, 0], softmax(CAUSES)], 1e-6)
    assert [node for node, _ in answer.ranking(0)] == answer.members(0) == ["brook", "spring"]


def test_an_alert_leaves_the_probabilities_of_multiple_sources_unscaled(tracing):
    tracing.info.manifest = tracing.manifest.model_copy(update={"multiple_sources": True})
    network = softmax(CAUSES + np.array([0, ALERT_BONUS, 0, 0]))
    answer = tracing.sources(SIGNAL, alerted="brook")
    np.testing.assert_allclose(answer.probabilities[0], [*network[:2], 0, 0], rtol=1e-6)


def test_the_source_set_holds_the_nodes_above_its_threshold(tmp_path):
    model = Predictor.load(source_bundle(tmp_path / "source", set_threshold=0.2))
    assert model.sources(SIGNAL, source_set=True).members() == ["sea", "river"]


def test_the_source_set_of_a_vague_reading_is_wide_whatever_the_threshold(tmp_path):
    model = Predictor.load(source_bundle(tmp_path / "source", set_threshold=0.99))
    answer = model.sources([[0, 0, 0, 0], [0, 0, 0, 3]], source_set=True)
    assert answer.source_set.sum(axis=1).tolist() == [4, 1]  # 0.87 is below the threshold too


def test_an_explanation_gives_the_causes_of_the_change_and_the_paths(tracing):
    answer = tracing.sources(SIGNAL, baseline=[-1, 1, None, 1], alerted="river", explain=True)
    np.testing.assert_array_equal(answer.causes, [[2, 0, np.nan, 3]])
    assert answer.paths == [
        {"spring": ["spring", "brook", "river"], "brook": ["brook", "river"], "river": ["river"]}
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"top_k": 0}, "at least 1"),
        ({"alerted": "lake"}, "unknown node 'lake'"),
        ({"baseline": [SIGNAL, SIGNAL]}, "one `baseline` for all signals or one for each"),
        ({"baseline": [1, 2]}, "`baseline`: a signal needs 4 values"),
    ],
)
def test_bad_source_options_are_refused(tracing, options, cause):
    with pytest.raises(InputError, match=cause):
        tracing.sources(SIGNAL, **options)


def test_a_model_without_context_takes_an_alert_but_no_baseline(tmp_path):
    plain = Predictor.load(source_bundle(tmp_path / "plain"))
    assert plain.sources(SIGNAL, alerted="spring").ranking() == [("spring", 1.0)]
    with pytest.raises(InputError, match="takes no `baseline`"):
        plain.sources(SIGNAL, baseline=SIGNAL)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 1500), st.integers(1, 1600))
def test_largest_agrees_with_a_full_sort(nodes, count):
    scores = np.random.default_rng(nodes).permutation(2 * nodes).reshape(2, -1).astype(np.float32)
    expected = [sorted(range(nodes), key=row.__getitem__, reverse=True)[:count] for row in scores]
    assert largest(scores, count).tolist() == expected


@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": "50000 100000\n"},
        {"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"},
    ],
)
def test_threads_follow_the_containers_quota(tmp_path, files):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert cpu_quota(tmp_path) == 1


def test_a_plain_prediction_loads_no_heavy_library(tmp_path):
    program = (
        "import sys; from upriver.app.inference.predictor import Predictor;"
        "Predictor.load(sys.argv[1]).sources([1, 2, 3, 4]);"
        "print({'scipy', 'fastapi', 'onnx', 'torch', 'sqlalchemy'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", program, source_bundle(tmp_path / "source")]
    assert subprocess.check_output(command, text=True).strip() == "set()"


def test_a_repeated_mistake_is_searched_for_once(tracing, monkeypatch):
    searches = []
    monkeypatch.setattr("upriver.models.errors.suggestion", lambda *_: searches.append(1) or "")
    for signal, alerted in [({"lake": 1}, None), (SIGNAL, "lake")] * 2:
        with pytest.raises(InputError, match="unknown node 'lake'"):
            tracing.sources(signal, alerted=alerted)
    assert len(searches) == 1
