"""Incidents made by laying faults on real windows of normal history."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from upriver.models.graph.reach import links
from upriver.models.nn.sources.history.profile import Profile
from upriver.models.nn.sources.history.window_summary import SHORT_WINDOW
from upriver.models.nn.structure import Structure
from upriver.training.sources.draws import happens
from upriver.training.sources.history import context
from upriver.training.sources.history.courses import fault_course, feedback_course
from upriver.training.sources.history.distractions import Distractions
from upriver.training.sources.history.faults import Faults
from upriver.training.sources.history.incidents import IncidentBatch
from upriver.training.sources.history.normal import History
from upriver.training.sources.history.outages import Outages
from upriver.training.sources.history.priors import CONTEXT, DRIFT, FAULTS

# Up to this share of history, if over so many spreads from normal, may be unnoted incidents.
_UNREPORTED_SHARE, _OUTLIER = 0.06, 10.0
# A window with fewer such rows than this has only the spikes that any long one has.
_STRANGE_SHARE = 0.3
# If fewer windows of a length than this share are free of such rows, those are part of the normal.
_MOSTLY_QUIET = 0.5
_VALUES_AT_ONCE = 1 << 17
_MOST_ROWS_AT_ONCE = 256


class IncidentSimulator:
    """Adds faults to windows of `history`, which `profile` describes.

    Until they are returned, readings are `[times, rows, nodes, measurements]`, the baseline first.

    Args:
        several: the share of incidents that have more than one source.
    """

    def __init__(
        self, structure: Structure, history: History, profile: Profile, several: float
    ) -> None:
        self._history, self._several = history, several
        self._longest = history.lengths.argmax()
        self._links = links(structure.graph)
        self._faults = Faults(structure, profile, history.values)
        self._response = self._faults.response
        self._distractions = Distractions(self._faults.series, self._response)
        self._outages = Outages(self._faults.edges, self._faults.series, profile, structure.acyclic)
        self._filled = History(self._response.filled(history.values), history.lengths)
        outliers = (profile(history.values).abs() / _OUTLIER).log().relu().nansum(dim=(1, 2))
        self._strange = outliers > outliers.quantile(1 - _UNREPORTED_SHARE)
        self._lasting = self._strange & (self._strange.roll(1) | self._strange.roll(-1))

    def draw(
        self, starts: Tensor, count: int, lengths: Sequence[int] = CONTEXT.lengths
    ) -> Iterator[IncidentBatch]:
        """Up to `count` windows that begin at these rows. Batches take the `lengths` in turn."""
        size = _VALUES_AT_ONCE // self._response.scale.numel()
        size = max(1, min(size, _MOST_ROWS_AT_ONCE, count // len(lengths)))
        first = int(torch.randint(len(lengths), ()))
        chosen = starts[torch.randint(len(starts), (count,))]
        for batch, rows in enumerate(chosen.split(size), first):
            length = lengths[batch % len(lengths)]
            unlike = lengths[int(torch.randint(len(lengths), ()))]
            yield self._incidents(rows, length, length if happens(CONTEXT.as_long) else unlike)

    def normal(self, starts: Tensor, length: int) -> IncidentBatch:
        """Real windows, each twice: with the rows before it as its baseline, and with none.

        Those with a spike stay. Those with what looks like an incident are left out. History holds
        few long windows, so those get excursions of their own.
        """
        offsets = torch.arange(-length, length).unsqueeze(1)
        runs = self._history.runs(starts, offsets)
        quiet = ~self._lasting[runs[length:, :, self._longest]].any(dim=0)
        readings = self._history.at(runs[:, quiet | (quiet.float().mean() < _MOSTLY_QUIET)])
        if length > SHORT_WINDOW:
            excursions = self._response.excursions(length, readings.shape[1])
            readings[length:] += excursions * self._response.scale
        readings = readings.transpose(0, 1)
        before, window = readings.split(length, dim=1)
        sources = torch.zeros(2 * len(readings), readings.shape[2], dtype=torch.bool)
        baseline = torch.cat([before, before * torch.nan])
        return IncidentBatch.plain(torch.cat([window, window]), baseline, sources)

    def _incidents(self, starts: Tensor, length: int, earlier: int) -> IncidentBatch:
        rows, faults, response, series = (
            len(starts),
            self._faults,
            self._response,
            self._faults.series,
        )
        runs = self._history.runs(starts, self._offsets(rows, length, earlier))
        # History's strangest rows distract from a fault, but are not taught as normal.
        times = runs[earlier:, :, self._longest]
        strange = self._strange[times].float().mean(dim=0) > _STRANGE_SHARE
        strange |= self._lasting[times].any(dim=0)
        normal = happens(FAULTS.normal, rows, 1, 1) & ~strange.view(rows, 1, 1)
        with_baseline = happens(CONTEXT.baseline, rows, 1, 1)
        # Traces, say, may be kept for the incident and not for the minutes before.
        sent = with_baseline & ~happens(CONTEXT.unsent * series.several, rows, 1, runs.shape[2])
        fault_free, drift = self._stale(self._filled.at(runs), normal, with_baseline)

        sources = faults.sources(rows, self._several)
        misread = faults.misreadings(sources, fault_free[earlier:].mean(dim=0))
        effects = misread.where(happens(FAULTS.misreading, rows, 1, 1), faults.effects(sources))
        effects, unreported = self._outages.over(effects, sources)
        # Normal rows are alerted as incidents are, so that an alert is no proof of one.
        alerted, possible = context.alerts(faults.edges, self._links, effects, sources)
        measurement = context.alerted_measurements(effects, alerted)
        sources, effects = sources & ~normal[..., 0], effects * ~normal
        course = fault_course(length, sources)
        pushes = self._distractions.pushes(length, earlier, normal, sent)
        pushes[earlier:] += effects * course
        if length > SHORT_WINDOW:
            pushes[earlier:] += response.excursions(length, rows)
            pushes[earlier:] += faults.feedback(effects) * feedback_course(course)
        baseline, window = response.pushed(fault_free, pushes).split([earlier, length])

        # One reading is easily lost, but a steady node that misses a whole window is down.
        flakiness = (1 - series.presence).sqrt() if length > 1 else torch.ones(())
        gained, lost = context.gains_and_losses(effects, sources, flakiness)
        silent, silent_before = context.silences(sources, course, unreported & ~normal)
        recorded_before, recorded = (~self._history.at(runs).isnan()).split([earlier, length])
        reports = (recorded | (gained[0] & series.plausible)) & ~(lost[0] | silent)
        reported = (recorded_before | (gained[1] & series.plausible)) & ~(lost[1] | silent_before)

        # A fault that is lost in the noise or the drift is seldom one that anyone would ask about.
        shown = (window - fault_free[earlier:]).abs().amax(dim=0) / response.scale
        shown = shown.minimum(effects.abs()) * reports.any(dim=0) * possible.unsqueeze(2)
        clearest = (shown / response.finest).where(sources.unsqueeze(2), shown).amax(dim=(1, 2))
        clearest /= 1 + drift.abs().mean(dim=(1, 2)) * ~with_baseline.flatten()
        noticed = (clearest >= FAULTS.noticeable) | silent.any(dim=(0, 2, 3))
        kept = noticed | normal.flatten() | happens(FAULTS.unnoticed_kept, rows)
        kept[0] = True
        new = happens(CONTEXT.new, rows, 1) & ~alerted
        new &= happens(torch.where(sources, CONTEXT.new_source, 1 / sources.shape[1]), *new.shape)
        return IncidentBatch(
            window.where(reports, torch.nan).transpose(0, 1),
            baseline.where(reported & sent, torch.nan).transpose(0, 1),
            alerted.float(),
            measurement.float(),
            new.float(),
            sources & possible,
            possible,
        )[kept]

    def _offsets(self, rows: int, length: int, earlier: int) -> Tensor:
        """`[times, rows]`. Most baselines are from just before, and some from any other time."""
        recent = torch.randint(CONTEXT.recent_rows, (rows,))
        distant = torch.randint(len(self._history), (rows,))
        gaps = recent.where(happens(CONTEXT.recent_baseline, rows), distant)
        offsets = torch.arange(-earlier, length).unsqueeze(1)
        return offsets - gaps * (offsets < 0)

    def _stale(
        self, readings: Tensor, normal: Tensor, with_baseline: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The readings as they might be long after history, and the drift that took them there."""
        each = len(normal), 1, 1
        staleness = DRIFT.staleness.draw(*each) * happens(DRIFT.stale, *each)
        mild = staleness.clamp(max=DRIFT.most_in_a_lone_normal_row)
        staleness = staleness.where(with_baseline | ~normal, mild)
        drift = self._faults.propagation.as_usual(self._response.drift(staleness))
        return self._response.drifted(readings, drift, staleness), drift
