"""The small models that `upriver demo` serves, on generated data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import JsonValue

from upriver.models.arrays import Doubles, Floats, Indices
from upriver.models.bundle.bundle import Bundle
from upriver.models.bundle.manifest import Example
from upriver.models.bundle.write import write_bundle
from upriver.models.data.readings import Readings
from upriver.models.graph.graph import Graph
from upriver.training.core.jobs import run_both
from upriver.training.core.trained import TrainedModel
from upriver.training.diffusion import train_diffusion
from upriver.training.forecast import train_forecast
from upriver.training.options import TrainingOptions
from upriver.training.sources import train_source
from upriver.training.synthetic.communities import CommunityProcess
from upriver.training.synthetic.demo_shop import ALERTED, SOURCE, Shop, as_table, shop

_SITES = 16
_ROWS = 1_200
_DAYS = 400
_WINDOW = 4
_SHOWN_DAYS = 14
# Most of the demo's wait is the export, which grows with a network's operators. So each model is
# the smallest that answers its question well.
_SHOP_OPTIONS = TrainingOptions(budget=1, layers=1, quiet=True)
_EPOCHS = 10


@dataclass(frozen=True)
class DemoModel:
    name: str
    model: TrainedModel
    question: str
    request: dict[str, JsonValue]
    incident: Shop | None = None
    """For the list of incidents."""

    def export_job(self) -> Callable[[], Bundle]:
        """With its question, which the console then offers."""
        example = Example(question=self.question, request=self.request)
        manifest = self.model.manifest.model_copy(update={"example": example})
        return replace(self.model, manifest=manifest).export_job()


def save_demo_models(models: Sequence[DemoModel], folder: Path) -> None:
    """The last takes as long to export as all the others, so a spare core does those meanwhile."""
    *others, last = (one.export_job() for one in models)
    bundle, bundles = run_both(last, partial(_run_each, others), models[-1].model.structure)
    for one, exported in zip(models, [*bundles, bundle], strict=True):
        write_bundle(exported, folder / f"{one.name}.upriver")


def _run_each(jobs: Sequence[Callable[[], Bundle]]) -> list[Bundle]:
    return [job() for job in jobs]


def demo_models() -> Iterator[DemoModel]:
    random = np.random.default_rng(0)
    river = _river(random)
    sites = random.integers(_SITES, size=_ROWS)
    spills = np.eye(_SITES)[sites] * random.uniform(0.2, 10, (_ROWS, 1))
    downstream = np.linalg.solve(np.eye(_SITES) - river.adjacency().toarray(), spills.T).T
    readings = (downstream + random.normal(0, 0.05, downstream.shape)).astype(np.float32)
    yield _spread(river, spills, readings)
    yield _spill_source(river, readings, sites)
    yield _rumour_source(random)
    yield _forecast(river, _flows(river, random))
    yield _incident(shop(random))


def _spread(river: Graph, spills: Doubles, readings: Floats) -> DemoModel:
    model = train_diffusion(river, inputs=spills, outputs=readings, options=_options("filter"))
    site = river.nodes[2]
    question = f"Where will a spill at {site} spread?"
    return DemoModel("demo-spread", model, question, {"signal": {site: 5}, "fill": 0})


def _spill_source(river: Graph, readings: Floats, sites: Indices) -> DemoModel:
    """The first row is the example, and is not trained on."""
    model = _source_model(river, readings[1:], sites[1:], "dcn-t")
    signal = dict(zip(river.nodes, readings[0].astype(float).round(1).tolist(), strict=True))
    question = f"Where did this spill start? (At {river.nodes[sites[0]]}.)"
    return DemoModel("demo-sources", model, question, {"signal": signal})


def _rumour_source(random: np.random.Generator) -> DemoModel:
    process = CommunityProcess.random(random, nodes=40, communities=4)
    rumours = process.samples(random, 2 * _ROWS)
    model = _source_model(process.graph, rumours.signals[1:], rumours.sources[1:], "aagcn")
    signal = rumours.signals[0].astype(float).round(5).tolist()
    question = f"Who started this rumour? ({process.graph.nodes[rumours.sources[0]]} did.)"
    return DemoModel("demo-communities", model, question, {"signal": signal})


def _incident(shop: Shop) -> DemoModel:
    model = train_source(shop.graph, normal=shop.normal, options=_SHOP_OPTIONS)
    request: dict[str, JsonValue] = {
        "window": as_table(shop.during),
        "baseline": as_table(shop.before),
        "alerted": ALERTED,
    }
    question = f"Why is the {ALERTED} slow? (It is {SOURCE}.)"
    return DemoModel("demo-shop", model, question, request, shop)


def _flows(river: Graph, random: np.random.Generator) -> Floats:
    """Showers fall on each site's own land, drain away slowly, and reach the next site a day on."""
    showers = random.gamma(0.3, 3, (_DAYS, _SITES))
    downstream, flows, runoff = river.adjacency(), np.zeros((_DAYS, _SITES)), np.zeros(_SITES)
    for day in range(_DAYS):
        runoff = 0.7 * runoff + showers[day]
        flows[day] = 2 + runoff + downstream @ flows[day - 1]
    return flows[_SITES:].astype(np.float32)  # once the river has filled


def _forecast(river: Graph, flows: Floats) -> DemoModel:
    days = np.datetime64("2024-01-01") + np.arange(len(flows))
    history = Readings(flows[:, :, None], river.nodes, times=days)
    model = train_forecast(
        river, signals=history, horizon=3, window=_WINDOW, options=_options("linear")
    )
    latest = flows[-_SHOWN_DAYS:].astype(float).round(1).T.tolist()
    request: dict[str, JsonValue] = {
        "window": dict(zip(river.nodes, latest, strict=True)),
        "times": [str(day) for day in days[-_SHOWN_DAYS:]],
    }
    return DemoModel(
        "demo-forecast", model, "How will the river flow in the next three days?", request
    )


def _river(random: np.random.Generator) -> Graph:
    """Each site drains into one a little further down, and loses some of its load on the way."""
    names = [f"site-{number}" for number in range(1, _SITES + 1)]
    below = np.minimum(np.arange(_SITES - 1) + random.integers(1, 5, _SITES - 1), _SITES - 1)
    edges = [(names[site], names[to], random.uniform(0.6, 0.9)) for site, to in enumerate(below)]
    return Graph.from_edges(edges, nodes=names)


def _source_model(graph: Graph, readings: Floats, sources: Indices, arch: str) -> TrainedModel:
    table = dict(zip(graph.nodes, readings.T, strict=True))
    labelled = table | {"source": [graph.nodes[node] for node in sources]}
    return train_source(graph, signals=labelled, options=_options(arch))


def _options(arch: str) -> TrainingOptions:
    return TrainingOptions(arch=arch, epochs=_EPOCHS, quiet=True)
