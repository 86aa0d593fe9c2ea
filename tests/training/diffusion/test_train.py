from dataclasses import replace

import numpy as np
import pytest
import torch
from distributed import LocalCluster

from tests.support.oracles import shuffled_dag
from upriver.app.inference.predictor import Predictor
from upriver.models.bundle.verify import verify_bundle
from upriver.models.errors import InputError
from upriver.models.graph.graph import Graph
from upriver.models.metrics import coverage, nmse
from upriver.models.nn.rebuild import rebuild
from upriver.training.core.trained import answers_of
from upriver.training.diffusion import train_diffusion
from upriver.training.options import TrainingOptions
from upriver.training.synthetic.dag_process import DagProcess

GRAPH = shuffled_dag(0)
QUICK = TrainingOptions(budget=0.5, quiet=True)


def river(rows, seed=0):
    """Positive loads, and what they come to downstream, with noise."""
    random = np.random.default_rng(seed)
    loads = random.uniform(1, 3, (rows, len(GRAPH)))
    fourier = np.eye(len(GRAPH)) - abs(GRAPH.adjacency().toarray())
    totals = np.linalg.solve(fourier, loads.T).T + random.normal(0, 0.1, loads.shape)
    return loads.astype(np.float32), totals.astype(np.float32)


def trained(inputs, outputs, graph=GRAPH, **options):
    return train_diffusion(graph, inputs=inputs, outputs=outputs, options=replace(QUICK, **options))


def answers(model, inputs):
    return answers_of(model.network, torch.tensor(inputs))


def test_a_bundle_of_every_architecture_answers_as_its_network_did(summed, tmp_path):
    names = ["dcn", "dcn-t", "filter", "gated-dcn", "upstream", "kernel"]
    models = [trained(*river(200), arch=arch, gaps=True, epochs=20) for arch in names]
    for each in models:
        assert each.manifest.metrics.model < 0.7 * each.manifest.metrics.baselines["mean"]
    model = summed(models)
    model.save(tmp_path / "model.upriver")
    verify_bundle(tmp_path / "model.upriver")
    served = Predictor.load(tmp_path / "model.upriver")

    loads, _ = river(7, seed=1)
    expected = answers(model, loads)["prediction"]
    np.testing.assert_allclose(served.diffusion(loads).signal, expected, rtol=1e-4)
    rebuilt = rebuild(served.bundle)(torch.tensor(loads))[0]
    np.testing.assert_allclose(rebuilt.detach(), expected, rtol=1e-5)
    assert b"site-packages" not in served.bundle.onnx


def test_the_same_seed_gives_the_same_weights():
    before = torch.get_rng_state()
    models = (trained(*river(60), arch="dcn", seed=seed, epochs=2) for seed in (3, 3, 4))
    first, again, other = (
        [weights.tolist() for weights in model.network.state_dict().values()] for model in models
    )
    assert first == again != other
    assert torch.get_rng_state().equal(before)


def test_the_held_out_answers_come_before_the_model_learns_from_those_rows():
    loads, totals = river(100)
    changed = np.r_[totals[:90], totals[90:] + 1]
    honest, other = trained(loads, totals, split="time"), trained(loads, changed, split="time")
    assert honest.manifest.leaderboard == other.manifest.leaderboard
    np.testing.assert_equal(honest.held_out.answers, other.held_out.answers)
    shift = answers(other, loads)["prediction"] - answers(honest, loads)["prediction"]
    assert shift.mean() > 0.03


def test_a_cluster_makes_the_same_bytes(tmp_path):
    """Its results come back as those of this machine's other cores do."""
    loads, totals = river(60)
    workers = {"n_workers": 1, "host": "127.0.0.1", "protocol": "tcp", "processes": False}
    with LocalCluster(
        dashboard_address="127.0.0.1:0", scheduler_kwargs={"dashboard": False}, **workers
    ) as cluster:
        trained(loads, totals, cluster=cluster.scheduler_address).save(tmp_path / "there")
        assert cluster.scheduler.n_tasks > 1
    trained(loads, totals).save(tmp_path / "here")
    assert (tmp_path / "there").read_bytes() == (tmp_path / "here").read_bytes()


def test_a_stage_of_the_gated_dcn_is_the_candidate_of_that_name():
    loads, totals = river(60)
    together = trained(loads, totals, budget=100, epochs=2).manifest.leaderboard
    for name in ("filter", "gated-filter"):
        (alone,) = trained(loads, totals, budget=100, arch=name).manifest.leaderboard
        assert alone in together


def test_auto_learns_the_protocol_from_few_rows():
    random = np.random.default_rng(100)
    process = DagProcess.random(random, 60)
    known, fresh = process.diffusion(random, 100), process.diffusion(random, 300)
    model = trained(known.inputs, known.outputs, process.graph, budget=2)
    assert nmse(answers(model, fresh.inputs)["prediction"], fresh.clean_outputs) < 0.005
    losses = [trial.loss for trial in model.manifest.leaderboard]
    assert losses[1:] == sorted(losses[1:])


@pytest.mark.parametrize("share_missing", [0, 0.15])
def test_intervals_cover_nine_in_ten(share_missing):
    loads, totals = river(3_000)
    loads[np.random.default_rng(0).random(loads.shape) < share_missing] = np.nan
    found = answers(trained(loads[:1_000], totals[:1_000], arch="linear"), loads[1_000:])
    assert 0.87 < coverage(found["lower"], found["upper"], totals[1_000:]) < 0.93


