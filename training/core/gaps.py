"""Fitting the part that fills a network's unobserved inputs."""

import logging
from collections.abc import Sequence
from itertools import compress

import torch
from torch import Tensor

from upriver.models.data.windows import Windows
from upriver.models.errors import InputError, listing
from upriver.models.nn.structure import Structure
from upriver.models.nn.transforms.gap_filler import SERIES_BUFFERS, GapFiller
from upriver.models.nn.transforms.window_filler import WindowFiller
from upriver.training.core.fitting import predict
from upriver.training.core.scaling import Units
from upriver.training.core.split import Split

log = logging.getLogger(__name__)

# Up to this many nodes every direction is kept, and beyond it only the first few.
_MOST_NODES_IN_FULL, _RANK_BEYOND = 256, 64
_NOISE_LEVELS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)
_EM_ROUNDS = 3
_HIDDEN_SHARE = 0.1
_VALUES_IN_A_TRIAL = 60_000
_MOST_HIDINGS_OF_A_ROW = 8
_FEWEST_ROWS_IN_A_TRIAL = 16


def fit_gap_filler(
    structure: Structure, inputs: Tensor, split: Split, withheld: Tensor, accept_gaps: bool
) -> GapFiller:
    """Learn how readings vary together. `withheld` nodes, and those never seen, are ignored.

    It accepts gaps if asked to, or if any row of `inputs` has one.
    """
    train, validation = inputs[split.train], inputs[split.validation]
    ignored = withheld | _unseen(train)
    _report_unseen(structure.graph.nodes, ignored & ~withheld)
    if gaps := int((inputs.isnan() & ~ignored).sum()):
        log.info("The inputs have %s gap(s), so the model will accept gaps.", f"{gaps:,}")
    return _fitted(structure, train, validation, ignored, accept_gaps or gaps > 0)


def fit_window_filler(
    structure: Structure, windows: Windows, split: Split, withheld: Tensor
) -> WindowFiller:
    """Learn the same of each measurement. What no training row has a reading of is ignored."""
    train, validation = (
        torch.as_tensor(windows.values[windows.rows[rows]])
        for rows in (split.train, split.validation)
    )
    ignored = _unseen(train)
    each = [
        _fitted(
            structure, train[:, :, index], validation[:, :, index], its_ignored, accept_gaps=True
        )
        for index, its_ignored in enumerate(ignored.T)
    ]
    filler = _stacked(structure, each)
    _report_unseen(structure.graph.nodes, ignored.all(dim=1) & ~withheld)
    if unseen := list(compress(windows.readings.measurements, ignored.all(dim=0).tolist())):
        log.warning("No training row has %s among its inputs, so it is not one.", listing(unseen))
    return filler


def finish_filler(structure: Structure, filler: GapFiller | WindowFiller, readings: Tensor) -> None:
    """Learn afresh from `readings`, with the settings that were chosen."""
    if isinstance(filler, GapFiller):
        if filler.accepts_gaps:
            _learn(filler, readings)
        return
    each = [GapFiller(structure, rank=filler.settings["rank"]) for _ in filler.trust]
    for index, one in enumerate(each):
        for name in SERIES_BUFFERS:
            setattr(one, name, filler.get_buffer(name)[:, index])
        _learn(one, readings[:, :, index])
    filler.load_state_dict(_stacked(structure, each).state_dict())


def fit_gaussian(structure: Structure, rows: Tensor, ignored: Tensor, noise: float) -> GapFiller:
    """The Gaussian of `rows`, as a filler holds it. On a large graph it has rank 0."""
    small = len(structure) <= _MOST_NODES_IN_FULL and not ignored.all()
    gaussian = GapFiller(structure, rank=min(rows.shape) if small else 0)
    gaussian.ignored = ignored
    if small:
        gaussian.noise.fill_(noise)
        _learn(gaussian, rows)
    return gaussian


def _stacked(structure: Structure, each: Sequence[GapFiller]) -> WindowFiller:
    filler = WindowFiller(structure, measurements=len(each), rank=len(each[0].trust))
    for name in SERIES_BUFFERS:
        setattr(filler, name, torch.stack([one.get_buffer(name) for one in each], dim=1))
    filler.directions = torch.stack([one.directions for one in each])
    filler.trust = torch.stack([one.trust for one in each]).unsqueeze(1)
    return filler


def _unseen(train: Tensor) -> Tensor:
    unseen = train.isnan().all(dim=0)
    if unseen.all():
        raise InputError("there is nothing to predict from: no training row has an input")
    return unseen


def _report_unseen(names: Sequence[str], unseen: Tensor) -> None:
    if missing := list(compress(names, unseen.tolist())):
        log.warning(
            "No training row has a reading of %s, so the model ignores it.", listing(missing)
        )


def _fitted(
    structure: Structure, train: Tensor, validation: Tensor, ignored: Tensor, accept_gaps: bool
) -> GapFiller:
    nodes = len(structure)
    rank = min(len(train), nodes if nodes <= _MOST_NODES_IN_FULL else _RANK_BEYOND)
    filler = GapFiller(structure, rank=rank if accept_gaps else 0)
    filler.ignored, filler.centre = ignored, Units.per_node(train).centre
    if not accept_gaps:
        return filler

    rows = max(_FEWEST_ROWS_IN_A_TRIAL, _VALUES_IN_A_TRIAL // nodes)
    rows = min(rows, _MOST_HIDINGS_OF_A_ROW * len(validation))
    truth = validation[torch.linspace(0, len(validation) - 1, rows).round().long()]
    thinned, variances = hide_some(truth, _HIDDEN_SHARE), _learn(filler, train)

    def error(noise: float) -> float:
        filler.trust = variances / (variances + noise)
        return float(((filler(thinned) - truth) / filler.scale)[:, ~ignored].square().nansum())

    filler.noise.fill_(min(_NOISE_LEVELS, key=error))
    _learn(filler, train)
    return filler


def _learn(filler: GapFiller, rows: Tensor) -> Tensor:
    """Set the filler's Gaussian, and return its variance along each direction."""
    # A Gaussian can fill a skewed reading with a negative one, which a log scale would magnify.
    lowest = rows.nan_to_num(torch.inf).amin(dim=0)
    filler.floor = (lowest / 2).where(~filler.ignored & (lowest >= 0), torch.finfo().min)
    units = Units.per_node(rows)
    # The network has learned with the ignored nodes at their centres, so those stay.
    filler.centre, filler.scale = filler.centre.where(filler.ignored, units.centre), units.scale

    # Expectation maximisation: the directions fill the gaps, and the filled rows give directions.
    filled, has_gaps = rows, (rows.isnan() & ~filler.ignored).any()
    for remaining in reversed(range(_EM_ROUNDS if has_gaps else 1)):
        standard = units.standardise(filled).nan_to_num().where(~filler.ignored, 0)
        _, sizes, directions = torch.svd_lowrank(standard, q=len(filler.trust), niter=2)
        variances: Tensor = sizes.square() / len(rows)
        filler.directions = directions.contiguous()
        filler.trust = variances / (variances + filler.noise.max())
        filled = predict(filler, rows) if remaining else filled
    return variances


def hide_some(readings: Tensor, share: float) -> Tensor:
    return readings.where(torch.rand(readings.shape) >= share, torch.nan)
