"""What the simulator believes about spreads: broad ranges, meant to hold the user's own.

Each is a judgement, and none is fitted. A float is a probability unless it says otherwise, a
`sigma` is that of a log-normal factor, and one of a tuple of three or more is drawn evenly.
"""

from dataclasses import dataclass, replace
from typing import Literal

from upriver.training.sources.draws import LogUniform


@dataclass(frozen=True)
class SpreadPriors:
    """What all processes have in common."""

    flawless: float = 0.35
    """That the graph is exact and the record complete, whatever the chances of flaws below."""
    weight_powers: tuple[float, ...] = (1, 1, 1, 0.5, 0)
    """An edge conducts as this power of its weight."""
    weight_sigmas: tuple[float, ...] = (0, 0, 0, 0.2, 0.5, 1.2)
    """The error in the graph's weights: half the time there is none, and it may be heavy-tailed."""
    node_sigmas: tuple[float, ...] = (0, 0, 0, 0, 0.3, 0.8)
    """Some nodes pass on far more than others."""
    diameters: float = 2.0
    """The most steps, in diameters of the graph, since a step does not always cross an edge."""
    longest: tuple[int, int] = (6, 48)
    """Bounds on that number. Longer spreads have forgotten their source."""
    at_hubs: float = 0.1
    """That sources arise in proportion to the weight of a node's edges, and not evenly."""
    at_busy_nodes: float = 0.5
    """The same for an outbreak, where edges have weights: traffic shows where the people are."""
    several: float = 0.2
    """Spreads with more than one source."""
    nodes_for_a_source: int = 8
    """On a small graph, at most one node in so many is a source."""
    most_sources: tuple[int, int] = (3, 30)
    """Bounds on that number."""
    nodes_for_an_extra_source: int = 200
    """The upper bound grows slowly with the graph."""
    gaps: float = 0.35
    """Rows that lack some readings."""
    largest_gap_share: float = 0.5
    mostly_gaps: float = 0.08
    """Rows that may lack any share of their readings."""
    noticeable: float = 1e-4
    """The share of its peak that a sensor must see. A spread that none sees is labelled normal."""
    missing_edges: float = 0.15
    """That the spread also takes edges that the graph lacks, between any nodes."""
    missing_share: LogUniform = LogUniform(0.02, 0.4)
    """How many, as a share of the edges that it has."""
    backflow: float = 0.3
    """That heat also disperses against the direction of the edges."""
    backflow_share: LogUniform = LogUniform(0.03, 0.3)
    off_the_graph: float = 0.05
    """Rows whose nodes are shuffled. They teach that a reading unlike any spread says little."""
    wrong_graph: float = 0.5
    """That the sources are shuffled with them: the readings are right, and the graph is not."""


