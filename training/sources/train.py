"""From a graph, and whatever else the user has, to a trained source model."""

from collections.abc import Sequence
from functools import partial

from upriver.models.errors import InputError
from upriver.models.examples import source_examples
from upriver.models.io.graphs import GraphSource, read_graph
from upriver.models.io.options import GraphOptions, TableOptions
from upriver.models.io.tables import TableSource, read_table
from upriver.training.environment import training_on
from upriver.training.incidents import train_on_history
from upriver.training.options import TrainingOptions
from upriver.training.sources.labelled import train_on_labels
from upriver.training.sources.simulated import train_on_simulation
from upriver.training.sources.simulator import Process
from upriver.training.trained import TrainedModel


def train_source(
    graph: GraphSource,
    *,
    signals: TableSource | None = None,
    label_column: str = "source",
    normal: TableSource | None = None,
    baseline: TableSource | None = None,
    simulate: Process | None = None,
    observed: Sequence[str] = (),
    options: TrainingOptions | None = None,
    graph_options: GraphOptions | None = None,
    table_options: TableOptions | None = None,
) -> TrainedModel:
    """Learn from labelled `signals`, from `normal` history with or without them, or by simulation.

    Args:
        signals: readings whose `label_column` names their sources. A row with no label is normal.
        normal: readings from times with no incident.
        baseline: the reading from just before each of the `signals`, for use with `normal`.
        simulate: the kind of spread to simulate, when there are no readings to learn from.
        observed: for `simulate`, the only nodes that will have readings.
    """
    if (simulate is None) == (signals is None and normal is None):
        raise InputError("give --signals with labels, --normal, or both; or else --simulate")
    if observed and simulate is None:
        raise InputError(
            "--observed goes with --simulate; a table shows what is observed by itself"
        )
    if baseline is not None and (signals is None or normal is None):
        raise InputError("--baseline goes with --signals and --normal together")
    options = options or TrainingOptions()
    with training_on(read_graph(graph, graph_options), options) as structure:
        if simulate is not None:
            return train_on_simulation(structure, simulate, observed, options)
        nodes = structure.graph.nodes
        labelled = partial(
            source_examples, structure.graph, signals, label_column, table_options, keep_normal=True
        )
        if normal is None:
            return train_on_labels(structure, labelled(), options)
        history = read_table(normal, nodes, table_options)
        examples = None if signals is None else labelled(optional=nodes, baseline=baseline)
        return train_on_history(structure, history, examples, options)
