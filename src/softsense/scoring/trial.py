"""The rules for every method: where training ends, which results are scored, and at which rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from softsense.arrays import Flags, Floats, Ints
from softsense.clock import NEVER, SECOND
from softsense.engine.pool import LEAST_RESULTS
from softsense.errors import DataError
from softsense.lab import LabHistory, reports_in, sample_numbers
from softsense.progress import Progress
from softsense.sensor import Records, SoftSensor
from softsense.wording import count, moment

_TRAINING_SHARE = 0.7
_ROUND = 100  # results


def default_split(records: Records) -> int:
    """The row that leaves about 70% of the results before it."""
    history, times = LabHistory.of(records.results), records.times
    sampled = history.sampled_at[history.standing()]
    sampled = sampled[(sampled >= times[0]) & (sampled <= times[-1])]
    if len(sampled) * _TRAINING_SHARE <= LEAST_RESULTS:
        raise DataError(
            f"Only {count(len(sampled), 'lab result')} of {records.settings.target} fall within the process "
            f"data. A backtest needs at least {LEAST_RESULTS + 4}, and about 70 to tell much. Export more."
        )
    return int(times.searchsorted(sampled[int(_TRAINING_SHARE * len(sampled))], "right")) - 1


@dataclass(frozen=True)
class Trial:
    """A plant's records, split at `until`."""

    records: Records
    history: LabHistory
    entries: Ints
    """The results to score, as finally corrected."""
    rows: Ints
    """For each of them, the last process row at or before its sampling time."""
    missing: int = 0
    """How many more were sampled after training, but had no estimate."""
    gap: int = 0
    """A longer silence is a hole in the export. Like `missing`, it is set by `estimated_by`."""
    unheld: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """The reports that `held` passes over, by position."""

    @classmethod
    def of(cls, records: Records) -> Self:
        # With no lab delay, an estimate would see the very result that it is scored on.
        reports, times, until = records.results, records.times, records.until
        reports = reports.assign(reported_at=np.maximum(reports["reported_at"], reports["sampled_at"] + 1))
        reports = reports.sort_values(["reported_at", "sampled_at"], kind="stable", ignore_index=True)
        history = LabHistory.of(reports)
        entries = history.standing()
        rows = times.searchsorted(history.sampled_at[entries], "right") - 1
        first_known = pd.Series(history.reported_at).groupby(history.sample).transform("min").to_numpy()
        later = (rows >= 0) & (times[rows] >= until) & (first_known[entries] > times[rows])
        later &= history.sampled_at[entries] < times[-1] + np.diff(times[-10:]).max(initial=1)
        return cls(replace(records, results=reports), history, entries[later], rows[later])

    @property
    def at(self) -> Ints:
        """The time of each scored estimate."""
        return self.records.times[self.rows]

    @property
    def values(self) -> Floats:
        return self.history.value[self.entries]

    @property
    def held(self) -> Floats:
        """The last lab result, as it stood at each scored estimate."""
        return self._holding.held(self.at)

    @property
    def lab_age(self) -> Floats:
        """The seconds, or rows, since that result was sampled."""
        history = self._holding
        return (self.at - history.sampled_at[history.newest(self.at)]) / SECOND

    @property
    def _holding(self) -> LabHistory:
        return self.history[~np.isin(self.history.serial, self.unheld)]

    @property
    def holes(self) -> Ints:
        """The last row before each hole in the export."""
        return np.flatnonzero(np.diff(self.records.times) > self.gap)

    def without(self, entries: Ints) -> Self:
        """The trial in which these entries are neither scored nor held."""
        kept: Flags = ~np.isin(self.entries, entries)
        unheld = np.union1d(self.unheld, self.history.serial[entries])
        return replace(self, entries=self.entries[kept], rows=self.rows[kept], unheld=unheld)

    def estimated_by(self, sensor: SoftSensor, estimates: pd.DataFrame) -> Self:
        """The trial on those results for which the sensor had a current estimate."""
        kept = estimates["estimate"].notna().to_numpy()[self.rows]
        kept = kept & (self.history.sampled_at[self.entries] - self.at <= sensor.gap)
        return replace(
            self, entries=self.entries[kept], rows=self.rows[kept], missing=int(sum(~kept)), gap=sensor.gap
        )

    def require_results(self) -> None:
        records = self.records
        if self.missing and not len(self.entries):
            raise DataError(
                f"None of the {count(self.missing, 'lab result')} after training has an estimate: at "
                "each, the unit was down or its tags were missing. Pass an earlier --until."
            )
        if not len(self.entries):
            last = min(records.times[-1], self.history.sampled_at.max(initial=-NEVER))
            cure = (
                f"a time before {moment(records.clock.time(last), records.clock)}"
                if len(self.history)
                else "some results"
            )
            raise DataError(
                f"No lab result of {records.settings.target} is left to score after --until "
                f"{records.settings.until}. Give {cure}, or leave --until out."
            )

    def thinned(self, every: int, first: int) -> Self:
        """The same trial if, after training, the lab had reported only every so many results."""
        history, reports = self.history, self.records.results
        results = pd.unique(history.sample[history.sampled_at >= self.records.until])
        # The turn moves on now and then, or it could fall on one shift for ever.
        turns = np.arange(len(results)) - np.arange(len(results)) // _ROUND
        skipped = np.isin(self._samples, results[turns % every != first])
        unheld = np.union1d(self.unheld, np.flatnonzero(skipped))
        return replace(self, records=replace(self.records, results=reports[~skipped]), unheld=unheld)

    @cached_property
    def _samples(self) -> Ints:
        return sample_numbers(reports_in(self.records.results))

    @property
    def given(self) -> int:
        """How many of the scored results the methods are given."""
        return len(np.setdiff1d(self.history.serial[self.entries], self.unheld))

    def run(self, sensor: SoftSensor, progress: Progress | None = None) -> pd.DataFrame:
        """A sensor's estimates at the scored rows, carrying on from the end of its training."""
        records, feedback = self.records, sensor.summary().get("feedback")
        if feedback == "estimate":  # a free run depends on where it starts
            return sensor.replay(records, progress=progress, rows=self.rows).estimates
        start = int(records.times.searchsorted(records.until))
        # From the last training row and not from `until`: in a hole between them, training heard nothing.
        wanted = (records.results["reported_at"] > records.times[start - 1]) & (feedback != "none")
        later = replace(
            records,
            process=replace(records.process, table=records.process.table.iloc[start:]),
            times=records.times[start:],
            results=records.results[wanted],
        )
        return sensor.replay(later, progress=progress, rows=self.rows - start).estimates
