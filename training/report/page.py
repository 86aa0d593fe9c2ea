"""Putting the report together."""

from base64 import b64encode
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from upriver.models.bundle.bundle import FilePath
from upriver.models.graph.drawing import encoded
from upriver.training.core.trained import TrainedModel
from upriver.training.report import charts, forecast_charts
from upriver.training.report.diagnostics import diagnostics_of

_NODES_LISTED = 20
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)


def write_report(model: TrainedModel, path: FilePath) -> None:
    """Write one HTML file, which needs no other. Its size does not grow with the graph's."""
    title = Path(path).stem.removesuffix(".upriver")
    Path(path).write_text(report_page(model, title), encoding="utf-8")


def report_page(model: TrainedModel, title: str) -> str:
    graph, diagnostics = model.structure.graph, diagnostics_of(model)
    curves = {name: losses for name, losses in model.curves.items() if losses}
    worst = diagnostics.worst()
    return _TEMPLATES.get_template("report.html").render(
        title=title,
        model=model,
        manifest=model.manifest,
        address=_address,
        graph=graph,
        diagnostics=diagnostics,
        tested=len(worst),
        worst=worst[:_NODES_LISTED],
        charts=charts,
        forecast_charts=forecast_charts,
        curves=curves and _address(charts.learning_curves(curves)),
        calibration=_address(charts.calibration(diagnostics, model.manifest.task)),
        error_map=_address(charts.error_map(graph, diagnostics)),
    )


def _address(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{b64encode(encoded(figure, 'svg')).decode()}"
