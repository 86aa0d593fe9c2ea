"""The experiments of "Convolutional Learning on DAGs", by Rey, Ajorlou and Mateos."""

from dataclasses import dataclass

from upriver.training.reproduce.dag_trial import SCHEDULES, DagTrial, Task
from upriver.training.reproduce.experiments import Published, Sweep, Table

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
_FUTURE_WORK = {
    "diffusion": ["DCN-10, chosen", "PDCN-10", "PDCN-10, chosen", "DAGNN", "D-VAE"],
    "source": ["DCN-10-T, chosen", "PDCN-10-T", "PDCN-10-T, chosen", "DAGNN", "D-VAE"],
}
_SLOW = ("GAT", "DAGNN", "D-VAE")
_SLOW_EPOCHS, _QUICK_EPOCHS, _QUICK_SLOW_EPOCHS = 50, 15, 4


@dataclass(frozen=True)
class DcnPoster:
    nodes: int = 100
    seeds: int | None = None
    """For every method. By default the DCN rows get 10, the slowest methods 1, and the rest 3."""
    quick: bool = False

    def experiments(self) -> list[Table | Sweep]:
        noise = {
            method: {
                f"{p:g}": self.trials("diffusion", method, 3, noise=p)
                for p in (0.0, 0.05, 0.2, 0.5)
            }
            for method in ("DCN", "LS", "FB-GCNN")
        }
        density = {
            method: {
                f"{p:g}": self.trials("source", method, 3, edge_probability=p)
                for p in (0.2, 0.5, 0.8)
            }
            for method in ("DCN-T", "DCN-20-T", "FB-GCNN")
        }
        return [
            self._table("Diffusion", "NMSE", "diffusion"),
            self._table("Source identification", "accuracy", "source"),
            Sweep("Error against noise", "NMSE", "Noise power", noise, "dcn-noise.png"),
            Sweep(
                "Accuracy against density",
                "accuracy",
                "Edge probability",
                density,
                "dcn-density.png",
            ),
        ]

    def trials(self, task: Task, method: str, seeds: int, **conditions: float) -> list[DagTrial]:
        epochs = _SLOW_EPOCHS if method in _SLOW else SCHEDULES[task].epochs
        if self.quick:
            seeds, epochs = 1, _QUICK_SLOW_EPOCHS if method in _SLOW else _QUICK_EPOCHS
        return [
            DagTrial(task, method, seed, epochs, self.nodes, **conditions)
            for seed in range(self.seeds or seeds)
        ]

    def _table(self, title: str, metric: str, task: Task) -> Table:
        def seeds(method: str) -> int:
            return 10 if method.startswith(("DCN", "LS")) else 1 if method in _SLOW else 3

        methods = [*PUBLISHED[task], *_FUTURE_WORK[task]]
        rows = {method: self.trials(task, method, seeds(method)) for method in methods}
        return Table(title, metric, rows, PUBLISHED[task])
