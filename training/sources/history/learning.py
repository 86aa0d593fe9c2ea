"""Training the shared weights on simulated incidents, and on labelled ones where there are some."""

from copy import deepcopy
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from upriver.models.nn.operators.relatives import Relatives
from upriver.models.nn.sources.history.incident_gnn import IncidentGnn
from upriver.models.nn.sources.history.node_features import MOST_SERIES, NODE_FEATURES
from upriver.models.nn.sources.history.tracer import Tracer
from upriver.training.core.budget import seconds_of
from upriver.training.core.fitting import AdamSettings, fit
from upriver.training.core.objective import Objective, Ranking
from upriver.training.core.problem import Problem
from upriver.training.core.progress import Progress
from upriver.training.core.rows import Rows
from upriver.training.options import TrainingOptions
from upriver.training.sources.history.incidents import IncidentBatch
from upriver.training.sources.history.profiling import fit_profile
from upriver.training.sources.history.training_rows import TrainingData, features_of, training_rows
from upriver.training.sources.sizing import affordable_rows
from upriver.training.sources.subgraph import Subgraph

_PASSES = 3
_FEWEST_ROWS = 300
_MOST_FEATURES = 200_000_000
# Simulating a series and describing it takes about this long.
_SECONDS_FOR_A_SERIES = 1e-6
# Of the time for one measurement: what the tracer gets, and then the network for them all.
_SHARES_OF_TIME = 0.58, 0.44
_READINGS_IN_A_STEP = 2_000
_LARGEST_BATCH = 64
_ROWS_FOR_STANDARDS = 300
_ROWS_FOR_EACH_VALIDATION_ROW = 30
# The loss and the validation rows add about a fifth to each step.
_STEP_OVERHEAD = 1.3
_SUBGRAPH_NODES, _FEWEST_SUBGRAPH_NODES = 128, 64
_SUBGRAPH_SERIES = 1_500
_NEIGHBOURHOOD = 32


def learn_gnns(
    whole: TrainingData, options: TrainingOptions, seconds: float, progress: Progress
) -> list[IncidentGnn]:
    """One for all measurements, and if there are several, one that traces a single one.

    Incidents in a single measurement are cheap to simulate, so the first starts from the second.
    """
    measurements = whole.history.values.shape[2]
    most = min(max(_SUBGRAPH_SERIES // measurements, _FEWEST_SUBGRAPH_NODES), _SUBGRAPH_NODES)
    data = _on_a_subgraph(whole, most) if len(whole.structure) > most else whole
    sizes = {"width": options.width, "layers": options.layers}
    gnn = IncidentGnn(data.structure, features=_features_of_a_series(data), **sizes)
    learned = [gnn]
    if measurements > 1 and (singles := data.one_at_a_time()):
        _fit(gnn, singles, options, _SHARES_OF_TIME[0] * seconds, progress)
        learned.append(deepcopy(gnn))
        seconds *= _SHARES_OF_TIME[1]
    _fit(gnn, [data], options, seconds, progress)
    gnns = [kind(whole.structure, **gnn.settings) for kind in (IncidentGnn, Tracer)[: len(learned)]]
    for large, small in zip(gnns, learned, strict=True):
        large.load_state_dict(small.state_dict())
    return gnns


def _features_of_a_series(data: TrainingData) -> int:
    history = data.history.part(torch.arange(2))
    window = history.values[None]
    incident = IncidentBatch.plain(window, window, torch.zeros(1, len(data.structure)))
    profile = fit_profile(data.structure, history)
    described = features_of(profile, Relatives(data.structure), incident).shape[2]
    return (described - NODE_FEATURES) // min(MOST_SERIES, window.shape[3]) - 1


def _on_a_subgraph(data: TrainingData, most: int) -> TrainingData:
    """The surroundings of labelled sources, then of nodes with readings."""
    labelled = data.labelled
    priority = torch.rand(len(data.structure)) + ~data.history.values.isnan().all(dim=(0, 2))
    if labelled:
        priority += 2 * labelled.sources.any(dim=0)
    starts = priority.topk(most).indices.tolist()
    subgraph = Subgraph.around(data.structure, starts, _NEIGHBOURHOOD, most)
    nodes = torch.tensor(subgraph.nodes)
    if labelled:
        labelled = labelled.on(nodes).without_normal_rows()
    return TrainingData(subgraph.structure, data.history.on(nodes), labelled, data.objective)


def _fit(
    gnn: IncidentGnn,
    parts: list[TrainingData],
    options: TrainingOptions,
    seconds: float,
    progress: Progress,
) -> None:
    structure, (_, nodes, measurements) = parts[0].structure, parts[0].history.values.shape
    batch = affordable_rows(structure, _LARGEST_BATCH, readings=_READINGS_IN_A_STEP, fewest=1)
    features = NODE_FEATURES + min(MOST_SERIES, measurements) * (1 + gnn.features)
    blank = torch.zeros(batch, nodes, features)
    steps = seconds / (_STEP_OVERHEAD * seconds_of(lambda: gnn(blank).sum().backward()))
    wanted = min(steps * batch / _PASSES, seconds / (_SECONDS_FOR_A_SERIES * nodes * measurements))
    most = _MOST_FEATURES / features
    count = affordable_rows(structure, wanted, readings=most, fewest=_FEWEST_ROWS)
    rows = training_rows(parts, count)
    order, cut = torch.randperm(len(rows)), len(rows) // _ROWS_FOR_EACH_VALIDATION_ROW
    validation, rows = rows[order[:cut]], rows[order[cut:]]
    if not gnn.own_mean.any():  # what it has learned already holds only for its standards
        gnn.standardise(rows.inputs[:_ROWS_FOR_STANDARDS])
    objective = _SourceAndAlarm(parts[0].objective)
    problem = Problem(
        structure, rows, validation, objective, options, seconds=seconds, progress=progress
    )
    fit(gnn, problem, AdamSettings(rate=6e-3, epochs=2 * _PASSES, batch=batch, matrix_rate=0.02))


@dataclass(frozen=True)
class _SourceAndAlarm(Objective):
    """The last logit says whether there is an incident, and the others rank the nodes."""

    ranking: Ranking

    def loss(self, outputs: Tensor, rows: Rows) -> Tensor:
        alarm = binary_cross_entropy_with_logits(outputs[:, -1], rows.targets.amax(dim=1))
        return self.ranking.loss(outputs[:, :-1], rows) + alarm

    def score(self, outputs: Tensor, rows: Rows) -> float:
        return self.ranking.score(outputs[:, :-1], rows)
