"""A generated process plant, from linearised balances, sharing no code with the simulator.

Feeds enter a chain of vessels, which has dead time and a recycle. Coolers hold some vessels'
temperatures, analysers steer the feeds, and all vessels share one gas pressure, which is measured
finely. So a controller hides a fault where it acts and moves a valve, perhaps in another unit, and
in the end the whole plant has moved, often much further than the source. What a feed carries is not
measured at all.
"""

import numpy as np

from tests.support.service_systems import GeneratedSystem
from upriver.models.data.readings import Readings
from upriver.models.graph.graph import Graph
from upriver.models.incidents.incident import Incident

FAULTS = {
    "supply": ("feed", "cooler"),
    "gusts": ("feed", "cooler"),
    "quality": ("feed",),
    "sticking": ("feed", "cooler", "vessel"),
    "leak": ("vessel",),
    "fouling": ("vessel",),
    "bias": ("vessel",),
}
"""Each with the kinds of unit that it can strike."""
_SENSORS = {
    "feed": ("flow", "valve"),
    "cooler": ("outlet", "valve"),
    "vessel": ("level", "valve", "flow", "temperature", "pressure", "analyser"),
}
_SETTLING, _STEPS_IN_A_ROW, _LONGEST_DELAY, _TRAVEL = 150, 3, 6, 25


