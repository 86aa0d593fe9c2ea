"""The source query: from what was observed to the network's inputs, and on to the answer."""

from dataclasses import dataclass

import numpy as np

from upriver.app.inference.query import ModelInfo
from upriver.app.inference.ranking import holding_share, largest
from upriver.app.inference.signals import all_finite
from upriver.app.inference.window_parser import SizeCheck
from upriver.app.tasks.sources import explanation
from upriver.app.tasks.sources.alerted import Alerted, alerted_positions, for_each_row
from upriver.app.tasks.sources.answer import Sources
from upriver.app.tasks.sources.findings import Finding, finding, silent_throughout
from upriver.app.tasks.sources.new_services import NewServices, new_names
from upriver.app.tasks.sources.observed import Observed
from upriver.app.tasks.sources.own_baselines import OwnBaselines
from upriver.app.tasks.sources.silence import silent_measurement
from upriver.app.tasks.sources.upstream import NodeRanking, narrowed, softmax
from upriver.models.arrays import Floats, Mask
from upriver.models.errors import InputError, quoted
from upriver.models.incidents.incident import measurement_of_alert
from upriver.models.notices import NoticeLog, current_counts
from upriver.models.scores import COVERAGE

log = NoticeLog(__name__)

_LIKELY = 0.5
# A node that is this many times less likely than the first is no rival to it.
_OCCAMS_WINDOW = 20
# The same for a simulated model, whose vaguest spreads set a threshold too low for a clear one.
_NEGLIGIBLE = 100
# Each alert costs a search of the whole graph.
_MOST_SEARCHED_NODES = 100_000_000


@dataclass(slots=True)
class SourceOptions:
    """What a question holds beside its readings. Alerts add to those of the incidents."""

    top_k: int = 3
    alerted: Alerted = None
    alerted_measurement: Alerted = None
    source_set: bool = False
    explain: bool = False


