"""From a graph, and whatever else the user has, to a trained source model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from upriver.models.data.members import unmerged
from upriver.models.data.readings import precise
from upriver.models.data.spreads import Process
from upriver.models.errors import InputError, listing
from upriver.models.examples import Examples, incident_examples, require_labels, source_examples
from upriver.models.graph.graph import Graph
from upriver.models.idle_options import changed, every_option, report_idle
from upriver.models.incidents.cycles import members_in, with_cycles_merged
from upriver.models.incidents.history import read_merged_history
from upriver.models.incidents.incident import Incident
from upriver.models.incidents.read import read_incidents
from upriver.models.incidents.recordings import Expected, TableSources, each_table
from upriver.models.io.graphs import GraphSource, read_graph
from upriver.models.io.options import GraphOptions, TableOptions
from upriver.models.io.tables import TableSource
from upriver.models.io.tables.merged import merged_for_training, read_merged
from upriver.models.notices import NoticeLog
from upriver.training.core.arguments import options_or_defaults
from upriver.training.core.centring import centred_examples, centred_table, levels_of
from upriver.training.core.environment import training_on
from upriver.training.core.trained import TrainedModel
from upriver.training.options import TrainingOptions
from upriver.training.sources.history.train import train_on_history
from upriver.training.sources.labelled.series import train_on_series
from upriver.training.sources.labelled.train import train_on_labels
from upriver.training.sources.simulated.train import train_on_simulation

log = NoticeLog(__name__)


def train_source(
    graph: GraphSource | None = None,
    *,
    signals: TableSource | None = None,
    during: TableSources | None = None,
    incidents: TableSource | None = None,
    label_column: str = "source",
    normal: TableSources | None = None,
    baseline: TableSources | None = None,
    simulate: Process | None = None,
    observed: Sequence[str | int] = (),
    options: TrainingOptions | None = None,
    graph_options: GraphOptions | None = None,
    table_options: TableOptions | None = None,
) -> TrainedModel:
    """Learn from labelled incidents, from `normal` history with or without them, or by simulation.

    A list of tables, for `normal`, `during` or `baseline`, is joined.

    Args:
        graph: it may be left out with `normal`, whose table then names the nodes.
        signals: readings whose `label_column` names their sources. A row with no label is a normal
            reading, or is left out if there is `normal` history.
        during: in place of `signals`, whole incidents, told apart by a column `incident`.
        incidents: a table that gives each of those its `label_column`, if `during` does not.
        normal: readings from times with no incident.
        baseline: the readings from just before each labelled incident, for use with `normal`.
        simulate: the kind of spread to simulate, when there are no readings to learn from.
        observed: for `simulate`, the only nodes that will have readings.
    """
    labelled = _Labelled(signals, during, incidents, baseline, label_column)
    labelled.check(has_history=normal is not None)
    if (simulate is None) == (not labelled and normal is None):
        raise InputError(
            "give `signals` with labels, `normal`, or both; or else `simulate`. "
            "`during` may take the place of `signals`"
        )
    if len(observed) and simulate is None:
        raise InputError(
            "`observed` goes with `simulate`; a table shows what is observed by itself"
        )
    options, table_options = options_or_defaults(options), table_options or TableOptions()
    _report_idle_options(options, history=normal is not None, simulated=simulate is not None)
    if graph is not None:
        tables = [
            table for each in (signals, during, normal, baseline) for table in each_table(each)
        ]
        graph = read_graph(graph, graph_options, beside=tables)
    elif graph_options:
        report_idle(changed(graph_options), every_option(graph_options, "without `graph`"))

    if normal is not None:
        model = _from_history(graph, normal, labelled, options, table_options)
    elif graph is None:
        raise InputError("give a `graph`: only `normal` history can do without one")
    elif simulate is not None:
        report_idle(changed(table_options), every_option(table_options, "with `simulate`"))
        with training_on(graph, options) as structure:
            return train_on_simulation(structure, simulate, observed, options)
    elif during is not None:
        model = _from_series(graph, labelled, options, table_options)
    else:
        model = _from_signals(graph, labelled, options, table_options)
    # Prediction has to average a table over the same periods.
    period = table_options.period
    return replace(model, manifest=model.manifest.model_copy(update={"period": period}))


@dataclass(frozen=True)
class _Labelled:
    """The arguments that give incidents whose sources are known."""

    signals: TableSource | None
    during: TableSources | None
    incidents: TableSource | None
    baseline: TableSources | None
    label_column: str

    def __bool__(self) -> bool:
        return self.signals is not None or self.during is not None

    def check(self, has_history: bool) -> None:
        if self.signals is not None and self.during is not None:
            raise InputError("give labelled incidents as `signals` or as `during`, and not both")
        if self.incidents is not None and self.during is None:
            raise InputError("`incidents` goes with `during`")
        if self.baseline is not None and not (self and has_history):
            raise InputError("`baseline` goes with `signals` and `normal` together, or `during`")
        if self.signals is not None and len(each_table(self.baseline)) > 1:
            raise InputError("several tables for `baseline` go with `during`; `signals` takes one")

    def windows(self, expected: Expected) -> list[Incident]:
        return read_incidents(
            self.during, expected, self.baseline, self.incidents, self.label_column
        )

    def beside_history(self, graph: Graph, expected: Expected) -> Examples:
        if self.during is not None:
            return incident_examples(graph.nodes, self.windows(expected), self.label_column)

        def merged(source: TableSource | None) -> TableSource | None:
            if source is None or expected.members is None:
                return source
            return read_merged(source, graph.nodes, expected.options, expected.members)

        signals, baseline = (
            merged(self.signals),
            merged(next(iter(each_table(self.baseline)), None)),
        )
        return source_examples(
            graph, signals, self.label_column, expected.options, graph.nodes, baseline
        )


def _from_history(
    graph: Graph | None,
    normal: TableSources,
    labelled: _Labelled,
    options: TrainingOptions,
    table_options: TableOptions,
) -> TrainedModel:
    expected = Expected(graph.nodes if graph else (), table_options)
    history, members = read_merged_history(normal, expected)
    if graph is None:
        graph = Graph.from_edges([], nodes=history.nodes)
        log.warning(
            "There is no `graph`, so the nodes are the table's own (%s), and they are ranked by "
            "the evidence alone. A graph would tell a cause from its effects.",
            listing(graph.nodes, 4),
        )
    expected = Expected(graph.nodes, table_options, history.measurements, members=members)
    examples = labelled.beside_history(graph, expected) if labelled else None
    history, levels = centred_table(history)
    examples = examples and centred_examples(examples, levels)
    with training_on(graph, options) as structure:
        model = train_on_history(structure, history, examples, options)
    return model.with_levels(levels).with_members(members)


def _from_signals(
    graph: Graph, labelled: _Labelled, options: TrainingOptions, table_options: TableOptions
) -> TrainedModel:
    signals, members = merged_for_training(labelled.signals, graph.nodes, table_options, True)
    examples = source_examples(
        graph, signals, labelled.label_column, table_options, keep_normal=True
    )
    levels = levels_of(examples.inputs)
    with training_on(graph, options) as structure:
        model = train_on_labels(structure, centred_examples(examples, levels), options)
    return model.with_levels(levels).with_members(members)


def _from_series(
    graph: Graph, labelled: _Labelled, options: TrainingOptions, table_options: TableOptions
) -> TrainedModel:
    incidents = labelled.windows(Expected(unmerged(graph.nodes), table_options))
    require_labels(incidents, labelled.label_column)
    members = members_in(incidents, graph.nodes)
    if members:
        incidents = [with_cycles_merged(one, graph.nodes, members) for one in incidents]
    levels = levels_of(precise(incidents[0].during))
    incidents = [replace(one, during=one.during.centred(levels)) for one in incidents]
    with training_on(graph, options) as structure:
        model = train_on_series(structure, incidents, options)
    return model.with_levels(levels).with_members(members)


def _report_idle_options(options: TrainingOptions, history: bool, simulated: bool) -> None:
    arch, tries_aagcn = options.arch, options.arch == "auto" and not (history or simulated)
    applies = {
        "shifts": (arch in ("dcn", "dcn-t", "pdcn"), "without `arch` dcn, dcn-t or pdcn"),
        "single_filter": (arch in ("dcn", "dcn-t"), "without `arch` dcn or dcn-t"),
        "compression": (arch == "aagcn" or tries_aagcn, "unless AA-GCN is trained"),
        "cluster": (not history, "with `normal`, which trains one network"),
        "split": (not simulated, "with `simulate`"),
    }
    report_idle(
        changed(options), {name: when for name, (used, when) in applies.items() if not used}
    )
