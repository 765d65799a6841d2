"""The book of lab reports: what is new, what is a retry, a correction or a withdrawal, and from when."""

import heapq
import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from softsense.clock import NEVER, Ticks
from softsense.engine.model import Floats
from softsense.errors import DataError

Outcome = Literal["accepted", "rejected", "repeated", "corrected", "withdrawn", "ignored", "pending"]

MAX_ENTRIES = 100_000
"""The most results that can await their reporting time, or be open to correction."""


@dataclass(frozen=True)
class Decision:
    """What became of one lab report."""

    sampled_at: Any
    reported_at: Any
    value: float | None
    sample_id: str | None
    outcome: Outcome
    reason: str


@dataclass(frozen=True, order=True, slots=True)
class Report:
    """One report, in ticks. Reports sort in the order in which they take effect."""

    reported: int
    sampled: int
    serial: int
    value: float | None
    sample_id: str | None

    @property
    def key(self) -> str:
        return f"at {self.sampled}" if self.sample_id is None else f"id {self.sample_id}"


@dataclass(frozen=True)
class Trained:
    """The results that training saw, in order of sampling. A result's serial is its position."""

    sampled: Ticks
    y: Floats
    sample_ids: dict[str, int]
    until: int
    """Training saw rows and reports up to this time."""

    def find(self, report: Report, shift: int) -> Report | None:
        """The training result that `report` is about, if any."""
        sampled = report.sampled - shift
        if (named := self.sample_ids.get(report.sample_id or "")) is not None:
            serial = named
        elif report.sample_id is not None and self.sample_ids:
            return None
        else:
            first, end = self.sampled.searchsorted([sampled, sampled + 1])
            if first == end:
                return None
            serial = first + int(np.argmax(self.y[first:end] == report.value))
        at = int(self.sampled[serial]) + shift
        return Report(self.until + shift, at, int(serial), float(self.y[serial]), report.sample_id)


@dataclass
class Book:
    """Reports still to take effect, and the standing version of each recent result."""

    serial: int
    waiting: list[Report] = field(default_factory=list)
    standing: dict[str, Report] = field(default_factory=dict)

    @property
    def next_due(self) -> int:
        return self.waiting[0].reported if self.waiting else NEVER

    def post(self, sampled: int, reported: int, value: float, sample_id: Any) -> Report:
        """A value of NaN withdraws a result."""
        if len(self.waiting) >= MAX_ENTRIES:
            raise DataError(
                f"{MAX_ENTRIES:,} lab results already await their reporting time. Send readings first."
            )
        if isinstance(sample_id, float) and sample_id.is_integer():  # as a column with a gap holds them
            sample_id = int(sample_id)
        name = None if pd.isna(sample_id) else str(sample_id).strip() or None
        self.serial += 1
        report = Report(reported, sampled, self.serial, None if math.isnan(value) else value, name)
        heapq.heappush(self.waiting, report)
        return report

    def pop(self) -> Report:
        return heapq.heappop(self.waiting)

    def enter(self, report: Report, horizon: int) -> None:
        """Make `report` its result's standing version, and drop those too old to be corrected."""
        self.standing.pop(report.key, None)
        self.standing[report.key] = report
        while True:
            oldest = next(iter(self.standing.values()))
            if oldest.reported >= report.reported - horizon and len(self.standing) <= MAX_ENTRIES:
                return
            del self.standing[oldest.key]


def repeats(report: Report, earlier: Report) -> bool:
    """Whether `report` says nothing that `earlier` did not. Text and workbooks may round differently."""
    if report.value is None or earlier.value is None:
        return report.value is earlier.value
    return report.sampled == earlier.sampled and math.isclose(report.value, earlier.value, rel_tol=1e-12)
