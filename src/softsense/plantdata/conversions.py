"""Noticing that a tag changed its unit from one file to the next, where the files do not say so."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from softsense.arrays import Floats
from softsense.plantdata.export import ReadLog

_CONVERSIONS = {
    "as if in °C and °F": (1.8, 32.0),
    "as if in °C and K": (1.0, 273.15),
    "as if in bar and psi": (14.504, 0.0),
    **{f"by a factor of {10**power:,}": (10.0**power, 0.0) for power in range(1, 7)},
}
_LEAST_VALUES = 10

_Quantiles = Floats
"""The 5%, 50% and 95% quantiles."""


def notice_conversions(files: Mapping[str, Mapping[Any, Any]], log: ReadLog) -> None:
    """`files` has the columns of each file, under its name."""
    if len(files) < 2:
        return
    ranges = {name: _ranges(columns) for name, columns in files.items()}
    for (one, ours), (other, theirs) in pairwise(ranges.items()):
        pairs = {tag: sorted([ours[tag], theirs[tag]], key=np.sum) for tag in ours.keys() & theirs.keys()}
        moved = {tag: _conversion(low, high) for tag, (low, high) in pairs.items() if low[2] < high[0]}
        # If any tag moved in a way that no unit explains, it was the plant that changed.
        if all(moved.values()):
            log.mixed_units |= {tag: f"{one} and {other} differ in {tag} {how}" for tag, how in moved.items()}


def _ranges(columns: Mapping[Any, Any]) -> dict[str, _Quantiles]:
    ranges = {}
    for tag, column in columns.items():
        if column.dtype == float and len(values := np.asarray(column)[~np.isnan(column)]) >= _LEAST_VALUES:
            ranges[tag] = np.quantile(values[:: 1 + len(values) // 2000], [0.05, 0.5, 0.95])
    return ranges


def _conversion(low: _Quantiles, high: _Quantiles) -> str | None:
    for how, (scale, offset) in _CONVERSIONS.items():
        converted = scale * low + offset
        overlap = high[0] <= converted[1] <= high[2] or converted[0] <= high[1] <= converted[2]
        if overlap and np.ptp(high) / 3 < np.ptp(converted) < 3 * np.ptp(high):
            return how
    return None
