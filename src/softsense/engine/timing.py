"""The plant's rhythms, measured on the training data. All are in ticks."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from softsense.arrays import Floats
from softsense.clock import SECOND, Ticks
from softsense.engine.history import window_edges
from softsense.engine.model import Known

_HOUR = 3600 * SECOND
_LONGEST = 3650 * 24 * _HOUR


@dataclass(frozen=True)
class Timing:
    period: int
    """The usual time between rows."""
    gap: int
    """A longer silence is a shutdown."""
    lab_interval: int
    overdue: int
    """The newest lab result should never be older."""
    horizon: int
    """How long after sampling a result, or a correction to it, is still used."""

    @classmethod
    def of(cls, t: Ticks, known: Known, horizon: int | None) -> Self:
        period, pause = _usual_and_long(np.diff(t))
        interval, wait = _usual_and_long(np.diff(np.unique(known.sampled)).astype(np.int64))
        overdue = min(
            max(3 * interval, wait + interval) + _usual_and_long(known.reported - known.sampled)[1],
            _LONGEST,
        )
        if horizon is None:
            horizon = max(min(14 * 24 * _HOUR, 50_000 * period), 3 * overdue)
        return cls(period, max(10 * period, 5 * min(pause, 100 * period)), interval, overdue, horizon)


def filter_ages(period: int, span: int, delays: list[int]) -> tuple[Ticks, Floats]:
    """The windows' edges, and their ages in rows for each input, counted from its stated dead time.

    The windows reach back 16 hours, but 64 rows at least and 4,000 at most, and never more than an eighth
    of the training `span`.
    """
    memory = max(min(max(64 * period, min(16 * _HOUR, 4000 * period)), span // 8), 2 * period)
    exact = [delay - back for delay in delays for back in (0, period) if delay >= back]
    edges = np.union1d(window_edges(period, memory + max(delays)), exact)
    return edges, (edges - np.array(delays)[:, None]) / period


def _usual_and_long(lengths: Ticks) -> tuple[int, int]:
    usual, long = np.quantile(lengths if len(lengths) else [0], [0.5, 0.95], method="lower")
    return int(usual), int(long)
