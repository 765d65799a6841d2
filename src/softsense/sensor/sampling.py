"""Finding the real samples in a target column that a historian has held or interpolated between them."""

from typing import Literal

import numpy as np

from softsense.clock import Ticks
from softsense.engine.model import Flags, Floats
from softsense.engine.training import LEAST_RESULTS

Filling = Literal["none", "held", "interpolated"]


def find_filling(t: Ticks, y: Floats) -> tuple[Filling, float]:
    """How most of the column was filled in, and the rounding error of its values."""
    if len(y) < 2 * LEAST_RESULTS:
        return "none", 0.0
    rounding = 1.01 * _resolution(y)
    if LEAST_RESULTS <= np.count_nonzero(real_samples(t, y, "held", 0.0)) <= 0.55 * len(y):
        moves = np.abs(np.diff(y))
        # A rounded slope also repeats its values, but it moves by one last digit, and mostly one way.
        turns = np.diff(np.sign(np.diff(y)[moves > 0])) != 0
        if np.median(moves[moves > 0]) > rounding or turns.mean() > 0.25:
            return "held", 0.0
    corners = real_samples(t, y, "interpolated", rounding)
    if LEAST_RESULTS <= np.count_nonzero(corners) <= 0.55 * len(y):
        redrawn = np.interp(t - t[0], (t - t[0])[corners], y[corners])
        if np.mean(np.abs(redrawn - y) <= 3 * rounding) > 0.75:
            return "interpolated", rounding
    return (
        "held" if np.mean(np.diff(y) == 0) > 0.5 and np.count_nonzero(np.diff(y)) >= LEAST_RESULTS else "none"
    ), 0.0


def real_samples(t: Ticks, y: Floats, filling: Filling, rounding: float) -> Flags:
    """Which values were measured: each change in a held column, each corner in an interpolated one."""
    real = np.ones(len(y), bool)
    if filling == "held":
        real[1:] = y[1:] != y[:-1]
    elif filling == "interpolated" and len(y):
        line = y[:-2] + (y[2:] - y[:-2]) * ((t[1:-1] - t[:-2]) / (t[2:] - t[:-2]))
        real[1:-1], real[-1] = np.abs(y[1:-1] - line) > rounding, False
    return real


def _resolution(y: Floats) -> float:
    """The value of the last digit written, or of the last that single precision holds."""
    finest = 2.4e-7 * float(np.quantile(np.abs(y), 0.99))
    for digits in range(12):
        if 10.0**-digits < finest:
            break
        if np.mean(np.abs(y - y.round(digits)) <= 1e-3 * 10.0**-digits) > 0.99:
            return 10.0**-digits
    return finest
