"""Numbers that a historian stores to say "no value"."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from softsense.plantdata.export import ReadLog
from softsense.plantdata.vocabulary import SENTINELS

_NO_MEASUREMENT = 1e30  # the largest single-precision number is spelled in many ways


def clear_sentinels(
    tag: str, values: NDArray[np.float64], named: Sequence[float], log: ReadLog
) -> NDArray[np.float64]:
    """The values without their sentinels: those known, and the usual ones that repeat far from the rest."""
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    usual = [float(n) for n in SENTINELS if low <= n <= high and np.count_nonzero(values == n) > 1]
    found = list(dict.fromkeys([*named, *log.sentinels.get(tag, ())]))
    if max(-low, high) >= _NO_MEASUREMENT:
        huge = np.unique(values[abs(values) >= _NO_MEASUREMENT])
        found += huge[:8].tolist()
        log.drop(tag, f"{_NO_MEASUREMENT:g} or more", np.count_nonzero(rest := np.isin(values, huge[8:])))
        values = np.where(rest, np.nan, values)
    if usual:
        others = values[~np.isin(values, [*usual, *found]) & ~np.isnan(values)]
        found += [number for number in usual if len(others) and _is_far(number, others)]
    if found:
        log.sentinels[tag] = tuple(dict.fromkeys(found))
    for number in found:
        if low <= number <= high:
            log.drop(tag, f"sentinel {number:g}", np.count_nonzero(hit := values == number))
            values = np.where(hit, np.nan, values)
    return values


def _is_far(number: float, others: NDArray[np.float64]) -> bool:
    lowest, low, high, highest = np.quantile(others, [0.001, 0.05, 0.95, 0.999], method="nearest")
    gap = max(lowest - number, number - highest)
    if number < 0 and lowest > 0.1 * number and high > 0:  # a tag that is otherwise never much below zero
        return bool(gap > 0.1 * (high - low) or lowest >= 0)
    # A set point has no spread to measure by, and 999 may be one of its few levels.
    least = 0.6 if len(np.unique(others[:: max(1, len(others) // 1000)])) < 3 else 0.02
    return bool(gap > 3 * (high - low) and gap > least * abs(number))


def cleared(table: pd.DataFrame, named: Sequence[float], log: ReadLog) -> pd.DataFrame:
    """A table without sentinels, in memory of its own."""
    columns = {
        tag: clear_sentinels(tag, column.to_numpy(), named, log) if column.dtype == float else column.array
        for tag, column in table.items()
    }
    return pd.DataFrame(columns, index=table.index)
