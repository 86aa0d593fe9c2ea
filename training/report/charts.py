"""The report's pictures."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from upriver.models.bundle.contracts import Task
from upriver.models.graph.drawing import picture
from upriver.models.graph.graph import Graph
from upriver.models.graph.subgraph import induced, neighbourhoods
from upriver.training.report.diagnostics import Diagnostics

MOST_NODES, MOST_EDGES = 48, 300
ERROR_SCALE, UNTESTED = ("#fed98e", "#fe9929", "#cc4c02", "#662506"), "#c3ccd3"
_WORST_NODES_DRAWN = 3
_ERROR_COLOURS = LinearSegmentedColormap.from_list("error", ERROR_SCALE).with_extremes(bad=UNTESTED)
# Okabe and Ito's, which colour-blind readers can tell apart.
_LINE_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")


def learning_curves(curves: Mapping[str, Sequence[float]]) -> Figure:
    figure, axes = blank_chart("Epoch", "Validation loss")
    for name, losses in curves.items():
        axes.plot(range(1, len(losses) + 1), losses, label=name, marker=".", markevery=[-1])
    every = np.concatenate(list(curves.values()))
    finite = every[np.isfinite(every)]
    if len(finite) and 0 < 10 * finite.min() < finite.max():
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")  # typesetting powers of ten is slow
        axes.minorticks_off()
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set_position((0.18, 0.15, 0.79, 0.67))
    figure.legend(frameon=False, loc="upper center", ncols=3, fontsize="small")
    return figure


def calibration(diagnostics: Diagnostics, task: Task) -> Figure:
    if task != "source":
        figure, axes = blank_chart("Width of the interval (1 is as served)", "Values inside it")
        axes.plot(1, diagnostics.claimed, "+", color="#17252f", markersize=14, label="The aim")
        axes.locator_params("x", nbins=4)
    else:
        figure, axes = blank_chart("Probability given to a node", "How often it was a source")
        axes.plot((0, 1), (0, 1), "--", color="#8a99a6", label="The aim")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.plot(*diagnostics.calibration, marker=".", label="This model")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False, loc="lower right")
    return figure


def error_map(graph: Graph, diagnostics: Diagnostics) -> Figure:
    """The graph, coloured by error. Of a large one, only what surrounds the worst nodes."""
    worst = diagnostics.worst()
    nodes = np.arange(len(graph))
    if len(graph) > MOST_NODES:
        each = MOST_NODES // _WORST_NODES_DRAWN
        nodes = neighbourhoods(graph, worst[:_WORST_NODES_DRAWN].tolist(), each, MOST_NODES)
    piece = induced(graph, nodes)
    # Among equal weights, the first edges would all belong to a few nodes.
    chance = np.random.default_rng(0).random(len(piece.weights))
    kept = np.lexsort((chance, -np.abs(piece.weights)))[:MOST_EDGES]
    piece = replace(
        piece, sources=piece.sources[kept], targets=piece.targets[kept], weights=piece.weights[kept]
    )
    shares = diagnostics.errors[nodes] / (diagnostics.errors[worst[0]] or 1)
    return picture(piece, [to_hex(_ERROR_COLOURS(share)) for share in shares])


def blank_chart(across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.4, 3.4))
    axes = figure.add_axes((0.18, 0.15, 0.79, 0.82), xlabel=across, ylabel=up)
    axes.set_prop_cycle(color=_LINE_COLOURS)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes
