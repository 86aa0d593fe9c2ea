"""What the simulator believes about incidents. Each is a judgement, and none is fitted.

A float is a probability unless it says otherwise. Sizes are in a series' spreads (robust standard
deviations), and a `sigma` is that of a log-normal factor.
"""

from dataclasses import dataclass

from upriver.models.nn.sources.history.window_summary import LONG_WINDOW
from upriver.training.sources.draws import LogUniform


@dataclass(frozen=True)
class FaultPriors:
    """Where a fault starts, and how large it is."""

    normal: float = 0.2
    """Rows with no fault, from which the alarm learns."""
    several: float = 0.1
    """Incidents with more than one source."""
    several_if_expected: float = 0.5
    """The same, for a model of `multiple_sources`."""
    third_source: float = 0.35
    """Of the incidents with several."""
    silent_node_weight: float = 0.2
    """Added to the share of rows in which a node reports, so that any node can be a source."""
    size: LogUniform = LogUniform(3, 80)
    """From barely visible to an outage."""
    size_sigma: float = 0.3
    """Between the sources of one incident."""
    severe: float = 0.35
    severity: LogUniform = LogUniform(3, 40)
    """How many times larger those faults are."""
    pooled: float = 0.25
    """Faults that are as large against a typical node's noise as against the source's own."""
    proportional: float = 0.25
    """Faults that multiply a positive reading, as a slow-down does."""
    multiple_of_level: LogUniform = LogUniform(0.3, 10)
    misreading: float = 0.12
    """Faults of a sensor, which show nowhere else."""
    misreading_factor: LogUniform = LogUniform(1.3, 4)
    skew_pull: float = 0.35
    """How far from even the chance of a rise can move, towards a node's longer tail."""
    skew_sharpness: float = 2.0
    """How quickly that pull saturates with the log of the ratio of the tails."""
    noticeable: float = 2.5
    """The least change that anyone would ask about."""
    hidden_source: float = 0.1
    """Faults that show downstream and not at the source, as a slow link or an impure feed does.
    With one measurement there are half as many."""
    hidden_if_unlike: float = 0.3
    """Added to that where the source has none of its children's measurements."""
    invisible: float = 0.06
    """Faults that show in nothing that is measured, as a change of code may not."""
    unnoticed_kept: float = 0.3
    """The share of faults below notice that is kept, so that weak evidence gets a wide answer."""


@dataclass(frozen=True)
class MeasurementPriors:
    """Which measurements show a fault. Chances fall to 0 as the measurements fall to one."""

    twin_sigma: float = 0.8
    """Twins, such as two percentiles, always move together, but not as far."""
    unseen_weight: float = 0.1
    """Added to the share of rows in which a series is reported."""
    widest: float = 0.5
    """The largest share of a source's other series that move too. Most faults draw far less."""
    lesser_share: LogUniform = LogUniform(0.1, 1.5)
    """Their shocks, against that of the first."""
    symptom: float = 0.75
    """Faults that show downstream in measurements of their own."""
    symptoms: LogUniform = LogUniform(1, 4)
    """The mean number of those at a node."""
    symptom_size: LogUniform = LogUniform(0.04, 1.5)
    """Against the shock."""
    symptom_gain: LogUniform = LogUniform(0.4, 1.3)
    symptom_sigma: float = 0.5
    symptom_at_source: float = 0.6
    symptom_rises: float = 0.7
    unlike_sigma: float = 1.1
    """Between the effects at nodes with no measurement in common, whose sensors are unlike too."""
    side_effect: float = 0.25
    """Faults that give a parent other work."""
    second_side_effect: float = 0.3
    side_gain: LogUniform = LogUniform(0.03, 0.7)
    idle_weight: float = 5.0
    """How much likelier a parent that never reports is to be set to work."""
    idle_series_moves: float = 0.6
    """That each series of such a parent then does."""
    back_pressure: float = 0.15
    """Faults that the source's parents feel."""
    parent_feels: float = 0.85
    back_gain: LogUniform = LogUniform(0.05, 1.2)
    back_sigma: float = 0.2
    back_in_same_unit: float = 0.5
    """That the gain is in the readings' unit, and not in spreads."""
    changed_demand: float = 0.2
    """Faults that change the work asked of all the source's ancestors, as an early return does."""
    demand_size: LogUniform = LogUniform(3, 25)
    demand_gain: LogUniform = LogUniform(0.5, 1.1)
    demand_sigma: float = 0.3
    demand_rises: float = 0.3
    only_demand: float = 0.4
    """Of those, the faults that show in nothing else."""


