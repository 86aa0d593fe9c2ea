import numpy as np
import polars as pl
import pytest
import torch
from sklearn.ensemble import ExtraTreesClassifier

from upriver.app.inference.predictor import Predictor
from upriver.models.bundle.read import read_bundle
from upriver.models.bundle.verify import verify_bundle
from upriver.models.errors import InputError
from upriver.models.graph.graph import Graph
from upriver.models.nn.rebuild import rebuild
from upriver.models.nn.sources.labelled.timing import EventTiming
from upriver.models.nn.structure import Structure
from upriver.training.core.trained import answers_of
from upriver.training.options import TrainingOptions
from upriver.training.sources import train_source
from upriver.training.sources.labelled import forest

PIPE = Graph.from_edges([(f"n{i}", f"n{i + 1}") for i in range(6)], directed=False)
STEPS = 30


def events(count, seed, levels=0.0):
    """Sensors at both ends see a pulse of one size and length, so only its timing tells."""
    random = np.random.default_rng(seed)
    sources = random.integers(-1, 7, size=count)
    arrivals = random.integers(4, 10, (count, 1)) + 2 * abs(sources[:, None] - [0, 6])
    since = np.arange(STEPS)[:, None] - arrivals[:, None]
    pulses = (since >= 0) & (since < 4) & (sources >= 0)[:, None, None]
    readings = 50 - 5 * pulses + random.normal(0, 0.2, pulses.shape)
    readings += random.normal(0, levels, (count, 1, 2))
    names = np.array([*PIPE.nodes, ""])[sources]
    columns = {"incident": np.arange(count).repeat(STEPS), "time": np.tile(range(STEPS), count)}
    columns |= {"n0": readings[..., 0].ravel(), "n6": readings[..., 1].ravel()}
    return pl.DataFrame(columns | {"source": names.repeat(STEPS)}), readings, sources


def trained(table, **options):
    return train_source(PIPE, during=table, options=TrainingOptions(quiet=True, **options))


def windows(readings):
    values = torch.full((len(readings), STEPS, 7, 1), torch.nan)
    values[:, :, [0, 6], 0] = torch.tensor(readings).float()
    return values


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr(forest, "_MOST_TREES", 50)


def test_events_with_columns_for_the_sensors_alone_train_and_answer(tmp_path):
    trained(events(160, 0)[0]).save(path := tmp_path / "model.upriver")
    assert verify_bundle(path).ignored == PIPE.nodes[1:6]
    table, readings, sources = events(80, 1)
    answer = Predictor.load(path).sources(window=table.drop("source"))
    assert (answer.top[:, 0] == sources)[sources >= 0].mean() > 0.95
    assert (answer.unusual == (sources >= 0)).mean() > 0.95
    padded = torch.cat([torch.full((80, 5, 7, 1), torch.nan), windows(readings)], dim=1)
    again = answers_of(rebuild(read_bundle(path)), padded)["probabilities"]
    np.testing.assert_allclose(again, answer.probabilities, atol=1e-4)


def test_each_event_may_have_its_own_level():
    network = trained(events(160, 0, levels=20)[0]).network
    _, readings, sources = events(80, 1, levels=20)
    found = answers_of(network, windows(readings))["logits"].argmax(axis=1)
    assert (found == sources)[sources >= 0].mean() > 0.9


def test_events_that_no_sensor_saw_do_not_make_quiet_ones_unusual():
    table = events(400, 0, levels=20)[0]
    unseen = (pl.col("source") == "") & (pl.col("incident") % 4 > 0)
    table = table.with_columns(source=pl.when(unseen).then(pl.lit("n3")).otherwise("source"))
    _, readings, sources = events(200, 1, levels=20)
    unusual = answers_of(trained(table).network, windows(readings))["unusual"][:, 0] > 0.5
    assert unusual.tolist() == (sources >= 0).tolist()


@pytest.mark.parametrize("sign", [1, -1])
def test_an_event_cut_after_a_sensor_moved_is_read_against_its_true_level(sign):
    table = events(60, 0, levels=20)[0].with_columns(pl.col("n0", "n6") * sign)
    (timing,) = (part for part in trained(table).network.walk() if isinstance(part, EventTiming))
    moved = np.zeros((1, STEPS, 2))
    moved[0, :4, 0] = moved[0, 12:16, 1] = -5 * sign
    changes = timing.changes(torch.tensor(moved + np.array([31, 77]))) * timing.threshold
    np.testing.assert_allclose(changes, moved, atol=1e-4)


@pytest.mark.parametrize("levels", [0, 2])
def test_a_sensor_that_moves_against_all_events_has_not_seen_one(levels):
    network = trained(events(160, 0, levels)[0]).network
    _, readings, sources = events(80, 1, levels)
    readings[:, 10:, 0] = 99
    unusual = answers_of(network, windows(readings))["unusual"][:, 0] > 0.5
    assert not unusual[sources < 0].any()


def test_the_forest_votes_as_scikit_learns():
    random = np.random.default_rng(0)
    features, labels = (
        random.normal(size=(300, 20)).astype(np.float32),
        random.integers(7, size=200),
    )
    seen, sources = torch.tensor(features[:200]), torch.eye(7, dtype=torch.bool)[labels]
    votes = forest.grow_forest(Structure(PIPE), seen, sources, 0)(torch.tensor(features[200:]))
    peer = ExtraTreesClassifier(50, max_features=3, max_depth=24, random_state=0)
    expected = peer.fit(features[:200], labels).predict_proba(features[200:])
    np.testing.assert_allclose(votes[:, :7], expected, atol=0.021)


def test_a_snapshot_architecture_is_refused():
    with pytest.raises(InputError, match="timing-forest"):
        trained(events(20, 0)[0], arch="dcn")
