"""Seeded, simulated plants whose truth is known, for the demo, the tests and the benchmarks."""

from softsense.simulate.bisphenol import reactor
from softsense.simulate.linear import GradedPlant, LinearPlant, graded_plant, linear_plant
from softsense.simulate.plant import Plant

__all__ = ["GradedPlant", "LinearPlant", "Plant", "graded_plant", "linear_plant", "reactor"]