@dataclass(frozen=True)
class OutagePriors:
    """Faults that take work away from the source and its ancestors."""

    chance: float = 0.15
    whole: float = 0.6
    """That the source loses all of its work."""
    least_depth: float = 0.3
    share_sigma: float = 0.7
    """Between the children's shares of a node's work."""
    follows: float = 0.25
    """That a measurement falls with the work."""
    of_work: float = 0.6
    """That one of the others has no reading without work."""
    silent_source: float = 0.5
    felt_if_partial: float = 0.4
    """That the other nodes show the usual effects too, as they always do of a whole outage."""


@dataclass(frozen=True)
class CoursePriors:
    """How a fault develops. Times are shares of the window."""

    late: float = 0.35
    """Faults that begin inside the window."""
    latest: float = 0.8
    lagged: float = 0.4
    """Faults whose effects take time to arrive, and then to build up."""
    longest_lag: float = 0.5
    ramp: float = 0.2
    burst: float = 0.15
    burst_share: LogUniform = LogUniform(0.05, 0.5)
    """The share of rows in which a fault that comes and goes shows."""
    fading: float = 0.1
    """Faults that a controller cancels."""
    fading_time: LogUniform = LogUniform(0.05, 0.5)
    unrest: float = 0.15
    """Faults that widen the noise and leave the level."""
    unrest_size: float = 0.7
    """That noise, against the shock."""
    jitter: float = 0.4
    """The largest sigma of an effect from row to row."""
    feedback: float = 0.35
    """Faults in a long window that loops and controllers slowly carry to any node."""
    feedback_if_unlike: float = 0.45
    """Added to that where no two nodes have a measurement in common, as in a plant."""
    feedback_share: LogUniform = LogUniform(0.1, 0.9)
    """The share of all series that they reach."""
    feedback_size: LogUniform = LogUniform(0.15, 4)
    """Against the fault."""
    feedback_sigma: float = 0.7
    feedback_delay: LogUniform = LogUniform(0.02, 0.5)


@dataclass(frozen=True)
class DistractionPriors:
    """What moves beside the fault, for the network to learn to ignore."""

    spikes: float = 0.55
    """The mean number of unrelated spikes in an incident, with one measurement."""
    growth: float = 0.15
    """That number grows as this power of the number of a node's measurements."""
    size: LogUniform = LogUniform(2, 15)
    lasting: float = 0.4
    """Spikes that last through the window."""
    earlier: float = 0.08
    """The mean number of faults that show in the baseline and are over."""
    shared: float = 0.25
    shared_share: LogUniform = LogUniform(0.3, 1)
    shared_size: LogUniform = LogUniform(2, 50)
    restless: float = 0.25
    restless_share: LogUniform = LogUniform(0.03, 0.5)
    restless_size: LogUniform = LogUniform(3, 1000)


@dataclass(frozen=True)
class PropagationPriors:
    """The gains along the edges, which in a fault need not be those of history."""

    travels: float = 0.8
    """What history adds at most to the chance that a fault travels in a measurement."""
    contained: float = 0.06
    """That it does not all the same, because a fallback or a buffer hides it from the children."""
    widespread: float = 0.3
    """A measurement that this share of the nodes have may come to be reported by any."""
    least_as_fitted: float = 0.2
    """That a node keeps its fitted gains, where its parents explain none of its variance."""
    most_as_fitted: float = 0.95
    """The same, where they explain all of it."""
    fitted_sigma: float = 0.4
    guessed_sigma: float = 1.2
    """The most that single gains stray. Most incidents draw far less."""
    in_spreads: float = 0.5
    """That guessed gains are near 1 in spreads. Otherwise they are near 1 in the readings' unit."""
    gain_in_spreads: LogUniform = LogUniform(0.4, 1.6)
    gain_in_units: LogUniform = LogUniform(0.3, 1.5)
    spread_ratio: tuple[float, float] = (0.02, 10)
    """Bounds on a parent's spread over its child's: beyond them the two share no unit."""
    undiluted_parents: int = 4
    """With more parents than this, each one's gain falls as the root of their number."""
    most_blocked: float = 0.5
    """The largest share of edges that a cache or a time-out blocks."""
    blocked_gain: float = 0.02
    clear_slope: float = 0.2
    """A fitted slope above this gives the edge's sign. Otherwise the graph's weight does."""
    expected_sign: float = 0.93
    """That a guessed gain has the edge's sign."""


@dataclass(frozen=True)
class MissingEdgePriors:
    """Real graphs lack edges, or have them the wrong way round."""

    chances: tuple[float, ...] = (0.45, 0.3)
    """Each is that the fault also reaches one node along such an edge."""
    as_in_history: float = 4.0
    """Times the share of a series' variance that only other nodes than its parents explain: that it
    follows those in a fault, if the graph says little of it."""
    from_source: float = 0.7
    """Otherwise it leads from a node that the fault has reached."""
    same_unit: float = 0.5
    """That the effect is as large in the readings' unit, as at a proxy."""
    nearby_hops: int = 2
    nearby_weight: float = 5.0
    """How many times likelier a nearby node is than a distant one."""
    upstream_weight: float = 0.1
    """The same for an ancestor of the source: an edge is more often missing than reversed."""
    silent_node_weight: float = 0.05
    """Added to the share of rows in which a node reports."""
    gain_sigma: float = 1.1
    """Wide enough that the effect is often larger than its cause."""
    same_sign: float = 0.9


