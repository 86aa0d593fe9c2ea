"""One run of the AA-GCN poster's protocol, with the network and the training as published."""

import hashlib
import time
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import torch
from sklearn.cluster import spectral_clustering

from upriver.models.errors import InputError
from upriver.models.graph.graph import Graph
from upriver.models.nn.aagcn import PUBLISHED_PENALTIES, Aagcn
from upriver.models.nn.part import Part
from upriver.models.nn.structure import Structure
from upriver.training.core.environment import training_on
from upriver.training.core.fitting import AdamSettings, fit, predict
from upriver.training.core.objective import OneSource
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows
from upriver.training.core.scaling import Scaling, Units
from upriver.training.options import TrainingOptions
from upriver.training.reproduce.community_baselines import TopKGcn, UncompressedGcn
from upriver.training.reproduce.trials import TrialResult
from upriver.training.sources.candidates.aagcn import fit_aagcn
from upriver.training.synthetic.communities import CommunityProcess
from upriver.training.synthetic.dag_process import SourceSamples

AAGCN, GCN, TOP_K, BAYES = "AA-GCN", "Uncompressed GCN", "Top-k pooling", "Bayes limit"
AS_SHIPPED = "AA-GCN by `upriver train`"
RAW_INPUTS, FIXED_GRAPHS = "Inputs not standardised", "Graphs fixed at random"
LEFT_OUT_TERMS = {f"No {name} term": [name] for name in PUBLISHED_PENALTIES} | {
    "Task loss alone": list(PUBLISHED_PENALTIES)
}

_ADAM_SETTINGS = AdamSettings(rate=1e-3, batch=64, weight_decay=0, anneal=False)
_TRAIN, _VALIDATION, _TEST = slice(10_000), slice(10_000, 10_250), slice(10_250, None)
# The poster tests on 200, whose chance error is larger than the differences between the methods.
_TEST_ROWS = 2_000
_MOST_NODES = 2_000


@dataclass(frozen=True)
class GivenGraph:
    """An undirected graph in place of the block model. Its two communities each hold a source."""

    digest: str
    graph: Graph = field(repr=False, compare=False)

    @classmethod
    def of(cls, graph: Graph) -> Self:
        if not 10 <= len(graph) <= _MOST_NODES or (graph.weights <= 0).any():
            raise InputError(
                f"the community protocol needs a graph of 10 to {_MOST_NODES:,} nodes "
                "whose weights are all above 0"
            )
        return cls(hashlib.sha256(graph.adjacency().toarray().tobytes()).hexdigest(), graph)

    def process(self, random: np.random.Generator) -> CommunityProcess:
        adjacency = self.graph.adjacency().toarray()
        membership = spectral_clustering(adjacency, n_clusters=2, random_state=0)
        return CommunityProcess.on(self.graph, membership, random)


@dataclass(frozen=True)
class CommunityTrial:
    method: str
    seed: int
    epochs: int
    snr: float = np.inf
    compression: float = 0.1
    given: GivenGraph | None = None

    def run(self) -> TrialResult:
        if self.method != BAYES:
            return self.trained()[1]
        process, samples = self._data()
        named = process.likeliest_sources(samples.signals[_TEST], self.snr)
        return TrialResult(float(np.mean(named == samples.sources[_TEST])), seconds=0.0)

    def trained(self) -> tuple[Part, TrialResult]:
        process, samples = self._data()
        options = TrainingOptions(seed=self.seed, epochs=self.epochs, compression=self.compression)
        with training_on(process.graph, options) as structure:
            labels = torch.eye(len(structure))[samples.sources]
            rows = Rows(torch.tensor(samples.signals), labels, torch.ones_like(labels))
            started = time.thread_time()
            problem = Problem(structure, rows[_TRAIN], rows[_VALIDATION], OneSource(), options)
            part = self._fit(problem)
            seconds = time.thread_time() - started
            named = predict(part, rows.inputs[_TEST]).argmax(dim=1).numpy(force=True)
        return part, TrialResult(float(np.mean(named == samples.sources[_TEST])), seconds)

    def _data(self) -> tuple[CommunityProcess, SourceSamples]:
        random = np.random.default_rng(self.seed)
        process = self.given.process(random) if self.given else CommunityProcess.random(random)
        return process, process.samples(random, _TEST.start + _TEST_ROWS, self.snr)

    def _fit(self, problem: Problem) -> Part:
        if self.method == AS_SHIPPED:
            return fit_aagcn(problem).part
        network = self._network(problem.structure)
        if self.method == RAW_INPUTS:
            return fit(network, problem, _ADAM_SETTINGS)
        scaling = Scaling(Units.per_node(problem.train.inputs))
        return scaling.around(
            fit(network, scaling.problem(problem), _ADAM_SETTINGS), problem.structure
        )

    def _network(self, structure: Structure) -> Part:
        kept = max(2, round(self.compression * len(structure)))
        if self.method == GCN:
            return UncompressedGcn(structure)
        if self.method == TOP_K:
            return TopKGcn(structure, kept)
        left_out = dict.fromkeys(LEFT_OUT_TERMS.get(self.method, []), 0.0)
        network = Aagcn(structure, kept=[kept, kept], penalties=PUBLISHED_PENALTIES | left_out)
        for layer in network.layers:
            layer.graph.requires_grad_(self.method != FIXED_GRAPHS)
        return network