@dataclass(frozen=True)
class HeatPriors:
    rate: tuple[float, float] = (0.05, 1.1)
    """The share that moves in a step. It is cut at 1, so some rows are pure powers of the shift."""
    continuous: float = 0.6
    """That time flows, as in the heat equation, and does not pass in steps."""
    conserving: float = 0.5
    """That a Laplacian is by out-degree, which on a directed graph conserves the heat."""
    laplacian_slowdown: float = 2.0
    """A Laplacian takes half steps, which do not oscillate, and twice as many."""
    slowest_pace: float = 0.3
    """Hubs set a Laplacian's step, so the other nodes need more steps, up to 1 / this times."""
    strength_sigma: float = 0.3
    """Between the sources of one spread."""
    stays_on: float = 0.35
    """A leak, and not a pulse."""
    decays: float = 0.3
    decay: LogUniform = LogUniform(0.02, 0.4)
    """The share that is lost in a step."""
    queues: float = 0.2
    """That a delay or backlog is handed on along the quickest ways, less each edge's slack."""
    fronts: float = 0.06
    """That it travels outwards and leaves nothing behind, as the sick of an epidemic do."""
    front_width: LogUniform = LogUniform(0.2, 1)
    """As a share of the way that it has come."""
    steady: float = 0.05
    """That it has settled, as the pressure in pipes does around a lasting inflow."""
    outlet_share: LogUniform = LogUniform(0.01, 0.1)
    seepage: LogUniform = LogUniform(1e-3, 0.1)
    """What every node loses, as a share of what an outlet does."""
    vehicles: float = 0.0
    """That vehicles carry it along a few routes, and not along every edge."""
    transit: float = 0.25
    """That the `TRANSIT` priors hold in place of these."""
    uneven_hubs: float = 0.4
    """That a node's edges, up to in proportion, add to its reading or dilute it."""
    knock_on: float = 0.35
    """That a lesser spread has begun elsewhere, whose source is not the one that is sought."""
    largest_knock_on: float = 0.7
    """As a share of the peak."""
    erratic: float = 0.3
    """That the amounts follow no law closely, except that the source has the most."""
    erratic_sigma: LogUniform = LogUniform(0.03, 1)
    source_lead: LogUniform = LogUniform(1, 2)
    """Over the next largest amount."""
    uneven_sensors: float = 0.4
    sensor_sigma: LogUniform = LogUniform(0.03, 0.4)
    strays: float = 0.35
    """That some nodes have smaller amounts of their own, which are no part of the spread."""
    largest_stray_share: float = 0.1
    largest_stray: float = 0.7
    """As a share of the peak."""
    saturates: float = 0.15
    ceiling: LogUniform = LogUniform(0.2, 1)
    """As a share of the peak."""
    counted: float = 0.15
    peak_count: LogUniform = LogUniform(2, 100)
    """Readings are then whole numbers up to about this: rounded, or else Poisson."""
    rounded: float = 0.7
    noisy: float = 0.65
    noise: LogUniform = LogUniform(1e-3, 0.2)
    """As a share of the peak."""
    long_tailed_noise: float = 0.15
    noise_freedom: LogUniform = LogUniform(3, 8)
    """The degrees of freedom of such noise, which is Student's t."""
    coarse: float = 0.1
    """That noisy readings are rounded to steps of about the noise."""
    coarse_if_normal: float = 0.35
    noise_in_steps: LogUniform = LogUniform(0.15, 1.5)
    level_in_steps: LogUniform = LogUniform(3, 100)
    skewed_noise: float = 0.15
    noise_skew: LogUniform = LogUniform(0.2, 1)
    """The sigma of such noise, which is log-normal, as that of concentrations is."""
    clipped_noise: float = 0.12
    """That noise is cut off below, as by a detection limit or a background that was subtracted."""
    noise_floor: tuple[float, float] = (-1, 0.7)
    """In deviations."""
    stray_counts: float = 0.08
    """That the noise is a Poisson count."""
    stray_mean: LogUniform = LogUniform(0.2, 3)
    drops: float = 0.1
    failed_sensor: float = 0.05
    """That one sensor reads far below all others."""
    failure_depth: LogUniform = LogUniform(1, 100)
    """In peaks."""


@dataclass(frozen=True)
class DelayPriors:
    slack_shape: LogUniform = LogUniform(0.15, 10)
    """Of the gamma law of the delay that an edge absorbs: below 1, a few edges absorb it all."""
    queue_shape: LogUniform = LogUniform(0.5, 3)
    """It falls as this power of the distance: below 1 it has a sharp peak, and above a plateau."""
    vehicles: LogUniform = LogUniform(3, 100)
    delay_sigma: LogUniform = LogUniform(0.3, 1.5)
    """Between the vehicles."""
    routes: LogUniform = LogUniform(2, 24)
    on_lines: float = 0.7
    """That routes run to all sides alike, up to a terminal. Otherwise they end at any node."""
    late_at_source: tuple[float, float] = (0.5, 1.3)
    """The share, cut at 1, whose delay shows at the source and not only from the next stop on."""
    tallies: tuple[str, ...] = ("count", "count", "sum", "worst")
    """What a node reads of the late vehicles that have called there."""


@dataclass(frozen=True)
class Law:
    """How an infection passes along the edges."""

    reproduction: LogUniform
    """New cases from one case in a step. Under a threshold, one over the highest threshold."""
    contacts: str | None = None
    """Each edge counts in full; or a node divides its attention (`averaging`), or its travellers
    (`sharing`), among its edges."""
    one_chance: bool = False
    """Whether a node is infectious for one step only."""
    resistance: Literal["exponential", "uniform", "equal"] = "exponential"
    """With the first, each contact infects by chance. The others are thresholds."""


# Each with its probability.
CASCADE_LAWS = {
    Law(LogUniform(0.3, 10)): 0.25,  # SI
    Law(LogUniform(0.3, 5), "averaging"): 0.03,
    Law(LogUniform(0.3, 5), "sharing"): 0.06,
    Law(LogUniform(1, 15), one_chance=True): 0.25,  # independent cascade
    Law(LogUniform(0.9, 2), "averaging", one_chance=True): 0.12,  # weighted cascade
    Law(LogUniform(1, 6), "averaging", True, "uniform"): 0.2,  # linear threshold
    Law(LogUniform(2, 25), "averaging", True, "equal"): 0.09,  # Watts's threshold
}
SIR_LAWS = {
    Law(LogUniform(0.5, 15)): 0.8,
    Law(LogUniform(0.5, 10), "averaging"): 0.1,
    Law(LogUniform(0.5, 10), "sharing"): 0.1,
}


