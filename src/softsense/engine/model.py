"""The small protocol through which the engine drives a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from softsense.clock import Ticks

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Progress = Callable[[float, str], None]

Z95 = 1.959963984540054
"""Half the width of a 95% interval, in standard deviations."""


@dataclass(frozen=True)
class Samples:
    """Lab results in the order reported, each with the process as it was when sampled."""

    serial: Ticks
    """A number for each result, by which it can be forgotten."""
    sampled: Ticks
    reported: Ticks
    y: Floats
    H: Floats
    doubt: Floats
    """Variance that failed tags add to an estimate, in the target's unit squared."""

    def __getitem__(self, rows: Flags) -> "Samples":
        return Samples(*(column[rows] for column in vars(self).values()))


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

    def estimate(self, t: Ticks, F: Floats, doubt: Floats) -> Forecast: ...

    def learn(self, sample: Samples) -> list[Verdict]:
        """Take one result. Its own verdict comes last, after those of any that it reinstates."""

    def forget(self, serial: int) -> None: ...

    def shift(self, ticks: int) -> None:
        """Move the times of all remembered results."""

    def state(self) -> Any:
        """A value that the model's `start` can resume from."""
