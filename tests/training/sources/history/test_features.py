import numpy as np
import pytest
import torch

from upriver.models.graph.graph import Graph
from upriver.models.nn.operators.relatives import Relatives
from upriver.models.nn.sources.history.changes import SeriesChanges
from upriver.models.nn.sources.history.node_features import NodeFeatures
from upriver.models.nn.sources.history.onsets import onsets
from upriver.models.nn.sources.history.persistence import persistence
from upriver.models.nn.sources.history.tracer import Tracer
from upriver.models.nn.sources.history.window_summary import summarise
from upriver.models.nn.structure import Structure
from upriver.training.sources.history.normal import History
from upriver.training.sources.history.profiling import fit_profile

EDGES = [("a", "b"), ("b", "c"), ("c", "d")]
CHAIN = Structure(Graph.from_edges(EDGES))
NAN = float("nan")


def noise(*shape, seed=0):
    return 50 + torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def changes_of(history, window, baseline, new=(0, 0, 0, 0), structure=CHAIN):
    profile = fit_profile(structure, History.of(history))
    new = torch.tensor([new]).float().expand(len(window), -1)
    return SeriesChanges(profile, window, baseline, new)


def features_of(history, window, baseline, structure=CHAIN):
    changes = changes_of(history, window, baseline, structure=structure)
    none = torch.zeros(len(window), 4), torch.zeros(len(window), window.shape[3])
    return NodeFeatures(changes, Relatives(structure), *none).of_all()


def test_a_summary_agrees_with_numpy():
    window = noise(3, 9, 4, 2).where(noise(3, 9, 4, 2, seed=1) > 49.2, NAN)
    window[:, :, 0] = noise(3, 9, 2)  # so that every row counts as a step
    found, values = summarise(window), np.ma.masked_invalid(window.double().numpy())
    deviations = values - values.mean(axis=1, keepdims=True)
    time = np.arange(1, 10)[:, None, None] / 9
    expected = {
        "readings": values.count(axis=1),
        "mean": values.mean(axis=1),
        "lowest": values.min(axis=1),
        "highest": values.max(axis=1),
        "spread": abs(deviations).mean(axis=1),
        "trend": (deviations * time).mean(axis=1),
    }
    for name, wanted in expected.items():
        np.testing.assert_allclose(getattr(found, name), wanted, atol=1e-4, err_msg=name)


def test_empty_rows_change_nothing_wherever_they_are():
    history, window, baseline = (
        noise(60, 4, 3),
        noise(2, 5, 4, 3, seed=1),
        noise(2, 4, 4, 3, seed=2),
    )
    spaced = torch.full((2, 12, 4, 3), NAN)
    spaced[:, [1, 2, 5, 9, 10]] = window
    longer = torch.cat([baseline * NAN, baseline], dim=1)
    torch.testing.assert_close(
        features_of(history, spaced, longer), features_of(history, window, baseline)
    )


