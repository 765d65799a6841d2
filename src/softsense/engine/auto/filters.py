"""Filters, as weights on an input's windows.

`ages` has shape (d, w): the far edge of each window, in rows, less any dead time that the settings state.
Windows of negative age get no weight.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from softsense.arrays import Floats
from softsense.clock import Ticks

SHAPES = 3
USUAL_ROUNDING = float(np.log(0.12))


def apply_filters(H: Floats, filters: Floats) -> Floats:
    """F, shape (n, d f), from H, shape (n, w, d), and filters, shape (d, w, f)."""
    return np.asarray((H.transpose(2, 0, 1) @ filters).transpose(1, 0, 2).reshape(len(H), -1))


class Bank(NamedTuple):
    """Overlapping triangular averages, which can form any response that is smooth on a log scale of age."""

    spacing: float
    """In octaves of age."""
    tail: float
    """How much each trails off into the next older one."""


SMOOTH = Bank(0.5, 0.5)
"""Ages that the results cannot tell apart get a smooth response, not a wavy one."""
SHARP = Bank(0.8, 0.0)
"""Lets curvature belong to one band of ages."""


def bank_filters(ages: Floats, bank: Bank) -> Floats:
    """Shape (d, w, f)."""
    octaves = np.log2(1 + ages.clip(0))
    knots = np.linspace(0, max(octaves.max(), 1), max(2, round(octaves.max() / bank.spacing) + 1))
    weights = (1 - np.abs(octaves[:, :, None] - knots) / knots[1]).clip(0)
    weights *= np.where(ages < 0, 0, np.diff(ages, prepend=ages[:, :1] - 1))[:, :, None]
    k = np.arange(len(knots))
    weights = weights @ np.tril(bank.tail ** np.abs(k[:, None] - k))
    return np.asarray(weights / weights.sum(1, keepdims=True).clip(1e-9))


def responses(ages: Floats, delay: Floats, spread: Floats, rounding: Floats, shapes: int = SHAPES) -> Floats:
    """A unit-gain response per input, then corrections to its shape that add no gain, shape (d, w, shapes).

    The response is a dead time and a first-order lag that sum to exp(`delay`), of which the lag takes the
    share expit(`spread`). Its onset is rounded over exp(`rounding`) dead times, as further lags would do.
    """
    total, share = np.exp(delay)[:, None], expit(spread)[:, None]
    dead_time = total * (1 - share)
    knee = 0.15 + np.exp(rounding)[:, None] * dead_time
    elapsed = knee * np.logaddexp(0, (ages + 0.5 - dead_time) / knee)
    step = np.where(ages < 0, 0.0, -np.expm1(-elapsed / (total * share)))
    step[:, -1] = 1
    turns = np.pi * np.arange(1, shapes)
    return np.diff(np.dstack([step, 2 * np.sin(turns * step[:, :, None]) / turns]), axis=1, prepend=0)


def delayed(filters: Floats, edges: Ticks, by: int) -> Floats:
    """`filters` as they stood `by` ticks earlier."""
    knots, steps = np.r_[-1, edges], np.pad(filters.cumsum(1), ((0, 0), (1, 0), (0, 0)))
    moved = np.apply_along_axis(lambda step: np.interp(edges - by, knots, step), 1, steps)
    moved[:, -1] = steps[:, -1]
    return np.diff(moved, axis=1, prepend=0)