class SourceQuery:
    def __init__(
        self,
        model: ModelInfo,
        observed: Observed,
        asked: SourceOptions,
        check: SizeCheck | None = None,
    ) -> None:
        if asked.top_k < 1:
            raise InputError("`top_k` must be at least 1")
        self._model, self._observed, self._asked = model, observed, asked
        self._count, known = len(observed.readings), len(model.manifest.nodes)
        self._nodes, self._new = model.manifest.nodes, None
        if observed.incidents and new_names(observed.incidents, known):
            self._new = NewServices(observed.incidents, known)
            self._nodes += self._new.names
        self.has_several_alerts = False
        self._alerts = self._read_alerts()
        self.blank = None if all_finite(observed.readings) else self._blank_rows()
        """The rows that have no readings, if there are any."""

        self.outputs = model.output_names
        self.inputs = self._inputs()
        if self._new:
            self.inputs = self._new.with_copies(self.inputs, check)
        self._own_baselines = OwnBaselines.of(self.inputs)
        if self._own_baselines:
            self.inputs = self._own_baselines.with_copies(self.inputs)
        self.rows = len(self.inputs[model.input_names[0]])

    def answer(self, outputs: list[Floats]) -> Sources:
        asked, named = self._asked, self._named(outputs)
        ranking, evidence = self._ranking(named), named.get("evidence")
        if self._new and evidence is not None:
            evidence = self._new.gathered(evidence, 0)
        unusual = self._unusual(named["unusual"]) if "unusual" in named else None
        if self._model.ancestry.has_no_edges:
            log.info("This model has no graph, so it ranks by the evidence alone.")
        elif self._alerts:
            ranking = narrowed(self._model, ranking, self._alerts, evidence, unusual)
        top = largest(ranking.scores, asked.top_k)
        sources = Sources(self._nodes, ranking.probabilities, top, ranking.possible)
        sources.scores, sources.evidence = ranking.scores, evidence
        silent = self._silent_sources(sources)
        if unusual is not None:
            sources.unusual = unusual
            if silent:
                sources.unusual[list(silent)] = True
            _count_unusual(sources.unusual if self.blank is None else sources.unusual[~self.blank])
        if self.blank is not None:
            _leave_unanswered(sources, self.blank)
        if asked.source_set:
            sources.source_set = self._set(sources, ranking.has_doubts)
        if incidents := self._observed.incidents:
            sources.incidents = [one.name for one in incidents] if incidents[0].name else None
            sources.findings = [
                self._findings(sources, row, evidence, silent.get(row)) for row in range(len(top))
            ]
        if asked.explain:
            self._explain(sources, named)
        return sources

    def _named(self, outputs: list[Floats]) -> dict[str, Floats]:
        named = dict(zip(self.outputs, outputs, strict=True))
        if self._own_baselines:
            return self._own_baselines.merged(named, self._model.manifest.multiple_sources)
        return named

    def _unusual(self, probability: Floats) -> Mask:
        unusual = probability[:, 0] >= _LIKELY
        return self._new.in_any_copy(unusual) if self._new else unusual

    def _silent_sources(self, sources: Sources) -> dict[int, int]:
        """For each row whose likely source went silent, a measurement that it owed."""
        silent: dict[int, int] = {}
        if self._observed.readings.ndim == 2:
            return silent
        for row, node in enumerate(sources.top[:, 0].tolist()):
            if sources.probabilities[row, node] >= _LIKELY:
                measurement = silent_measurement(self._model.manifest, self._observed, row, node)
                if measurement is not None:
                    silent[row] = measurement
        for name in dict.fromkeys(self._nodes[sources.top[row, 0]] for row in silent):
            log.warning(
                "Node %s went silent: it normally reports, and has no reading in a window in "
                "which other nodes do.",
                quoted(name),
            )
        return silent

    def _read_alerts(self) -> dict[int, list[int]]:
        """The alerted nodes of each row that has any."""
        incidents, model = self._observed.incidents, self._model
        if self._asked.alerted is None and not incidents:
            return {}
        known = model.manifest.nodes
        names = for_each_row(self._asked.alerted, self._count, "alerted", known)
        if incidents:
            names = [given + one.alerted for given, one in zip(names, incidents, strict=True)]
        distinct = list({name: None for own in names for name in own})
        new = self._nodes[len(known) :]
        found = alerted_positions(distinct, model.reader.signals, len(known), new)
        position = dict(zip(distinct, found, strict=True))
        alerts = {row: sorted(set(map(position.__getitem__, own))) for row, own in enumerate(names)}
        further = sum(len(own) - 1 for own in alerts.values() if own)
        if further * len(known) > _MOST_SEARCHED_NODES:
            raise InputError(
                f"there are {further:,} alerted nodes beyond one for each incident, and this "
                f"model takes {_MOST_SEARCHED_NODES // len(known):,}: give only the earliest"
            )
        self.has_several_alerts = further > 0
        return {row: own for row, own in alerts.items() if own}

    def _blank_rows(self) -> Mask | None:
        gaps = np.isnan(self._observed.readings)
        if ignored := self._model.manifest.ignored:
            by_node = gaps if gaps.ndim == 2 else gaps.swapaxes(1, 2)
            by_node[:, self._model.reader.signals.positions(ignored)] = True
        blank = gaps.reshape(len(gaps), -1).all(axis=1)
        return np.asarray(blank) if blank.any() else None

    def _inputs(self) -> dict[str, Floats]:
        readings, baseline = self._observed.readings, self._observed.baseline
        if self.blank is not None and not self._model.manifest.accepts_gaps:
            readings = np.where(self.blank[:, None], np.float32(0), readings)
        first, *context = self._model.manifest.signature.inputs
        inputs = {first.name: readings} | {spec.name: spec.absent(self._count) for spec in context}
        if baseline is not None:
            inputs["baseline"] = baseline.repeat(self._count // len(baseline), axis=0)
        if "alerted" in inputs:
            for row, nodes in self._alerts.items():
                inputs["alerted"][row, [n for n in nodes if n < inputs["alerted"].shape[1]]] = 1
        if self._asked.alerted_measurement is not None or self._observed.incidents:
            self._mark_measurements(inputs.get("alerted_measurement"))
        return inputs

    def _mark_measurements(self, marks: Floats | None) -> None:
        known, incidents = self._model.manifest.measurements, self._observed.incidents
        given = self._asked.alerted_measurement
        for row, names in enumerate(for_each_row(given, self._count, "alerted_measurement", known)):
            names += incidents[row].alerted_measurements if incidents else ()
            places = [measurement_of_alert(str(name), known) for name in names]
            if marks is not None:
                marks[row, places] = 1

    def _ranking(self, outputs: dict[str, Floats]) -> NodeRanking:
        if not self._new:
            return NodeRanking(outputs["probabilities"], outputs["logits"])
        logits = self._new.gathered(outputs["logits"], -np.inf)
        probabilities = softmax(logits)
        if self._model.manifest.multiple_sources:
            probabilities = self._new.gathered(outputs["probabilities"], 0)
        return NodeRanking(probabilities, logits, np.isfinite(logits))

    def _set(self, sources: Sources, has_doubts: Mask | None) -> Mask:
        """A threshold alone would leave a single node where no node is likely."""
        manifest, probabilities = self._model.manifest, sources.probabilities
        members = probabilities >= manifest.set_threshold
        first = probabilities.max(axis=1, keepdims=True)
        if manifest.process:
            members &= manifest.set_threshold > 0
            members |= holding_share(probabilities, COVERAGE)
            members &= _NEGLIGIBLE * probabilities >= first
        elif manifest.window and not manifest.multiple_sources:
            members &= manifest.set_threshold > 0
            rivals = _OCCAMS_WINDOW * probabilities >= first
            members |= holding_share(probabilities, COVERAGE) & rivals
        elif has_doubts is not None and has_doubts.any():
            members |= holding_share(probabilities, COVERAGE) & has_doubts[:, None]
        np.put_along_axis(members, sources.top[:, :1], True, axis=1)
        # A threshold from clear incidents says nothing of a vague one. Format 1 keeps its answers.
        vague = (probabilities * members).sum(axis=1) < _LIKELY * probabilities.sum(axis=1)
        if vague.any() and manifest.format_version > 1 and not manifest.multiple_sources:
            members |= holding_share(probabilities, COVERAGE) & vague[:, None]
        return members if sources.possible is None else members & sources.possible

    def _explain(self, sources: Sources, outputs: dict[str, Floats]) -> None:
        own = {name: values[: self._count] for name, values in outputs.items()}
        causes = explanation.causes(
            self._model, self._observed, own.get("causes"), own.get("evidence")
        )
        new = len(self._nodes) - causes.shape[1]
        sources.causes = np.pad(causes, ((0, 0), (0, new)), constant_values=np.nan)
        explanation.into_members_units(self._model.manifest, sources)
        sources.paths = explanation.paths(self._model, sources, self._alerts)

    def _findings(
        self, sources: Sources, row: int, evidence: Floats | None, missed: int | None
    ) -> dict[str, Finding]:
        """`missed` is a measurement of the first source, if that went silent."""
        assert self._observed.incidents
        incident, found = self._observed.incidents[row], {}
        for node in sources.ranked(row):
            name, own = self._nodes[node], None if evidence is None else evidence[row, node]
            is_known = node < len(self._model.manifest.nodes)
            place = node if is_known else incident.during.nodes.index(name)
            if one := finding(incident, place, own, self._model.manifest.members):
                found[name] = one
            elif missed is not None and node == sources.top[row, 0]:
                found[name] = silent_throughout(incident.during, missed)
        return found


def _count_unusual(unusual: Mask) -> None:
    if counts := current_counts():
        counts.judged += len(unusual)
        counts.unusual += unusual.tobytes().count(1)  # quicker than NumPy, for a few rows


def _leave_unanswered(sources: Sources, blank: Mask) -> None:
    """No readings say nothing, neither of a source nor that all is well."""
    if sources.possible is None:
        sources.possible = np.ones(sources.probabilities.shape, np.bool_)
    sources.possible = sources.possible & ~blank[:, None]
    sources.probabilities = np.where(blank[:, None], np.float32(0), sources.probabilities)
    if sources.unusual is not None:
        sources.unusual = np.ma.masked_array(sources.unusual, blank)
