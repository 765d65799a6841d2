"""Scales that make a fit indifferent to units. A column that varies by rounding alone is constant."""

import numpy as np

from softsense.arrays import Floats


def inverse_range(X: Floats) -> Floats:
    """One over each column's range, and zero for a constant column, which drops it."""
    span = _range(X)
    return np.asarray(np.divide(1, span, out=np.zeros_like(span), where=span > 0))


def standardise(X: Floats) -> tuple[Floats, Floats, Floats]:
    """Columns with mean 0 and standard deviation 1, and the means and deviations that they had.

    A constant column has deviation zero and becomes zeros.
    """
    span = _range(X)
    varies = span > 0
    mean = np.where(varies, X.mean(axis=0), X[0])
    U = (X - mean) / np.where(varies, span, np.inf)  # squares of these can neither overflow nor vanish
    deviation = np.sqrt(np.square(U).mean(axis=0))
    return U / np.where(varies, deviation, 1), mean, deviation * span


def bulk(X: Floats) -> tuple[Floats, Floats]:
    """Each column's median, and the width of its middle 90%: a few wild rows move neither."""
    ordered, tail = np.sort(X, axis=0), (len(X) + 15) // 20
    return ordered[len(X) // 2], ordered[-1 - tail] - ordered[tail]


def _range(X: Floats) -> Floats:
    low, high = X.min(axis=0), X.max(axis=0)
    return np.where(high - low > 8 * np.spacing(np.maximum(abs(low), abs(high))), high - low, 0.0)