@dataclass(frozen=True)
class DriftPriors:
    """History may be months old. Staleness is the typical drift since then, in spreads."""

    stale: float = 0.55
    staleness: LogUniform = LogUniform(0.3, 6)
    most_in_a_lone_normal_row: float = 0.5
    """With no baseline, a reading far from history is unusual, whatever the reason."""
    proportional: float = 0.4
    """That levels drift in proportion to their size, as under a change of load."""
    share_of_level: float = 0.05
    """That drift, for each unit of staleness."""
    node_sigma: float = 0.7
    """A few nodes drift much farther than the rest."""
    discrete_unit: float = 0.2
    """Flags and codes drift this much less."""
    largest_fall: float = 0.8
    """The share of its level that a positive reading can lose."""
    noise_sigma: float = 0.25
    """The change in all nodes' noise, for each unit of staleness."""
    noise_staleness: float = 2.0
    """The staleness beyond which the noise changes no more."""
    node_noise_share: float = 1 / 3
    """Each node's own change of noise, against the common one."""
    novelty: float = 8.0
    """Divided by the number of readings in history: the noise that they were too few to show."""
    novelty_sigma: float = 1.0
    excursion: float = 2.0
    """In wanders, divided by the root of how many such windows history holds: the slow swings that
    it was too short to show."""
    excursion_sigma: float = 0.8
    most_excursion_turns: float = 1.5
    least_level: float = 3.0
    """The distance from zero above which a reading's noise grows with its level."""


@dataclass(frozen=True)
class ReportingPriors:
    """Which readings exist. Gaps in an incident differ from those in history."""

    busier: float = 0.3
    """Rows in which some nodes report that history had idle."""
    affected_node_reports: float = 0.6
    """That a fault makes an idle node report, through retries for instance."""
    affected_in_a_reading: float = 0.7
    """That such nodes show in the signal; likewise in the baseline."""
    source_reports: float = 0.8
    """That the source does, whatever the others do."""
    lossy: float = 0.3
    """Rows that lose nodes from both the signal and the baseline."""
    lost_share: LogUniform = LogUniform(0.02, 0.6)
    few_lost: float = 0.25
    """A lesser share of nodes is lost from a window only as often as history lacked them."""
    lossy_once: float = 0.2
    """That the signal alone loses nodes; likewise the baseline."""
    lost_once_share: float = 0.1
    silent_source: float = 0.07
    """That the source is down, and reports nothing."""
    silent_before: float = 0.4
    """That it is then missing from the baseline too."""


@dataclass(frozen=True)
class ContextPriors:
    """What a request gives beside the signal. The network must do with or without each."""

    lengths: tuple[int, ...] = (1, 3, 1, 14, 1, 2, LONG_WINDOW, 1, 6, 3)
    """Of windows, in rows. Longer ones have much the same summaries as the longest."""
    lengths_if_unlike: tuple[int, ...] = (1, LONG_WINDOW, 14, 3, LONG_WINDOW, 6, 20)
    """Where few nodes have a measurement in common, the order of the onsets is the main clue."""
    as_long: float = 0.6
    """That the baseline is as long as the window."""
    baseline: float = 0.7
    unsent: float = 0.2
    """That a baseline lacks a measurement."""
    recent_baseline: float = 0.85
    """Other baselines come from any time."""
    old_baseline: float = 0.15
    """Incidents whose baseline is from so long before that levels have drifted since."""
    recent_rows: int = 3
    alert: float = 0.55
    alert_astray: float = 0.05
    """Alerts at any node, as where the graph is the wrong way round."""
    named: float = 0.6
    """Alerts that name their measurement."""
    new: float = 0.1
    """Incidents in which a node or two are new since history."""
    new_source: float = 0.4
    """That the source is among those."""
    alert_weight: tuple[float, float] = (0.5, 3.0)
    """An affected node's weight is the first, plus its effect up to the second."""
    source_discount: float = 0.8
    """Alerts watch symptoms, so they seldom fire at the source itself."""


FAULTS = FaultPriors()
MEASUREMENTS = MeasurementPriors()
OUTAGES = OutagePriors()
COURSES = CoursePriors()
DISTRACTIONS = DistractionPriors()
PROPAGATION = PropagationPriors()
MISSING_EDGES = MissingEdgePriors()
DRIFT = DriftPriors()
REPORTING = ReportingPriors()
CONTEXT = ContextPriors()