def test_features_depend_on_no_unit_and_on_no_order_of_the_measurements():
    given = noise(200, 4, 6), 1.1 * noise(5, 4, 4, 6, seed=1), noise(5, 3, 4, 6, seed=2)
    units, order = 2.0 ** torch.tensor([-40, 0, 3, 40, 10, -7]), [3, 0, 5, 1, 4, 2]
    changed = ((values * units)[..., order] for values in given)
    torch.testing.assert_close(features_of(*changed), features_of(*given), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("directed", [True, False])
def test_features_are_finite_for_any_history_and_window(directed):
    structure = Structure(Graph.from_edges(EDGES, directed=directed))
    extremes = torch.tensor([NAN, 0, 1, -1, 1e-45, 1e-20, 1e20, 3.4e38, -3.4e38])
    random = torch.Generator().manual_seed(0)
    for _ in range(20):
        few = extremes[torch.randint(len(extremes), (3, 4, 2), generator=random)]
        history = few.gather(0, torch.randint(3, (30, 4, 2), generator=random))
        windows = extremes[torch.randint(len(extremes), (2, 200, 3, 4, 2), generator=random)]
        assert features_of(history, *windows, structure).abs().max() < 20


@pytest.mark.parametrize(
    "fault",
    [
        lambda x: x + 10,
        lambda x: x * 0.02,
        lambda x: x + torch.linspace(0, 20, 30),
        lambda x: x + 30 * (torch.arange(30) == 17),
        lambda x: 50 + 8 * (x - 50),
        lambda x: x * NAN,
    ],
    ids=["step", "drop", "ramp", "burst", "variance", "silence"],
)
def test_the_evidence_names_the_series_that_changed(fault):
    window = noise(1, 30, 4, 3, seed=1)
    window[0, :, 1, 2] = fault(window[0, :, 1, 2])
    evidence = changes_of(noise(200, 4, 3), window, noise(1, 30, 4, 3, seed=2)).evidence[0]
    assert (evidence > 1.2).nonzero().tolist() == [[1, 2]]


@pytest.mark.parametrize(("rows", "earlier"), [(1, 1), (4, 4), (30, 8), (10, 60)])
def test_the_wander_is_that_of_white_noise_and_of_a_random_walk(rows, earlier):
    steps = noise(20_000, 4, 2) - 50
    history = torch.stack([steps[..., 0], steps[..., 1].cumsum(dim=0)], dim=2)
    profile = fit_profile(CHAIN, History.of(history))
    found = profile.wander_between(*torch.tensor([rows, earlier]).float().view(2, 1, 1, 1))[0]
    white, walk = 1 / rows + 1 / earlier, (rows + earlier) / 3 + (1 / rows + 1 / earlier) / 6
    # Steps are never taken as less than 0.02 spreads, which is the least that a walk can wander.
    least = profile.step[:, 1].square() * white / 2
    np.testing.assert_allclose(found[:, 0], white**0.5, rtol=0.1)
    np.testing.assert_allclose(found[:, 1], least.clamp(min=walk).sqrt(), rtol=0.25)


def test_an_unnoted_incident_in_history_does_not_hide_the_next_one():
    history, window = noise(900, 4, 1), noise(1, 60, 4, 1, seed=1)
    clean = changes_of(history, window + 40, window).anomaly
    history[400:550] += 40
    np.testing.assert_allclose(changes_of(history, window + 40, window).anomaly, clean, rtol=0.1)


def test_spikes_that_history_often_had_count_for_less_than_a_smaller_change_that_lasts():
    history, window = noise(1200, 4, 1), noise(1, 100, 4, 1, seed=1)
    history[::150, :2] += 300
    window[0, 40, [0, 2]] += 300
    window[0, :, 1] += 30
    evidence = changes_of(history, window, noise(1, 100, 4, 1, seed=2)).evidence
    usual_spike, lasting, new_spike, _ = evidence.flatten()
    assert usual_spike < 1.2 < 2 < lasting < new_spike


def test_a_count_that_seldom_changes_is_not_explained_by_unrelated_parents():
    history = noise(400, 4, 1)
    history[:, 1, 0] = 6.0 + (torch.arange(400) % 45 == 0)
    assert fit_profile(CHAIN, History.of(history)).on_parents.unexplained[1] == 1


def test_a_gauge_that_reads_half_is_as_strange_at_low_flow_as_at_high():
    history = ((noise(600, 1, 1, seed=3) - 50) + 0.1 * (noise(600, 4, 1) - 50)).exp()
    window = torch.tensor([0.3, 5.0]).view(2, 1, 1, 1).repeat(1, 1, 4, 1)
    window[:, :, 2] /= 2
    residuals = changes_of(history, window, window * NAN).residuals[1, :, :, 0]
    assert residuals.argmax(dim=1).tolist() == [2, 2]
    np.testing.assert_allclose(residuals[:, 2], np.log(2) / (0.1 * (4 / 3) ** 0.5), rtol=0.15)


@pytest.mark.parametrize(("earlier", "faulty"), [(2, 1), (4, 1), (40, 3), (40, 20)])
@pytest.mark.parametrize("size", [-30, 30, 1_000])
def test_a_baseline_may_end_with_the_first_rows_of_the_fault(earlier, faulty, size):
    history, window, baseline = noise(300, 4, 1), noise(1, 9, 4, 1, seed=1), noise(1, earlier, 4, 1)
    window[:, :, 1] += size
    baseline[:, -faulty:, 1] += size
    found, wanted = (
        changes_of(history, window, rows) for rows in (baseline, baseline[:, :-faulty])
    )
    assert found.evidence[0, 1] == pytest.approx(wanted.evidence[0, 1].item(), abs=0.01)


def test_the_onset_tells_a_small_cause_from_its_large_and_later_effect():
    window = noise(1, 30, 4, 1, seed=1)
    window[0, 6:, 2] += 9
    window[0, 15:, 0] += 200
    changes = changes_of(noise(200, 4, 1), window, noise(1, 30, 4, 1, seed=2))
    found = onsets(changes)
    np.testing.assert_allclose(found.share_since.flatten(), [15 / 30, 0, 24 / 30, 0], atol=0.02)
    np.testing.assert_allclose(found.rows_behind.flatten()[[0, 2]], [9, 0], atol=0.3)
    assert (found.first_move.flatten() > 0.1).tolist() == [False, False, True, False]


def handed_back(structure, history, window, trace):
    """What an untaught tracer, which is sure of an incident, makes of this `trace`."""
    changes = changes_of(history, window, history[None, -5:], structure=structure)
    features = NodeFeatures(changes, Relatives(structure), torch.eye(4)[3:], torch.eye(2)[:1])
    tracer = Tracer(structure, features=1, width=4, layers=1)
    tracer.forward = lambda _: torch.tensor([[*trace, 1e9]]).log()
    traced = tracer.mixed_into(torch.zeros(1, 4), features)
    return tracer.parents.to_the_quiet(traced / traced.sum(), features)[0]


@pytest.mark.parametrize(
    ("wait", "measured", "share"), [(0, True, 0.3 / 1.3), (0, False, 0.5), (300, True, 1)]
)
def test_the_trace_is_handed_back_to_a_parent_that_may_hide_the_fault(wait, measured, share):
    history, window = noise(200, 4, 2), noise(1, 5, 4, 2, seed=1)
    window[0, :, 1:, 0] += 50
    window[0, :, 0, 1] += wait
    if not measured:
        history[:, 0, 0] = window[:, :, 0, 0] = NAN
    assert handed_back(CHAIN, history, window, [0, 1, 0, 0])[0] == pytest.approx(share, abs=0.02)


def test_a_change_of_load_at_every_node_hands_nothing_back():
    window = noise(1, 5, 4, 2, seed=1)
    window[0, :, 1:, 0] += 50
    window[..., 1] *= 3
    assert handed_back(CHAIN, noise(200, 4, 2), window, [0, 1, 0, 0])[1] > 0.9


def test_a_node_keeps_the_blame_for_what_does_not_travel():
    window = noise(1, 5, 4, 2, seed=1)
    window[0, :, 1, 1] += 500
    window[0, :, 1:, 0] += 20
    assert handed_back(CHAIN, noise(200, 4, 2), window, [0, 1, 0, 0])[1] > 0.95


def test_a_quiet_callee_is_blamed_when_both_its_callers_wait():
    diamond = Structure(Graph.from_edges([("a", "b"), ("a", "c"), ("b", "d"), ("c", "d")]))
    window = noise(1, 5, 4, 2, seed=1)
    window[0, :, 1:, 0] += 50
    assert handed_back(diamond, noise(200, 4, 2), window, [0, 0.5, 0.5, 0])[0] > 0.8


def test_a_series_that_parts_from_its_parent_has_evidence_within_its_usual_range():
    history = noise(400, 4, 1)
    history[:, :2] += 10 * noise(400, 1, 1, seed=3) - 500
    window = history[None, :20].clone()
    window[:, :, 1] += 8
    assert changes_of(history, window, history[None, :20]).evidence.flatten()[:2].tolist() == [
        pytest.approx(0, abs=0.3),
        pytest.approx(1.7, abs=0.4),
    ]


@pytest.mark.parametrize(
    ("rows", "moved", "sign"), [(3, 1, -1), (60, 1, -1), (3, 3, 0), (1, 1, 0), (20, 15, 1)]
)
def test_a_lasting_change_adds_to_the_alarm_and_a_spike_takes_from_it(rows, moved, sign):
    window = noise(1, rows, 4, 2, seed=1)
    window[0, :moved, 1, 0] += 60
    changes = changes_of(noise(200, 4, 2), window, noise(1, 20, 4, 2, seed=2))
    features = NodeFeatures(changes, Relatives(CHAIN), torch.zeros(1, 4), torch.zeros(1, 2))
    assert persistence(features).trunc().sign() == sign


def test_an_event_that_some_node_often_has_is_rare_only_if_it_lasts():
    history = (noise(500, 4, 1) > 52.5).float()
    window = torch.zeros(1, 3, 4, 1)
    window[0, 1, 0] = window[0, :, 1] = 1
    brief, lasting, *_ = changes_of(history, window, 0 * window).rare_evidence.flatten()
    assert brief < 1.2 < 4 < lasting


def test_a_stray_event_in_a_counter_counts_for_less_than_a_run_of_them():
    window = torch.zeros(1, 20, 4, 1)
    window[0, 7, 0] = window[0, 5:, 1] = 1
    stray, lasting, *_ = changes_of(torch.zeros(200, 4, 1), window, 0 * window).evidence.flatten()
    assert stray < 1.2 < 4 < lasting


def test_wider_noise_is_unrest_and_a_shift_is_not():
    window = noise(1, 30, 4, 1, seed=1)
    window[0, :, 0] = 50 + 3 * (window[0, :, 0] - 50)
    window[0, 15:, 1] += 40
    window[0, :, 2, 0] += torch.linspace(0, 40, 30)
    changes = changes_of(noise(200, 4, 1), window, noise(1, 30, 4, 1, seed=2))
    assert ((changes.unrest / changes.unit).flatten() > 2).tolist() == [True, False, False, False]


def test_a_measurement_that_was_not_sent_is_no_silence():
    window = noise(1, 5, 4, 2, seed=1)
    window[..., 1] = NAN
    assert not changes_of(noise(50, 4, 2), window, noise(1, 5, 4, 2)).silence.any()


def test_a_new_service_is_judged_by_its_baseline_alone():
    window, baseline = noise(2, 5, 4, 1, seed=1), noise(2, 5, 4, 1, seed=2)
    window[:, :, 0], baseline[:, :, 0] = torch.tensor([7.0, 70.0]).view(2, 1, 1), 7.0
    changes = changes_of(noise(50, 4, 1), window, baseline * 1, new=(1, 0, 0, 0))
    assert changes.evidence[0, 0] == 0 < 3 < changes.evidence[1, 0]


def test_a_caller_that_did_not_move_is_neither_strange_nor_a_cause():
    history = noise(300, 4, 1)
    history[:, 1] = 8 * history[:, 0] + noise(300, 1, seed=3)
    baseline = history[None, :5]
    window = baseline.clone()
    window[:, :, 0] += 500
    changes = changes_of(history, window, baseline)
    residuals = changes.residuals[0, 0, :, 0]
    assert residuals[1].abs() < 5 < 100 < residuals[0]
    np.testing.assert_allclose(changes.causes()[0, :, 0], [500, 0, 0, 0], atol=1e-2)


def test_each_measurement_of_history_keeps_its_own_rows():
    values = torch.full((9, 1, 2), NAN)
    values[:6, 0, 0], values[6:, 0, 1] = torch.arange(6.0), torch.tensor([10.0, 11, 12])
    history = History.of(values)
    assert history.lengths.tolist() == [6, 3]
    assert history.part(torch.tensor([2, 3, 4])).values[:2, 0].tolist() == [[2, 11], [3, 12]]
    run = history.at(history.runs(torch.tensor([4]), torch.arange(4).unsqueeze(1)))
    assert run[:, 0, 0].T.tolist() == [[4, 5, 4, 3], [12, 11, 10, 11]]
