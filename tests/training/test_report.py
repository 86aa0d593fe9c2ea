import base64
import html
import re
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.support.bundles import chain
from upriver.models.bundle.manifest import REQUIRED_OUTPUTS, Architecture, Manifest
from upriver.models.data.tensors import snapshot_signature
from upriver.models.graph.drawing import picture
from upriver.models.graph.graph import Graph
from upriver.models.scores import Scores
from upriver.training.core.trained import HeldOut, TrainedModel
from upriver.training.diffusion import train_diffusion
from upriver.training.forecast import train_forecast
from upriver.training.options import TrainingOptions
from upriver.training.report import write_report
from upriver.training.report.diagnostics import diagnostics_of
from upriver.training.report.forecast_charts import against_actual
from upriver.training.sources import train_source

MARKUP = "<script>alert(1)</script>"
NODES = (MARKUP, "$a^{ & b$", "河", "sea")
NAN = np.nan


def answered(graph, actual, *, targets=(), **answers):
    """A model that gave these answers on its held-out rows."""
    task, metric = ("diffusion", "rmse") if "margin" in answers else ("source", "accuracy")
    if (margin := answers.pop("margin", None)) is not None:
        answers |= {
            "lower": answers["prediction"] - margin,
            "upper": answers["prediction"] + margin,
        }
    manifest = Manifest(
        task=task,
        architecture=Architecture(name="dcn"),
        nodes=graph.nodes,
        targets=targets,
        ignored=targets,
        signature=snapshot_signature(len(graph), (), REQUIRED_OUTPUTS[task]),
        metrics=Scores(metric=metric, model=0.5, baselines={"mean": 0.25}, rows=len(actual)),
    )
    answers = {name: np.float32(values) for name, values in answers.items()}
    held_out = HeldOut([], np.float32(actual), answers)
    return TrainedModel(None, SimpleNamespace(graph=graph), manifest, held_out, {"dcn": []})


@pytest.fixture
def sections(tmp_path):
    def of(model):
        write_report(model, tmp_path / "report.html")
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        assert "<script" not in page
        assert not re.search(
            r'(src|href)="(?!data:)|url\(|\bnan\b', re.sub('base64,[^"]*', "", page)
        )
        return dict(re.findall(r'<section id="(\w+)"(.*?)</section>', page, re.DOTALL))

    return of


def words_in_picture(section):
    svg = ElementTree.fromstring(base64.b64decode(re.search('base64,([^"]*)', section)[1]))
    return {text.text for text in svg.iterfind(".//{*}text")}


@pytest.mark.parametrize("task", ["diffusion", "source"])
def test_a_trained_model_is_reported_with_its_names_as_text(task, sections):
    graph, random = chain(NODES), np.random.default_rng(0)
    sites = random.integers(4, size=200)
    spills = np.eye(4)[sites] * random.uniform(1, 2, (200, 1))
    readings = np.linalg.solve(np.eye(4) - graph.adjacency().toarray(), spills.T).T
    options = TrainingOptions(arch="dcn" if task == "diffusion" else "dcn-t", epochs=2, quiet=True)
    if task == "diffusion":
        model = train_diffusion(graph, inputs=spills, outputs=readings, options=options)
    else:
        table = dict(zip(NODES, readings.T, strict=True)) | {"source": [NODES[s] for s in sites]}
        model = train_source(graph, signals=table, options=options)

    report, scores = sections(model), model.manifest.metrics

    for score in (scores.model, *scores.baselines.values()):
        assert f">{score:.4g}<" in report["score"]
    assert f">{model.manifest.leaderboard[0].loss:.4g}<" in report["leaderboard"]
    assert options.arch in words_in_picture(report["curves"])
    assert "This model" in words_in_picture(report["calibration"])
    assert html.escape(MARKUP) in report["errors"]
    assert words_in_picture(report["graph"]) == set(NODES)


def test_diffusion_is_judged_on_the_observed_values_of_its_targets():
    model = answered(
        chain("abcd"),
        [[9, 3, 1, NAN], [9, -4, NAN, NAN]],
        prediction=np.zeros((2, 4)),
        margin=np.full((2, 4), 3.5),
        targets=("b", "c", "d"),
    )
    diagnostics = diagnostics_of(model)
    np.testing.assert_allclose(diagnostics.errors, [NAN, 12.5**0.5, 1, NAN])
    assert diagnostics.worst().tolist() == [1, 2]
    assert diagnostics.achieved == pytest.approx(2 / 3)
    assert diagnostics.calibration[1][[0, -1]].tolist() == [0, 1]


