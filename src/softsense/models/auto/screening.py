"""Judging a lab result against what the model expected of it."""

from dataclasses import dataclass

import numpy as np

from softsense.arrays import Floats
from softsense.models.auto import tuning
from softsense.models.auto.posterior import ResultPoints
from softsense.models.auto.warp import Warp

_DECIMAL_SLIPS = np.array([1, 10, 0.1, 100, 0.01, 1000, 0.001])
"""The value as it was given comes first."""


def reason_to_reject(y: float, mean: float, std: float, warp: Warp, seen: Floats) -> str:
    """Why to reject the result `y`, or an empty text. The other numbers are on the scale u."""
    candidates = y * _DECIMAL_SLIPS
    u = warp.forward(candidates)
    distances = np.abs(u - mean) / std
    as_given, best = distances[0], distances.argmin()
    if as_given > tuning.SLIPPED and distances[best] < tuning.TRUSTED:
        # A wide interval could fit even a value that the plant has never come near.
        seen_before = seen.min(initial=mean) <= u[best] <= seen.max(initial=mean)
        if seen_before or as_given > tuning.GROSS:
            return f"slipped decimal point? {candidates[best]:.6g} would fit"
    if as_given > tuning.GROSS:
        return f"{as_given:.3g} standard deviations from the expected {warp.back(np.array([mean]))[0]:.4g}"
    return ""


def outlier_noise(error: Floats, variance: Floats) -> Floats:
    """The noise variance to add to results with these errors, so that none is too far off to be trusted."""
    return np.maximum((error / tuning.TRUSTED) ** 2 - variance, 0.0)


@dataclass(frozen=True)
class Residual:
    """One result, and how far it lay from what was expected."""

    result: ResultPoints
    error: float
    std: float
    """Of the expected result, before calibration."""
    calibration: float
    rejected: bool

    @property
    def serial(self) -> int:
        return int(self.result.serial[0])


def step_change(run: tuple[Residual, ...]) -> list[Residual]:
    """The latest residuals of a one-sided run that together show a step change, or none."""
    low, high = tuning.STEP_ALIKE
    for first in range(len(run) - tuning.STEP_RESULTS + 1):
        usual = np.median([residual.error for residual in run[first:]])
        alike = [residual for residual in run[first:] if low < residual.error / usual < high]
        if len(alike) >= tuning.STEP_RESULTS and alike[-1] is run[-1] and abs(usual) < tuning.LARGEST_STEP:
            # The run itself widens the interval, so it is judged by the calibration from before it.
            distance = np.median([abs(one.error) / one.std for one in alike]) / np.sqrt(alike[0].calibration)
            if distance * np.sqrt(len(alike)) > tuning.STEP_STANDARD_ERRORS:
                return alike
    return []
