"""The book of lab reports: what is new, what is a retry, a correction or a withdrawal, and from when."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import pandas as pd

from softsense.arrays import Floats
from softsense.clock import NEVER, Ticks
from softsense.names import fold

Outcome = Literal["accepted", "rejected", "repeated", "corrected", "withdrawn", "ignored", "pending"]

_MOST_KEYS = 300_000
"""Three for each result that can be open to correction."""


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

    @classmethod
    def of(cls, serial: int, sampled: int, reported: int, value: float, sample_id: Any) -> Self:
        """A value of NaN withdraws a result."""
        if isinstance(sample_id, float) and sample_id.is_integer():  # as a column with a gap holds them
            sample_id = int(sample_id)
        name = None if pd.isna(sample_id) is True else str(sample_id).strip() or None
        return cls(reported, sampled, serial, None if math.isnan(value) else value, name)


@dataclass(frozen=True)
class Trained:
    """The results that training saw, in order of sampling. A result's serial is its position."""

    sampled: Ticks
    y: Floats
    sample_ids: dict[str, int]
    until: int
    """Training saw rows and reports up to this time."""

    def find(self, report: Report, shift: int) -> Report | None:
        """The training result that `report` is about, if any, by the rule of `Book.find`."""
        serial = None if report.sample_id is None else self._serials.get(fold(report.sample_id))
        if serial is None:
            sampled = report.sampled - shift
            then = range(*self.sampled.searchsorted([sampled, sampled + 1]))
            possible = [one for one in then if report.sample_id is None or one not in self._ids]
            if not possible:
                return None
            serial = max(possible, key=lambda one: bool(self.y[one] == report.value))
        at = int(self.sampled[serial]) + shift
        return Report(self.until + shift, at, serial, float(self.y[serial]), self._ids.get(serial))

    @cached_property
    def _serials(self) -> dict[str, int]:
        return {fold(name): serial for name, serial in self.sample_ids.items()}

    @cached_property
    def _ids(self) -> dict[int, str]:
        return {serial: name for name, serial in self.sample_ids.items()}


@dataclass
class Book:
    """Reports still to take effect, and the standing version of each recent result."""

    serial: int
    waiting: list[Report] = field(default_factory=list)
    standing: dict[str, Report] = field(default_factory=dict)
    """By sample id, and the first of each sampling time, and of each value at that time, by those too."""

    @property
    def next_due(self) -> int:
        return self.waiting[0].reported if self.waiting else NEVER

    def post(self, sampled: int, reported: int, value: float, sample_id: Any) -> Report:
        self.serial += 1
        report = Report.of(self.serial, sampled, reported, value, sample_id)
        heapq.heappush(self.waiting, report)
        return report

    def pop(self) -> Report:
        return heapq.heappop(self.waiting)

    def find(self, report: Report) -> Report | None:
        """The standing version of the result that `report` is about.

        Two ids are two samples. Otherwise one sampling time is one sample, whichever report has the id.
        """
        at, same, *named = (self.standing.get(key) for key in _keys(report))
        return (named[0] or (at if at and at.sample_id is None else None)) if named else same or at

    def enter(self, report: Report, earlier: Report | None, horizon: int) -> None:
        """Let `report` stand in place of `earlier`, and drop the reports too old to be corrected."""
        if earlier:
            name = report.sample_id or earlier.sample_id  # all that a retry can add
            report = replace(earlier if repeats(report, earlier) else report, sample_id=name)
            for key in _keys(earlier):
                if self.standing.get(key) == earlier:
                    del self.standing[key]
        for key in _keys(report):
            self.standing.setdefault(key, report)
        while True:
            key, oldest = next(iter(self.standing.items()))
            if oldest.reported >= report.reported - horizon and len(self.standing) <= _MOST_KEYS:
                return
            del self.standing[key]


def first_reports(reports: Iterable[Report]) -> dict[int, int]:
    """For each report's serial, that of the first report on the same result. They come in order of effect."""
    book, first = Book(serial=0), dict[int, int]()
    for report in reports:
        earlier = book.find(report)
        first[report.serial] = first[earlier.serial] if earlier else report.serial
        book.enter(report, earlier, NEVER)
    return first


def _keys(report: Report) -> list[str]:
    at = f"at {report.sampled}"
    return [at, f"{at} is {report.value}", *([f"id {fold(report.sample_id)}"] if report.sample_id else [])]


def repeats(report: Report, earlier: Report) -> bool:
    """Whether `report` says nothing that `earlier` did not. Text and workbooks may round differently."""
    if report.value is None or earlier.value is None:
        return report.value is earlier.value
    return report.sampled == earlier.sampled and math.isclose(report.value, earlier.value, rel_tol=1e-12)
