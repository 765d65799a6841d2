"""Finding when the target was off: an analyser that wrote zeros, or one value again and again."""

import math

import numpy as np

from softsense.arrays import Flags, Floats, Ints

OFF = "the target was off"
_LEAST_RUN = 3
_CHANCE = 1e-5
"""A run is no accident if sound results would give one so long this seldom."""
_NEAR_LIMIT, _NEAR_SHARE = 0.25, 0.05
"""A detection limit has at least 5% of the other results within a quarter of their spread."""


def off_runs(values: Floats) -> Flags:
    """Which results, given in order of sampling, are no measurements.

    They are the runs of one value that are too long to be chance. A run's first result still counts, unless
    the value lies beyond all others. Results at a detection limit are measurements, however many there are.
    """
    off = np.zeros(len(values), bool)
    starts, lengths = _runs(values)
    for run in np.flatnonzero(lengths >= shortest_off_run(values)):
        start, value = starts[run], values[starts[run]]
        if not is_limit(value, values):
            at_an_end = value in (values.min(), values.max())
            off[start if at_an_end else start + 1 : start + lengths[run]] = True
    return off


def shortest_off_run(values: Floats) -> int:
    """How many equal results in a row mean that the target is off. It is more where results often repeat."""
    _, lengths = _runs(values)
    if len(lengths) < 2:
        return len(values) + 1
    # The longest tenth of the runs may be the ones that are sought, so they count as no longer than the rest.
    usual = np.minimum(lengths, max(2, np.quantile(lengths, 0.9, method="lower")))
    repeat_chance = (usual.sum() - len(usual) + 1) / (usual.sum() + 2)
    return max(_LEAST_RUN, 1 + math.ceil(math.log(_CHANCE) / math.log(repeat_chance)))


def is_limit(value: float, values: Floats) -> bool:
    """Whether `value` is an end of the lab's scale: no result lies beyond it, and some come close to it."""
    others = values[values != value]
    if not len(others):
        return True
    if others.min() < value < others.max():
        return False
    low, high = np.quantile(others, [0.05, 0.95])
    return bool(np.quantile(np.abs(others - value), _NEAR_SHARE) <= _NEAR_LIMIT * (high - low))


def _runs(values: Floats) -> tuple[Ints, Ints]:
    """Where each run of equal values starts, and its length."""
    starts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    return starts, np.diff(starts, append=len(values))
