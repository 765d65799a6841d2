"""Choosing few enough points for a browser to draw, without losing a peak or a gap."""

import math

import numpy as np
import pandas as pd

from softsense.arrays import Floats, Ints

_POINTS_PER_BUCKET = 3
"""Each bucket keeps its lowest value, its highest value and its first gap."""
_ORDINARY_PER_SUSPECT = 10
"""Each suspect result carries its reason as text, so fewer of them are drawn."""


def in_buckets(values: Floats, most: int) -> Floats:
    """The values as at most `most` rows of equal length. The last row is filled up with the last value."""
    size = max(1, math.ceil(len(values) / most))
    return np.pad(values, (0, -len(values) % size), mode="edge").reshape(-1, size)


def positions_to_draw(values: Floats, most: int) -> Ints:
    """At most `most` positions, whose values look on a chart as all the values would."""
    if len(values) <= most:
        return np.arange(len(values))
    buckets = in_buckets(values, most // _POINTS_PER_BUCKET)
    gaps = np.isnan(buckets)
    lowest = np.where(gaps, np.inf, buckets).argmin(axis=1)
    highest = np.where(gaps, -np.inf, buckets).argmax(axis=1)
    first_gap = np.where(gaps.any(axis=1), gaps.argmax(axis=1), lowest)
    starts = np.arange(len(buckets)) * buckets.shape[1]
    kept: Ints = np.unique(np.minimum(starts + np.array([lowest, highest, first_gap]), len(values) - 1))
    return kept


def rows_to_draw(table: pd.DataFrame, column: str, most: int) -> pd.DataFrame:
    """At most `most` rows, which keep the peaks and gaps of `column`."""
    return table.iloc[positions_to_draw(table[column].to_numpy(), most)]


def results_to_draw(results: pd.DataFrame, column: str, most: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The ordinary lab results to draw, and the suspect ones."""
    ordinary = rows_to_draw(results[~results["suspect"]], column, most)
    suspect = rows_to_draw(results[results["suspect"]], column, most // _ORDINARY_PER_SUSPECT)
    return ordinary, suspect


def widest_intervals(estimates: pd.DataFrame, most: int) -> pd.DataFrame:
    """`lower` and `upper` at their widest in each of at most `most` buckets, at the bucket's middle."""
    lower = in_buckets(estimates["lower"].to_numpy(), most)
    upper = in_buckets(estimates["upper"].to_numpy(), most)
    buckets, size = lower.shape
    middles = np.minimum(np.arange(buckets) * size + size // 2, len(estimates) - 1)
    ends = {"lower": np.fmin.reduce(lower, axis=1), "upper": np.fmax.reduce(upper, axis=1)}
    return pd.DataFrame(ends, index=estimates.index[middles])