def test_a_source_is_missed_when_it_ranks_below_as_many_nodes_as_there_are_sources():
    probabilities = np.array([[0.75, 0.25, 0], [0.75, 0.25, 0], [0.25, 0.75, 0], [1, 0, 0]])
    sources = [[1, 0, 0], [0, 1, 0], [1, 1, 0], [0, 0, 0]]
    diagnostics = diagnostics_of(
        answered(chain("abc"), sources, probabilities=probabilities, logits=probabilities)
    )
    np.testing.assert_allclose(diagnostics.errors, [0, 0.5, NAN])
    np.testing.assert_allclose(diagnostics.calibration, [[0, 0.25, 0.75], [0, 2 / 3, 2 / 3]])
    assert (diagnostics.rows, diagnostics.claimed) == (3, 0.75)
    assert diagnostics.achieved == pytest.approx(2 / 3)


def test_a_perfect_model_with_no_edges_and_no_curve_has_a_report(sections):
    graph, zeros = Graph.from_edges([], nodes=["alone"]), np.zeros((1, 1))
    report = sections(answered(graph, zeros, prediction=zeros, margin=zeros))
    assert "no curve" in report["curves"]
    assert 'class="warning">1 row is too few' in report["score"]


def test_a_large_graph_is_drawn_around_its_worst_node_in_a_small_file(sections):
    names = tuple(f"n{node}" for node in range(100_000))
    children = np.arange(1, len(names))
    graph = Graph(names, children, children // 3, np.ones(len(children)))
    actual = np.zeros((40, len(names)))
    actual[:, 77_777] = 5

    report = sections(answered(graph, actual, prediction=0 * actual, margin=actual))

    assert re.search(r"<th>(n\d+)", report["errors"])[1] == "n77777"
    assert "20 held-out rows" in report["errors"]
    assert {"n77777", f"n{77_777 // 3}"} <= words_in_picture(report["graph"])
    assert sum(map(len, report.values())) < 400_000


def test_a_learning_curve_is_in_the_units_of_the_leaderboard():
    inputs = np.random.default_rng(0).normal(50, 5, (120, 4))
    outputs = 300 + 20 * abs(np.roll(inputs, 1, axis=1) - 50)
    options = TrainingOptions(arch="aagcn", epochs=6, quiet=True)
    model = train_diffusion(chain("abcd"), inputs=inputs, outputs=outputs, options=options)
    assert min(model.curves["aagcn"]) == pytest.approx(model.manifest.leaderboard[0].loss, rel=0.02)


def test_no_edge_runs_through_a_node():
    edges = [("drain", "mill"), ("mill", "weir"), ("weir", "town"), ("drain", "town")]
    figure = picture(Graph.from_edges([*edges, ("drain", "weir")]))
    figure.draw_without_rendering()
    (axes,) = figure.axes
    nodes = axes.transData.transform(axes.collections[0].get_offsets())
    arrows = [text.arrow_patch for text in axes.texts if not text.get_text()]
    for arrow in arrows:
        curve = next(c for c, _ in arrow.get_path().iter_bezier() if c.degree == 2)
        points = curve(np.linspace(0.15, 0.85, 50))
        assert np.linalg.norm(points[:, None] - nodes, axis=2).min() > 0.1 * figure.dpi


def test_a_deep_graph_is_drawn_no_wider_than_a_page():
    assert picture(chain([f"gauge {number}" for number in range(48)])).get_figwidth() < 12


def test_a_forecast_is_drawn_at_its_true_level():
    values = 1e10 + np.random.default_rng(0).normal(size=(40, 2))
    options = TrainingOptions(arch="smoothing", quiet=True)
    model = train_forecast(chain("ab"), signals=values, horizon=1, options=options)
    (axes,) = against_actual(model.backtest, 1, model.manifest.output_levels).axes
    np.testing.assert_allclose(axes.lines[1].get_ydata(), values[32:, 1], rtol=0, atol=1e-4)
