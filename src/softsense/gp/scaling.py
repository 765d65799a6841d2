"""Scales that make a fit indifferent to units."""

import numpy as np

from softsense.gp.linalg import Array


def inverse_range(X: Array) -> Array:
    """One over each column's range. Zero for a column that varies by rounding alone, which drops it."""
    low, high = X.min(axis=0), X.max(axis=0)
    varies = high - low > 8 * np.spacing(np.maximum(abs(low), abs(high)))
    return np.asarray(np.divide(1, high - low, out=np.zeros_like(low), where=varies))
