"""A small physical model of a bisphenol-A reactor, the process of the paper's case study.

    2 phenol + acetone -> bisphenol A + water

The liquid passes through six adiabatic beds of acid resin, A to F. The reaction is first order in acetone,
follows Arrhenius, and is inhibited by water. The constants are plausible round numbers, not those of any real
plant.
"""

import numpy as np
import pandas as pd

from softsense.simulate.plant import Plant, lab_table, row_times
from softsense.simulate.signals import (
    Signal,
    campaigns,
    delayed,
    disturbance,
    lagged,
    noise,
    ramped,
    set_point_steps,
)

PERIOD = "5min"
HOUR = 12.0  # rows
DAY = 24 * HOUR

PHENOL, ACETONE, WATER = 94.11, 58.08, 18.02  # kg/kmol
HEAT_RISE = 370.0  # K per unit mass fraction of acetone converted: 45 kJ/mol, at 2.1 kJ/(kg K)
ACTIVATION = 6000.0  # K: 50 kJ/mol over R
RATE = 12.0  # t/h: the rate constant times the hold-up of a fresh, dry bed at 65 degC
INHIBITION = 80.0  # per unit mass fraction of water
CATALYST_CYCLE = 120 * DAY

# Phenol feed (t/h), acetone per tonne of it, and inlet temperature (degC), at low, usual and high load.
OPERATING_POINTS = np.array([[16.0, 0.066, 56.0], [20.0, 0.060, 58.0], [24.0, 0.056, 61.0]])


def reactor(seed: int = 0, days: float = 60) -> Plant:
    """Five tags every 5 minutes, and outlet `phenol` (wt%) sampled every 4 hours, about 2 hours late.

    The catalyst's age, and the water and recycled product in the phenol feed, are not measured.
    """
    rng = np.random.default_rng(seed)
    times = row_times(days, PERIOD)
    n = len(times)
    age = np.arange(n) % CATALYST_CYCLE / CATALYST_CYCLE

    def controlled(spread: float) -> Signal:
        """How a controlled variable departs from its operating point: operators' moves, and disturbances."""
        departure = set_point_steps(rng, n, 10 * HOUR) + 0.5 * disturbance(rng, n, 2 * HOUR)
        return lagged(spread * departure, HOUR / 6)

    points = OPERATING_POINTS[campaigns(rng, n, len(OPERATING_POINTS), 4 * DAY)]
    load, ratio, inlet_set_point = (ramped(column, 3 * HOUR) for column in points.T)
    phenol_flow = load * (1 + controlled(0.02))
    acetone_flow = load * ratio * (1 + controlled(0.04))
    inlet = inlet_set_point + 4 * age + controlled(0.8)  # Operators offset an ageing catalyst with heat.

    # From here on, phenol, water and acetone are mass fractions.
    flow = phenol_flow + acetone_flow
    phenol = phenol_flow / flow * (0.93 + 0.003 * disturbance(rng, n, 3 * DAY))
    water = 0.004 * np.exp(0.2 * disturbance(rng, n, DAY))
    acetone, temperature = acetone_flow / flow, inlet
    beds = []
    for bed in range(6):
        activity = np.exp(-age * (1.2 - 0.15 * bed))  # Poisons reach the first beds first.
        arrhenius = np.exp(ACTIVATION * (1 / 338.15 - 1 / (temperature + 273.15)))
        converted = acetone * -np.expm1(-RATE * activity * arrhenius / (1 + INHIBITION * water) / flow)
        acetone, phenol, water = (
            _through_bed(fraction + converted * mass / ACETONE, lag=HOUR / 10)
            for fraction, mass in [(acetone, -ACETONE), (phenol, -2 * PHENOL), (water, WATER)]
        )
        temperature = _through_bed(temperature + HEAT_RISE * converted, lag=HOUR / 5)  # Resin stores heat.
        beds.append(temperature)

    process = pd.DataFrame(
        {
            "acetone_flow": (acetone_flow + 0.005 * noise(rng, n)).round(4),
            "phenol_flow": (phenol_flow + 0.08 * noise(rng, n)).round(3),
            "inlet_temp": (inlet + 0.1 * noise(rng, n)).round(2),
            "bed_temp_a": (beds[0] + 0.1 * noise(rng, n)).round(2),
            "bed_temp_f": (beds[-1] + 0.1 * noise(rng, n)).round(2),
        },
        index=times,
    )
    truth = pd.Series(100 * phenol, index=times, name="phenol")
    lab = lab_table(rng, truth, every=4 * HOUR, delay=2 * 3600, error=0.15, irregular=True)
    return Plant(process, lab.round({"phenol": 2}), truth)


def _through_bed(signal: Signal, lag: float) -> Signal:
    """Ten minutes of plug flow, and some mixing."""
    return lagged(delayed(signal, HOUR / 6), lag)
