"""Seeded, simulated plants whose truth is known, for the demo, the tests and the benchmarks."""

from softsense.simulate.bisphenol import reactor
from softsense.simulate.events import EVENTS, EventPlant, event_plant
from softsense.simulate.linear import GradedPlant, LinearPlant, graded_plant, linear_plant
from softsense.simulate.plant import Plant
from softsense.simulate.units import UNITS

__all__ = [
    "EVENTS",
    "UNITS",
    "EventPlant",
    "GradedPlant",
    "LinearPlant",
    "Plant",
    "event_plant",
    "graded_plant",
    "linear_plant",
    "reactor",
]