@dataclass(frozen=True)
class InfectionPriors:
    """Cascades and SIR, whatever their law."""

    source_stays_on: float = 0.1
    """That a source never recovers."""
    recovery: LogUniform = LogUniform(0.02, 0.8)
    """In SIR, for each step."""
    recovered_reads: tuple[float, ...] = (2.0, 2.0, 2.0, 1.0, 0.0)
    """Users record the recovered as a state, as infected, or not at all."""
    mean_field: float = 0.05
    """That the readings are chances of infection, and not one outcome."""
    final_share: LogUniform = LogUniform(0.04, 0.7)
    """The share of the nodes reached at which the spread is observed, at the latest."""
    final_count: LogUniform = LogUniform(4, 500)
    """On a larger graph than this, a spread is also observed once it has reached so many."""
    noticed_count: LogUniform = LogUniform(0.7, 16)
    """An outbreak with fewer cases goes unnoticed. Below 1, a lone case is noticed too."""
    noticed_share: float = 0.25
    """On a small graph, that count is at most this share of the nodes."""
    seen_at_a_size: float = 0.75
    """That it runs until then, for up to `most_steps`, and is not observed at a set time."""
    most_steps: int = 50
    under_reported: float = 0.15
    largest_missed_share: float = 0.2
    over_reported: float = 0.05
    largest_false_share: float = 0.05
    """Of all nodes."""


@dataclass(frozen=True)
class ArrivalPriors:
    by_effective_distance: float = 0.2
    """That an edge is as long as its effective distance. Otherwise it is 1 / its weight."""
    delay_shape: LogUniform = LogUniform(0.8, 60)
    """Of the gamma law of an edge's delay: 1 is exponential, and 60 almost steady."""
    bursty: float = 0.15
    """That the delays are log-normal and span orders of magnitude, as those of people do."""
    burst_sigma: LogUniform = LogUniform(1, 2.5)
    edges_fail: float = 0.15
    largest_failed_share: float = 0.4
    several: float = 0.06
    all_observed: float = 0.3
    """That every sensor has a time, or all but a few."""
    few_unobserved: float = 0.6
    unobserved_share: LogUniform = LogUniform(0.01, 0.2)
    observed_share: LogUniform = LogUniform(0.06, 0.8)
    fewest_observed: int = 3
    source_unobserved: float = 0.04
    """That its own time is missing, however many others have one."""
    missed: float = 0.12
    """That some nodes were reached, and are recorded as not."""
    largest_missed_share: float = 0.25
    reported_late: float = 0.35
    lateness: LogUniform = LogUniform(0.02, 0.6)
    """The mean of an exponential lag, in standard deviations of the times."""
    one_wrong_time: float = 0.15
    """That a time is far off, as with a mistyped date or a case that was long overlooked."""
    wrong_times: float = 0.08
    """That several may be."""
    largest_wrong_share: float = 0.12
    wrongness: LogUniform = LogUniform(2, 20)
    """Their typical error, in standard deviations of the times."""
    too_early: float = 0.6
    rounded: float = 0.25
    ticks: LogUniform = LogUniform(4, 60)
    """How many distinct times the clock can then show."""
    unfinished: float = 0.35
    fewest_reached: int = 4
    """From this count to all of those observed, each order of magnitude is as likely."""
    unreached_left_out: float = 0.4
    """That the nodes not reached yet are simply missing from the record."""
    begun_late: float = 0.2
    """That the record starts late, so that its first arrivals tie."""
    largest_tied_share: float = 0.15


SPREADS = SpreadPriors()
HEAT = HeatPriors()
# A directed graph is most often a river or pipes, where a pulse is carried away and measured.
CARRIED_HEAT = replace(
    HEAT,
    erratic=0.05,
    uneven_hubs=0.15,
    knock_on=0.08,
    queues=0.03,
    transit=0.05,
    steady=0.01,
    fronts=0.02,
    stays_on=0.15,
    strays=0.08,
    uneven_sensors=0.1,
    saturates=0.05,
    counted=0.05,
)
# Delays come from an operator's records, which are mostly exact, and connections pass them on.
TRANSIT = replace(
    HEAT,
    vehicles=1,
    queues=0,
    fronts=0,
    steady=0,
    erratic=0.05,
    uneven_hubs=0.2,
    knock_on=0.8,
    uneven_sensors=0.2,
    saturates=0,
    counted=0.1,
    noisy=0.2,
)
DELAYS = DelayPriors()
INFECTION = InfectionPriors()
ARRIVALS = ArrivalPriors()
