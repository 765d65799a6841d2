"""Which sample a lab report is about, and whether it repeats or replaces an earlier report."""

import math
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from softsense.arrays import Ints
from softsense.names import fold

_SAME_VALUE = 1e-12
"""The relative difference within which two values are one. Text files and workbooks round differently."""


@dataclass(frozen=True, order=True, slots=True)
class LabReport:
    """One report from the lab, with times in ticks. Reports sort in the order in which they take effect."""

    reported_at: int
    sampled_at: int
    serial: int
    """A number of its own, which rises in the order in which reports are received."""
    value: float | None
    """None withdraws the sample's result."""
    sample_id: str | None

    @classmethod
    def of(cls, serial: int, sampled_at: int, reported_at: int, value: float, sample_id: Any) -> Self:
        """A report from values as tables hold them: NaN for no value, and an id of any type."""
        return cls(reported_at, sampled_at, serial, None if math.isnan(value) else value, _id_text(sample_id))

    def repeats(self, earlier: Self) -> bool:
        """Whether this report says nothing that an earlier one on the same sample did not."""
        if self.value is None or earlier.value is None:
            return self.value is earlier.value
        same_value = math.isclose(self.value, earlier.value, rel_tol=_SAME_VALUE)
        return same_value and self.sampled_at == earlier.sampled_at


class Match(NamedTuple):
    """How a report relates to those that stand."""

    sample: int
    """The number of its sample, which is the serial of the first report on that sample."""
    earlier: LabReport | None
    """The report that stands for that sample."""
    kind: Literal["first", "repeat", "outdated", "replacement"]
    """A replacement is a correction or a withdrawal. An outdated report is older than the one that stands."""


class StandingReports:
    """The report that stands for each sample, which is the latest one entered.

    Two reports are about one sample if they have the same id, in any letter case. They are also about one
    sample if they have the same sampling time, unless each has an id and the ids differ.
    """

    def __init__(self, by_sample: Mapping[int, LabReport] | None = None) -> None:
        self.by_sample: OrderedDict[int, LabReport] = OrderedDict()
        """The standing reports by sample number, in the order entered."""
        self._with_id: dict[str, int] = {}
        self._sampled_at: dict[int, set[int]] = {}
        self._without_id_at: dict[int, int] = {}
        for sample, report in (by_sample or {}).items():
            self._add(sample, report)

    def match(self, report: LabReport) -> Match:
        """What `report` would do if it were entered. This changes nothing."""
        sample = self._sample_of(report)
        if sample is None:
            return Match(report.serial, None, "first")
        earlier = self.by_sample[sample]
        if report.repeats(earlier):
            return Match(sample, earlier, "repeat")
        return Match(
            sample, earlier, "outdated" if report.reported_at < earlier.reported_at else "replacement"
        )

    def enter(self, report: LabReport, match: Match) -> None:
        """Let `report` stand for its sample. A repeat leaves the earlier one standing, but can add an id."""
        if earlier := match.earlier:
            sample_id = report.sample_id or earlier.sample_id
            report = replace(earlier if match.kind == "repeat" else report, sample_id=sample_id)
        if match.sample in self.by_sample:
            self._remove(match.sample)
        self._add(match.sample, report)

    def drop_oldest(self, reported_before: int, keep_at_most: int) -> None:
        """Forget the samples that are too old to be corrected, which bounds a running sensor's memory."""
        while self.by_sample:
            sample, oldest = next(iter(self.by_sample.items()))
            if oldest.reported_at >= reported_before and len(self.by_sample) <= keep_at_most:
                return
            self._remove(sample)

    def _sample_of(self, report: LabReport) -> int | None:
        if report.sample_id is not None:
            return self._with_id.get(fold(report.sample_id), self._without_id_at.get(report.sampled_at))
        # Of several samples taken at one time, it means the one with its value, or else the first.
        samples = self._sampled_at.get(report.sampled_at)
        if not samples:
            return None
        return min(samples, key=lambda sample: (not report.repeats(self.by_sample[sample]), sample))

    def _add(self, sample: int, report: LabReport) -> None:
        self.by_sample[sample] = report
        self._sampled_at.setdefault(report.sampled_at, set()).add(sample)
        if report.sample_id is None:
            self._without_id_at[report.sampled_at] = sample
        else:
            self._with_id[fold(report.sample_id)] = sample

    def _remove(self, sample: int) -> None:
        report = self.by_sample.pop(sample)
        self._sampled_at[report.sampled_at].remove(sample)
        if not self._sampled_at[report.sampled_at]:
            del self._sampled_at[report.sampled_at]
        if report.sample_id is None:
            self._without_id_at.pop(report.sampled_at, None)
        else:
            self._with_id.pop(fold(report.sample_id), None)


def sample_numbers(reports: Iterable[LabReport]) -> Ints:
    """The number of each report's sample. The reports take effect in the order given."""
    standing, numbers = StandingReports(), []
    for report in reports:
        match = standing.match(report)
        standing.enter(report, match)
        numbers.append(match.sample)
    return np.array(numbers, np.int64)


def reports_in(table: pd.DataFrame) -> list[LabReport]:
    """The rows of a table with sampled_at, reported_at, value and sample_id, with serials from zero."""
    columns = (table[name].tolist() for name in ("sampled_at", "reported_at", "value", "sample_id"))
    return [LabReport.of(serial, *row) for serial, row in enumerate(zip(*columns, strict=True))]


def _id_text(sample_id: Any) -> str | None:
    if sample_id is None or pd.isna(sample_id) is True:
        return None
    if isinstance(sample_id, float) and sample_id.is_integer():
        return str(int(sample_id))  # A column of whole numbers with a gap in it holds them as floats.
    return str(sample_id).strip() or None
