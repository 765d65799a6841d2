"""Filters, as weights on an input's windows.

`ages` has shape (d, w): the far edge of each window, in rows, less any dead time that the settings state.
Windows of negative age get no weight.
"""

import numpy as np
from scipy.special import expit

from softsense.clock import Ticks
from softsense.engine.model import Floats

_OCTAVES = 0.7
SHAPES = 3


def apply_filters(H: Floats, filters: Floats) -> Floats:
    """F, shape (n, d f), from H, shape (n, w, d), and filters, shape (d, w, f)."""
    return np.asarray((H.transpose(2, 0, 1) @ filters).transpose(1, 0, 2).reshape(len(H), -1))


def bank(ages: Floats) -> Floats:
    """Overlapping triangular averages, each 0.7 octaves older than the last, shape (d, w, f).

    Together they can form any response that is smooth on a logarithmic scale of age.
    """
    octaves = np.log2(1 + ages.clip(0))
    knots = np.linspace(0, max(octaves.max(), 1), max(2, round(octaves.max() / _OCTAVES) + 1))
    weights = (1 - np.abs(octaves[:, :, None] - knots) / knots[1]).clip(0)
    weights *= np.where(ages < 0, 0, np.diff(ages, prepend=ages[:, :1] - 1))[:, :, None]
    return np.asarray(weights / weights.sum(1, keepdims=True).clip(1e-9))


def responses(
    ages: Floats, delay: Floats, spread: Floats, shapes: int = SHAPES
) -> tuple[Floats, Floats, Floats]:
    """A unit-gain response per input, then corrections to its shape that add no gain, shape (d, w, shapes).

    The step response is logistic in log age, centred on `delay` with scale exp(`spread`). A narrow one is
    a dead time and a broad one a lag. Also gives the derivatives with respect to both.
    """
    width = np.exp(spread)[:, None]
    x = (np.log(ages.clip(0) + 0.5) - delay[:, None]) / width
    step = np.where(ages < 0, 0.0, expit(x))
    step[:, -1] = 1
    rate = (step * (1 - step))[:, :, None]
    turns = np.pi * np.arange(1, shapes)
    steps = np.dstack([step, 2 * np.sin(turns * step[:, :, None]) / turns])
    slopes = -rate * np.dstack([np.ones_like(step), 2 * np.cos(turns * step[:, :, None])])
    filters, by_delay, by_spread = np.diff(
        [steps, slopes / width[:, :, None], slopes * x[:, :, None]], axis=2, prepend=0
    )
    return filters, by_delay, by_spread


def delayed(filters: Floats, edges: Ticks, by: int) -> Floats:
    """`filters` as they stood `by` ticks earlier."""
    knots, steps = np.r_[-1, edges], np.pad(filters.cumsum(1), ((0, 0), (1, 0), (0, 0)))
    moved = np.apply_along_axis(lambda step: np.interp(edges - by, knots, step), 1, steps)
    moved[:, -1] = steps[:, -1]
    return np.diff(moved, axis=1, prepend=0)