def test_every_node_is_learned_whatever_its_scale():
    loads, totals = river(400)
    scales = np.geomspace(1e-6, 1e6, len(GRAPH), dtype=np.float32)
    model = trained(loads[:300] * scales, totals[:300] * scales)
    errors = answers(model, loads[300:] * scales)["prediction"] / scales - totals[300:]
    assert errors.std(axis=0).max() < 0.15


@pytest.mark.parametrize(("input_unit", "output_unit"), [(1e30, 1e-30), (1e-30, 1e30)])
def test_units_make_no_difference(input_unit, output_unit):
    loads, totals = river(100)
    plain = trained(loads, totals, arch="linear")
    extreme = trained(loads * input_unit, totals * output_unit, arch="linear")
    for name, answer in answers(extreme, loads * input_unit).items():
        np.testing.assert_allclose(answer / output_unit, answers(plain, loads)[name], rtol=1e-3)
    baselines = {
        name: output_unit * each for name, each in plain.manifest.metrics.baselines.items()
    }
    assert extreme.manifest.metrics.baselines == pytest.approx(baselines, rel=1e-3, abs=0)


def test_an_outage_in_the_validation_rows_does_not_narrow_the_intervals():
    loads, totals = river(1_000)
    loads[280:360, 0] = np.nan
    found = answers(trained(loads[:400], totals[:400], arch="linear", split="time"), loads[400:])
    assert coverage(found["lower"], found["upper"], totals[400:]) > 0.87


def test_a_node_whose_errors_grew_lately_gets_a_wider_interval_and_no_other_does():
    loads, totals = river(3_000)
    totals[1_800:, 0] += np.random.default_rng(1).normal(0, 0.17, 1_200)
    found = answers(trained(loads[:2_000], totals[:2_000], arch="linear", split="time"), loads)
    covered = ((found["lower"] <= totals) & (totals <= found["upper"]))[2_000:].mean(axis=0)
    assert covered[0] > 0.66  # the earlier rows' margin holds 0.59
    assert 0.88 < covered[1:].mean() < 0.93


def test_a_series_is_forecast_from_its_latest_level():
    loads, totals = river(200)
    totals[:, 0] += np.linspace(0, 5, 200)
    model = trained(loads, totals, arch="filter", split="time")
    errors = answers(model, loads[180:])["prediction"] - totals[180:]
    assert abs(errors[:, 0].mean()) < 1.5  # the series' mean level is 2.5 behind


def test_an_overflow_in_the_test_rows_is_a_plain_error():
    loads, totals = river(50)
    loads[-1] = 3e38
    with pytest.raises(InputError, match="absurdly large"):
        trained(loads, totals, arch="linear", split="time")


def test_constant_and_collinear_columns_do_no_harm():
    loads, _ = river(120)
    loads[:, 0], loads[:, 1], loads[:, 2] = 0, 5, 2 * loads[:, 3]
    model = trained(loads[:100], 3 * loads[:100])
    np.testing.assert_allclose(
        answers(model, loads[100:])["prediction"], 3 * loads[100:], atol=0.02
    )


def test_targets_are_predicted_from_the_others_which_are_echoed():
    _, totals = river(300)
    totals[::7, 3] = np.nan
    hidden = [3, 5]
    names = [GRAPH.nodes[node] for node in hidden]
    model = train_diffusion(GRAPH, signals=totals, targets=names, options=QUICK)
    assert list(model.manifest.targets) == names
    assert not model.manifest.accepts_gaps

    misleading = totals.copy()
    misleading[:, hidden] = 1e9
    predicted = answers(model, totals)["prediction"]
    np.testing.assert_equal(answers(model, misleading)["prediction"], predicted)
    np.testing.assert_equal(np.delete(predicted, hidden, 1), np.delete(totals, hidden, 1))


def test_a_cycle_is_named_for_a_dcn_and_gets_aagcn_by_default(caplog):
    ring = Graph.from_edges([("a", "b"), ("b", "c"), ("c", "a")])
    inputs = np.random.default_rng(0).normal(size=(50, 3))
    with pytest.raises(InputError, match=r"dcn needs a DAG.*a → b → c → a.*`arch=.aagcn"):
        trained(inputs, inputs, ring, arch="dcn")
    leaderboard = trained(inputs, np.roll(inputs, 1, axis=1), ring).manifest.leaderboard
    assert "aagcn" in [trial.name for trial in leaderboard]
    assert "(a → b → c → a), so the DAG networks are left out, and AA-GCN is tried" in caplog.text
    trained(inputs, inputs, replace(ring, directed=False))
    assert "The graph is undirected, so" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"inputs": river(20)[0]}, "give `inputs` and `outputs`"),
        ({"signals": river(20)[0], "targets": ["node 1x"]}, "did you mean 'node 1'"),
        ({"signals": river(20)[0], "targets": GRAPH.nodes}, "names every node"),
        (
            {"inputs": river(20)[0], "outputs": {GRAPH.nodes[0]: np.ones(20)}},
            "cannot learn to predict .* and 3 more.* `targets`",
        ),
        ({"inputs": np.full((20, 12), np.nan), "outputs": river(20)[1]}, "nothing to predict from"),
        (
            {"inputs": river(20)[0], "outputs": np.c_[np.full(20, np.nan), np.ones((20, 11))]},
            f"cannot learn to predict '{GRAPH.nodes[0]}'",
        ),
    ],
)
def test_unusable_data_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        train_diffusion(GRAPH, **arguments)
