"""The experiments of "Convolutional Learning on DAGs", by Rey, Ajorlou and Mateos."""

from collections.abc import Sequence
from dataclasses import dataclass

from upriver.models.bundle.contracts import Task
from upriver.training.reproduce.dag_trial import ADAM_SETTINGS, DagTrial
from upriver.training.reproduce.experiments import ParameterSweep, Published, Table

_POSTER = {
    "DCN": ((0.016, 0.014, 3.6), (0.052, 0.014, 7.5)),
    "DCN-30": ((0.029, 0.017, 3.5), (0.052, 0.016, 7.4)),
    "DCN-10": ((0.058, 0.021, 3.5), (0.055, 0.015, 7.2)),
    "DCN-T": ((0.098, 0.024, 4.1), (0.991, 0.018, 8.2)),
    "DCN-30-T": ((0.199, 0.030, 3.7), (0.983, 0.032, 7.64)),
    "DCN-10-T": ((0.229, 0.030, 3.5), (0.865, 0.141, 7.38)),
    "LS": ((0.050, 0.022, 0.4), (0.050, 0.016, 0.36)),
    "FB-GCNN": ((0.091, 0.028, 3.4), (0.739, 0.172, 7.4)),
    "GCN": ((0.167, 0.037, 3.3), (0.155, 0.216, 7.1)),
    "GAT": ((0.649, 0.089, 13.8), (0.044, 0.081, 28.4)),
    "GraphSAGE": ((0.359, 0.039, 5.9), (0.676, 0.163, 12.5)),
    "GIN": ((0.402, 0.079, 6.0), (0.190, 0.163, 12.5)),
    "MLP": ((0.353, 0.039, 2.2), (0.050, 0.016, 4.7)),
}
PUBLISHED: dict[Task, dict[str, Published]] = {
    "diffusion": {method: Published(*row) for method, (row, _) in _POSTER.items()},
    "source": {method: Published(*row) for method, (_, row) in _POSTER.items()},
}
# A random ten already name nearly every source, so the choice of shifts is judged on five.
FEW_SHIFTS = {"diffusion": "DCN-5", "source": "DCN-5-T"}
METRICS = {"diffusion": "NMSE", "source": "accuracy"}
_PDCN = {"diffusion": "PDCN-10", "source": "PDCN-10-T"}
_SLOW = ("GAT", "DAGNN", "D-VAE")
# Their error varies so much with the true filter that they get the 25 seeds of the authors' runs.
_ERRATIC = (("diffusion", "DCN-30-T"), ("diffusion", "DCN-10-T"))
_ERRATIC_SEEDS, _DCN_SEEDS, _OTHER_SEEDS = 25, 10, 3
_SHORT_EPOCHS, _SLOW_EPOCHS, _QUICK_EPOCHS, _QUICK_SLOW_EPOCHS = 50, 20, 12, 3


@dataclass(frozen=True)
class DcnPoster:
    nodes: int = 100
    seeds: int | None = None
    """For every method. By default the DCN rows get 10 or 25, the slowest 1, and the rest 3."""
    quick: bool = False

    def experiments(self) -> list[Table | ParameterSweep]:
        noise = self._curves("diffusion", ("DCN", "LS", "FB-GCNN"), "noise", (0.0, 0.05, 0.2, 0.5))
        density = self._curves(
            "source", ("DCN-T", "DCN-20-T", "FB-GCNN"), "edge_probability", (0.2, 0.5, 0.8)
        )
        return [
            self._table("Diffusion", "diffusion"),
            self._table("Source identification", "source"),
            ParameterSweep("Error against noise", "NMSE", "Noise power", noise, "dcn-noise.png"),
            ParameterSweep(
                "Accuracy against density",
                "accuracy",
                "Edge probability",
                density,
                "dcn-density.png",
            ),
        ]

    def row(self, task: Task, method: str) -> list[DagTrial]:
        """The trials of one line of a table. What the poster does not list trains for less long."""
        if method in _SLOW:
            return self._trials(task, method, 1, _SLOW_EPOCHS)
        seeds = _DCN_SEEDS if method.startswith(("DCN", "LS")) else _OTHER_SEEDS
        if (task, method) in _ERRATIC:
            seeds = _ERRATIC_SEEDS
        epochs = ADAM_SETTINGS[task].epochs if method in PUBLISHED[task] else _SHORT_EPOCHS
        return self._trials(task, method, seeds, epochs)

    def _table(self, title: str, task: Task) -> Table:
        subsets = [
            name + how for name in (FEW_SHIFTS[task], _PDCN[task]) for how in ("", ", chosen")
        ]
        rows = {
            name: self.row(task, name) for name in (*PUBLISHED[task], *subsets, "DAGNN", "D-VAE")
        }
        return Table(title, METRICS[task], rows, PUBLISHED[task])

    def _curves(
        self, task: Task, methods: Sequence[str], setting: str, values: Sequence[float]
    ) -> dict[str, dict[str, list[DagTrial]]]:
        return {
            method: {
                f"{x:g}": self._trials(task, method, _OTHER_SEEDS, _SHORT_EPOCHS, **{setting: x})
                for x in values
            }
            for method in methods
        }

    def _trials(
        self, task: Task, method: str, seeds: int, epochs: int, **setting: float
    ) -> list[DagTrial]:
        if self.quick:
            seeds, epochs = 1, _QUICK_SLOW_EPOCHS if method in _SLOW else _QUICK_EPOCHS
        return [
            DagTrial(task, method, seed, epochs, self.nodes, **setting)
            for seed in range(self.seeds or seeds)
        ]
