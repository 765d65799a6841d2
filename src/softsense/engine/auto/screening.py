"""Judging a lab result against what the sensor expected of it."""

from dataclasses import dataclass

import numpy as np

from softsense.arrays import Floats
from softsense.engine.auto.posterior import Results
from softsense.engine.auto.warp import Warp

# All in standard deviations of the expected result.
TRUSTED = 2.5
"""A result farther off counts as if its noise were large enough to bring it this close."""
SLIPPED = 3.5
"""A result farther off is rejected, if moving its decimal point would make it fit."""
GROSS = 6.0
"""A result farther off is rejected."""
LEANING = 1.0
"""Results in a row that are farther off, on one side, may show a step change."""
STEP = 4.5
"""They do, if their typical error is this many standard errors of a mean."""
LONGEST_RUN = 8
_LARGEST_STEP = 1000.0  # times the target's spread: beyond it lie codes such as -9999, not changes in a plant


def flaw(y: float, mean: float, std: float, warp: Warp, seen: Floats) -> str:
    """Why to reject result `y`; empty if there is no cause. `seen` holds the u of the sound results."""
    candidates = y * np.array([1, 10, 0.1, 100, 0.01, 1000, 0.001])
    u = warp.forward(candidates)
    z = np.abs(u - mean) / std
    best = z.argmin()
    # A wide interval could fit even a value that the plant has never come near.
    if (
        z[0] > SLIPPED
        and z[best] < TRUSTED
        and (z[0] > GROSS or seen.min(initial=mean) <= u[best] <= seen.max(initial=mean))
    ):
        return f"slipped decimal point? {candidates[best]:.6g} would fit"
    if z[0] > GROSS:
        expected = warp.back(np.array([mean]))[0]
        return f"{z[0]:.3g} standard deviations from the expected {expected:.4g}"
    return ""


def distrust(error: Floats, variance: Floats) -> Floats:
    """The noise variance to add to results with these errors."""
    return np.maximum((error / TRUSTED) ** 2 - variance, 0.0)


@dataclass(frozen=True)
class Lean:
    """A result that fell to one side of what was expected."""

    result: Results
    error: float
    std: float
    """Of the expected result, before calibration."""
    calibration: float
    rejected: bool


def step_change(run: tuple[Lean, ...]) -> list[Lean]:
    """The latest results of a one-sided run that together show a step change; none if they do not.

    It takes three with errors of like size. Two can be a brief upset, and following it would do harm.
    """
    for first in range(len(run) - 2):
        usual = np.median([lean.error for lean in run[first:]])
        alike = [lean for lean in run[first:] if 0.4 < lean.error / usual < 2.5]
        if len(alike) > 2 and alike[-1] is run[-1] and abs(usual) < _LARGEST_STEP:
            # The run itself widens the interval, so judge it by the width from before.
            z = np.median([abs(lean.error) / lean.std for lean in alike]) / np.sqrt(alike[0].calibration)
            if z * np.sqrt(len(alike)) > STEP:
                return alike
    return []
