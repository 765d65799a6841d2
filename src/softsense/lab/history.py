"""What was known of the lab's results at any moment of a recorded history."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from softsense.arrays import Flags, Ints
from softsense.clock import NEVER, Ticks
from softsense.lab.reports import LabReport, StandingReports, reports_in
from softsense.lab.results import LabResults

_IN_THE_END = NEVER - 1
"""A time by which every report has arrived, even one whose reporting time is not known."""


@dataclass(frozen=True)
class LabHistory(LabResults):
    """Every value that each sample ever had, in order of sampling.

    An entry stands from `reported_at` until `replaced_at`. Its `serial` is its report's row in the table.
    """

    replaced_at: Ticks
    """When a correction or a withdrawal arrived, or NEVER."""
    sample: Ints
    """The number that the entries of one sample share."""
    sample_id: NDArray[np.object_]

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        """From a table of reports with sampled_at and reported_at in ticks, value and sample_id."""
        standing, replaced_at = StandingReports(), dict[int, int]()
        entries: list[tuple[LabReport, int]] = []
        for report in sorted(reports_in(table), key=lambda report: (report.reported_at, report.sampled_at)):
            match = standing.match(report)
            standing.enter(report, match)
            if match.kind == "repeat":
                continue
            if match.earlier:
                replaced_at[match.earlier.serial] = min(report.reported_at, _IN_THE_END)
            if report.value is not None:
                entries.append((report, match.sample))
        entries.sort(key=lambda entry: entry[0].sampled_at)
        reports, samples = [report for report, _ in entries], [sample for _, sample in entries]
        return cls(
            serial=np.array([report.serial for report in reports], np.int64),
            sampled_at=np.array([report.sampled_at for report in reports], np.int64),
            reported_at=np.array([report.reported_at for report in reports], np.int64).clip(max=_IN_THE_END),
            value=np.array([report.value for report in reports], float),
            replaced_at=np.array([replaced_at.get(report.serial, NEVER) for report in reports], np.int64),
            sample=np.array(samples, np.int64),
            sample_id=np.array([standing.by_sample[sample].sample_id for sample in samples], object),
        )

    def stands(self, entries: Ints, t: Ticks | int) -> Flags:
        """Whether each entry was the result of its sample at that time. The arguments broadcast."""
        return (self.reported_at[entries] <= t) & (t < self.replaced_at[entries])

    def standing(self, t: int = _IN_THE_END) -> Ints:
        """The entries that stood at one time. By default, they are the results as finally corrected."""
        return np.flatnonzero(self.stands(np.arange(len(self)), t))

    def newest(self, t: Ticks) -> Ints:
        """The most recently sampled entry that stood at each time, or -1."""
        entries = super().newest(t)
        while (replaced := np.flatnonzero((entries >= 0) & ~self.stands(entries, t))).size:
            entries[replaced] -= 1
        return entries

    def recent(self, t: Ticks, depth: int) -> tuple[Ints, Flags]:
        """For each time, the `depth` most recently sampled entries, newest first, and which of them stood."""
        entries = super().newest(t)[:, None] - np.arange(depth)
        exists, entries = entries >= 0, np.maximum(entries, 0)
        return entries, exists & self.stands(entries, t[:, None])