class _Mechanism:
    """Arrays are `[runs, units]`, and a quantity that a unit lacks stays unread."""

    def __init__(self, units, rng):
        self.rng, self.units = rng, units
        feeds, coolers = units // 3, max(1, units // 6)
        self.kinds = np.repeat([*_SENSORS], [feeds, coolers, units - feeds - coolers])
        self.feed, self.cooler, self.vessel = (self.kinds == kind for kind in _SENSORS)
        chain = np.flatnonzero(self.vessel)
        self.pipes, self.jackets = np.zeros((2, units, units))  # [to, from]
        self.pipes[chain[1:], chain[:-1]] = rng.uniform(0.6, 1, len(chain) - 1)
        entries = np.r_[chain[0], rng.choice(chain[: (len(chain) + 1) // 2], feeds - 1)]
        self.pipes[entries, np.arange(feeds)] = rng.uniform(0.4, 1, feeds)
        self.pipes[chain[0], chain[len(chain) // 2]] = 0.3
        self.jackets[rng.choice(chain, coolers, replace=False), self.cooler] = 1
        self.mixing = self.pipes / self.pipes.sum(axis=1, keepdims=True).clip(min=1)
        self.delay = rng.integers(1, _LONGEST_DELAY + 1, units)
        self.turnover, self.reaction = rng.uniform(0.03, 0.3, units), rng.uniform(0.2, 0.8, units)
        self.tuning = rng.uniform(0.6, 1.2, units)
        self.sensors = [
            (unit, sensor)
            for unit, kind in enumerate(self.kinds)
            for place, sensor in enumerate(_SENSORS[kind])
            if place < 2 or rng.random() < 0.7
        ]
        self.steering = rng.choice(chain[: (len(chain) + 1) // 2], units)
        names = sorted({name for each in _SENSORS.values() for name in each})
        self.noise = {name: 10 ** rng.uniform(-1.1, -0.3, units) for name in names}
        self.noise["pressure"] /= 10
        self.noise["temperature"] /= 3
        self.levels = 10 ** rng.uniform(2, 3, len(self.sensors))

    def run(self, rows, faults=(None,), sources=(0,), start=0):
        """`[runs, rows, sensors]`. Each run has one fault, from the row `start` on."""
        rng, shape = self.rng, (len(faults), self.units)
        struck = np.arange(self.units) == np.array(sources)[:, None]
        each = len(faults), 1
        sizes = struck * 10 ** rng.uniform(0.2, 1.1, each) * rng.choice([-1, 1], each)
        planned = {kind: sizes * (np.array(faults) == kind)[:, None] for kind in FAULTS}
        level, heat, mix, gas, valve, stem, summed, wanted, weather, gust, analysed = np.zeros(
            (11, *shape)
        )
        pipes, readings = np.zeros((_LONGEST_DELAY, 3, *shape)), []

        def read(name, values):
            return values + self.noise[name] * rng.normal(size=shape)

        for step in range(-_SETTLING * _STEPS_IN_A_ROW, rows * _STEPS_IN_A_ROW):
            row = step / _STEPS_IN_A_ROW
            fault = {kind: size * (row >= start) for kind, size in planned.items()}
            weather = 0.995 * weather + 0.02 * rng.normal(size=shape)
            gust = 0.93 * gust + 0.3 * rng.normal(size=shape)
            supply = fault["supply"] + fault["gusts"] * gust + 0.2 * weather * ~self.vessel
            stem = np.where(np.abs(valve - stem) >= np.abs(fault["sticking"]) / 3, valve, stem)
            flow = stem + supply
            carried = np.where(self.feed, weather + 2 * fault["quality"], mix)
            pipes = np.concatenate([[[flow, heat * self.vessel, carried]], pipes[:-1]])
            flows, heats, mixes = pipes[self.delay - 1, :, :, range(self.units)].transpose(1, 2, 0)
            inflow = flows @ self.pipes.T
            level = level + 0.1 * (inflow - flow + 0.1 * gas - fault["leak"]) * self.vessel
            fouled = fault["fouling"] * (row - start) / 20
            mix = mix + self.turnover * (mixes @ self.mixing.T + 0.4 * inflow + fouled - mix)
            made = heats @ self.mixing.T + self.reaction * mix - flow @ self.jackets.T
            heat = heat + (self.turnover + 0.3 * self.jackets.sum(axis=1)) * (made - heat)
            gas = 0.97 * gas + 0.06 * (mix + heat)[:, self.vessel].mean(axis=1, keepdims=True)
            if step % (2 * _STEPS_IN_A_ROW) == 0:
                analysed = read("analyser", mixes)
            seen = {
                "flow": read("flow", flow),
                "level": read("level", level + fault["bias"]),
                "temperature": read("temperature", heat),
                "pressure": read("pressure", gas + 0.1 * inflow),
                "outlet": read("outlet", heat @ self.jackets - 0.5 * stem - supply),
                "analyser": analysed,
            }
            wanted = 0.998 * wanted - 0.006 * analysed[:, self.steering]
            errors = wanted - seen["flow"], seen["temperature"] @ self.jackets, seen["level"]
            error = self.tuning * np.select([self.feed, self.cooler, self.vessel], errors)
            summed = (summed + np.where(self.vessel, 0.02, 0.35) * error).clip(-_TRAVEL, _TRAVEL)
            valve = seen["valve"] = summed + np.where(self.feed, 0.2, 0.9) * error
            if row >= 0 and (step + 1) % _STEPS_IN_A_ROW == 0:
                readings.append([seen[sensor][:, unit] for unit, sensor in self.sensors])
        return np.transpose(readings, (2, 0, 1)) + self.levels


def generate_plant(seed, *, units=12, rows=40, before=120, each=10, history=900):
    """`each` incidents of every kind, which begin with the window or a quarter into it.

    No two units share the name of a measurement. The last vessel is alerted.
    """
    rng = np.random.default_rng(seed)
    plant = _Mechanism(units, rng)
    names = [f"{kind}{unit}" for unit, kind in enumerate(plant.kinds)]
    owners = [unit for unit, _ in plant.sensors]
    measurements = tuple(f"{sensor}{unit}" for unit, sensor in plant.sensors)

    def readings(values):
        table = np.full((len(values), units, len(owners)), np.nan, np.float32)
        table[:, owners, np.arange(len(owners))] = values
        return Readings(table, names, measurements, np.arange(len(values)))

    faults = [fault for fault in (*FAULTS, None, None, None, None) for _ in range(each)]
    sources = [
        rng.choice(np.flatnonzero(np.isin(plant.kinds, FAULTS[fault]))) if fault else 0
        for fault in faults
    ]
    runs = plant.run(before + rows + rows // 4, faults, sources, start=before + rows // 4)
    cuts = rng.choice([0, rows // 4], len(runs))
    cases = [
        Incident(
            readings(run[cut + before : cut + before + rows]),
            readings(run[cut : cut + before]),
            fault or "normal",
            (names[-1],),
            sources=(names[source],) if fault else (),
        )
        for run, cut, fault, source in zip(runs, cuts, faults, sources, strict=True)
    ]
    links = np.argwhere(plant.pipes + plant.jackets)
    return GeneratedSystem(
        Graph.from_edges([(names[source], names[target]) for target, source in links], nodes=names),
        readings(plant.run(history)[0]),
        [one for one in cases if one.sources],
        [one for one in cases if not one.sources],
    )
