"""The small protocol through which the engine drives a model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from softsense.arrays import ArrayTable, Flags, Floats
from softsense.clock import Ticks


@dataclass(frozen=True)
class Known(ArrayTable):
    """Lab results, each with its two times."""

    serial: Ticks
    """A number for each result, by which it can be forgotten."""
    sampled: Ticks
    reported: Ticks
    y: Floats

    def newest(self, t: Ticks) -> Floats:
        """At each time, the latest sample that was taken before it and reported by then. NaN if none."""
        times, values = self._timeline
        return values[times.searchsorted(t, "right")]

    @cached_property
    def _timeline(self) -> tuple[Ticks, Floats]:
        usable = np.maximum(self.reported, self.sampled + 1)
        order = np.argsort(usable, kind="stable")
        sampled = self.sampled[order]
        leader = np.maximum.accumulate(
            np.where(sampled == np.maximum.accumulate(sampled), np.arange(len(order)), 0)
        )
        return usable[order], np.append(np.nan, self.y[order][leader])


@dataclass(frozen=True)
class Samples(Known):
    """Results in the order reported, each with the process as it was when sampled."""

    H: Floats
    doubt: Floats
    """Variance that failed tags add to an estimate, in the target's unit squared."""


class Forecast(NamedTuple):
    """What a model says of a block of rows, in the target's unit."""

    estimate: Floats
    std: Floats
    lower: Floats
    upper: Floats
    correction: Floats
    """The part of the estimate that comes from recent lab results and not from the tags."""
    outside: Flags


class Verdict(NamedTuple):
    """What a model made of one lab result."""

    serial: int
    accepted: bool
    reason: str


class Tracker(Protocol):
    """A model in use: it remembers the lab results that have arrived since training."""

    @property
    def newest(self) -> int:
        """When the newest result in use was sampled."""

    @property
    def worn(self) -> bool:
        """Whether errors have grown enough that a refit is advised."""

    @property
    def runs_free(self) -> bool:
        """Whether each estimate feeds on earlier ones, so that none can be skipped."""

    def estimate(self, t: Ticks, F: Floats, doubt: Floats) -> Forecast: ...

    def learn(self, sample: Samples) -> list[Verdict]:
        """Take one result. Its own verdict comes last, after those of any that it reinstates."""

    def forget(self, serial: int) -> None: ...

    def shift(self, ticks: int) -> None:
        """Move the times of all remembered results."""

    def state(self) -> Any:
        """A value that a new tracker can resume from."""
