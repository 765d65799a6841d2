"""What was known of the lab's results at any moment, for the baselines and the scores."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from softsense.arrays import ArrayTable, Flags, Floats, Ints
from softsense.clock import NEVER
from softsense.sensor.reporting import versions


@dataclass(frozen=True)
class Ledger(ArrayTable):
    """Every value that a result ever had, in order of sampling. Times are ticks.

    An entry is in force from `known` until `replaced`, when a correction or a withdrawal arrived.
    """

    sampled: Ints
    known: Ints
    replaced: Ints
    value: Floats
    result: Ints
    report: Ints
    """Its position among the reports."""

    @classmethod
    def of(cls, reports: pd.DataFrame) -> Self:
        """From reports with the columns sampled_at, reported_at, value and sample_id."""
        table = versions(reports.assign(report=np.arange(len(reports)))).rename(
            columns={"sampled_at": "sampled"}
        )
        table = table.assign(
            known=table["reported_at"].clip(upper=NEVER - 1)
        )  # even the last stands in the end
        table = table.assign(replaced=table.groupby("result")["known"].shift(-1, fill_value=NEVER))
        table = table.dropna(subset="value").sort_values("sampled", kind="stable")
        return cls(*(table[field.name].to_numpy() for field in fields(cls)))

    def in_force(self, entries: Ints, at: Ints | int) -> Flags:
        """Whether each entry was the lab's latest word at that time. The arguments broadcast."""
        return (self.known[entries] <= at) & (at < self.replaced[entries])

    def standing(self, at: int = NEVER - 1) -> Ints:
        """The entries in force at one time: by default, the results as finally corrected."""
        return np.flatnonzero(self.in_force(np.arange(len(self)), at))

    @cached_property
    def _arrivals(self) -> tuple[Ints, Ints]:
        order = np.argsort(self.known, kind="stable")
        return self.known[order], np.maximum.accumulate(np.r_[-1, order])

    def frontier(self, at: Ints) -> Ints:
        """The most recently sampled entry that had arrived by each time, or -1."""
        arrived, newest = self._arrivals
        return newest[np.searchsorted(arrived, at, side="right")]

    def recent(self, at: Ints, depth: int) -> tuple[Ints, Flags]:
        """For each time, the `depth` newest entries, newest first, and which of them were in force."""
        entries = self.frontier(at)[:, None] - np.arange(depth)
        exists, entries = entries >= 0, np.maximum(entries, 0)
        return entries, exists & self.in_force(entries, at[:, None])

    def newest(self, at: Ints) -> Ints:
        """The most recently sampled entry in force at each time, or -1."""
        entries = self.frontier(at)
        while (lapsed := np.flatnonzero((entries >= 0) & ~self.in_force(entries, at))).size:
            entries[lapsed] -= 1
        return entries

    def held(self, at: Ints) -> Floats:
        """The last lab result as it stood at each time, or NaN before the first."""
        values: Floats = np.append(self.value, np.nan)[self.newest(at)]
        return values
