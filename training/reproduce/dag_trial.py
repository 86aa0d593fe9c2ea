"""One run of the DCN poster's protocol, with the networks and the training as published."""

import re
import time
from dataclasses import dataclass

import numpy as np
import torch

from upriver.models.arrays import Floats
from upriver.models.bundle.contracts import Task
from upriver.models.metrics import accuracy, nmse
from upriver.models.nn.dcn import Dcn
from upriver.models.nn.part import Chain, Part
from upriver.models.nn.pdcn import Pdcn
from upriver.models.nn.structure import Structure
from upriver.models.nn.transforms.affine import Affine
from upriver.training.core.environment import training_on
from upriver.training.core.fitting import AdamSettings, fit, predict
from upriver.training.core.objective import OneSource, SquaredError
from upriver.training.core.problem import Problem
from upriver.training.core.rows import Rows
from upriver.training.core.shift_choice import choose_shifts
from upriver.training.diffusion.candidates.closed_form import FilterForm
from upriver.training.options import TrainingOptions
from upriver.training.reproduce.dag_baselines import TwoLayers
from upriver.training.reproduce.recurrent_baselines import RECURRENT
from upriver.training.reproduce.trials import TrialResult
from upriver.training.synthetic.dag_process import DagProcess

ADAM_SETTINGS = {
    "diffusion": AdamSettings(rate=5e-4, epochs=50, weight_decay=1e-4, anneal=False),
    "source": AdamSettings(rate=5e-3, epochs=200, weight_decay=1e-4, anneal=False),
}
_TRAIN, _VALIDATION, _TEST = slice(1_400), slice(1_400, 1_800), slice(1_800, None)
_CANDIDATES = 20
_SHIFTED = re.compile(
    r"(?P<family>P?DCN)(-(?P<count>\d+))?(?P<transposed>-T)?(?P<chosen>, chosen)?"
)


@dataclass(frozen=True)
class DagTrial:
    task: Task
    method: str
    """A name from the poster's table. `DCN-10-T, chosen` does not draw its shifts at random."""
    seed: int
    epochs: int
    nodes: int = 100
    noise: float = 0.05
    edge_probability: float = 0.2

    def run(self) -> TrialResult:
        random = np.random.default_rng(self.seed)
        process = DagProcess.random(random, self.nodes, self.edge_probability)
        options = TrainingOptions(seed=self.seed, epochs=self.epochs)
        with training_on(process.graph, options) as structure:
            rows, truth = self._samples(process, random)
            loss = SquaredError() if self.task == "diffusion" else OneSource()
            problem = Problem(structure, rows[_TRAIN], rows[_VALIDATION], loss, options)
            part, seconds = self._fit(problem)
            answers = predict(part, rows.inputs[_TEST]).numpy(force=True)
        if self.task == "diffusion":
            return TrialResult(nmse(answers, truth[_TEST]), seconds)
        return TrialResult(accuracy(answers, truth[_TEST] > 0), seconds)

    def _samples(self, process: DagProcess, random: np.random.Generator) -> tuple[Rows, Floats]:
        if self.task == "diffusion":
            spread = process.diffusion(random, noise=self.noise)
            inputs, outputs = torch.tensor(spread.inputs), torch.tensor(spread.outputs)
            # Against the weight decay, it matters that the loss is a mean over the nodes.
            weights = torch.full_like(outputs, 1 / self.nodes)
            return Rows(inputs, outputs, weights), spread.clean_outputs
        samples = process.sources(random, noise=self.noise, candidates=_CANDIDATES)
        labels = torch.eye(self.nodes)[samples.sources]
        rows = Rows(torch.tensor(samples.signals), labels, torch.ones_like(labels))
        return rows, labels.numpy(force=True)

    def _fit(self, problem: Problem) -> tuple[Part, float]:
        started, structure = time.thread_time(), problem.structure
        if self.method == "LS":
            least_squares = FilterForm(driven=False, offset=False, penalty=1e-6)
            part = self._answering(least_squares.fit(structure, problem.train), structure)
        else:
            part = self._answering(self._network(problem), structure)
            fit(part, problem, ADAM_SETTINGS[self.task])
        return part, time.thread_time() - started

    def _network(self, problem: Problem) -> Part:
        structure = problem.structure
        if name := _SHIFTED.fullmatch(self.method):
            count, transposed = int(name["count"] or self.nodes), bool(name["transposed"])
            if name["chosen"]:
                shifts = choose_shifts(problem, count, transposed)
            else:
                shifts = torch.randperm(self.nodes)[:count].tolist()
            family = Dcn if name["family"] == "DCN" else Pdcn
            return family(structure, shifts=shifts, transposed=transposed)
        # All that tells of a source lies downstream, so messages have to travel against the edges.
        graph = structure.graph if self.task == "diffusion" else structure.graph.reversed()
        if self.method in RECURRENT:
            return RECURRENT[self.method](graph)
        return TwoLayers(self.method, graph)

    def _answering(self, part: Part, structure: Structure) -> Part:
        """Only the candidates can be named as sources."""
        if self.task == "diffusion":
            return part
        others = torch.arange(self.nodes) >= _CANDIDATES
        return Chain(part, Affine.of(structure, offset=-1e4 * others))
