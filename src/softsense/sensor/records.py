"""A plant's process rows and lab reports, on one clock."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from softsense.clock import NEVER, Clock, Ticks
from softsense.engine.intake import Columns, Recipe
from softsense.engine.model import Flags, Floats
from softsense.errors import DataError
from softsense.names import find_name, fold
from softsense.plantdata import Export, Sources, align_lab, lab_reports, read_export
from softsense.sensor.inputs import choose_inputs, moment, read_columns
from softsense.sensor.sampling import Filling
from softsense.settings.sensor import SensorSettings


@dataclass(frozen=True)
class Records:
    """What a sensor trains on or replays."""

    settings: SensorSettings
    process: Export
    lab: Export | None
    clock: Clock
    times: Ticks
    results: pd.DataFrame
    """A row per report: sampled_at and reported_at in ticks, value (NaN withdraws), and sample_id."""
    filling: Filling
    assumption: str
    """When results are taken to be known, in a sentence."""
    notes: tuple[str, ...]

    @property
    def until(self) -> int:
        return _until(self.settings, self.clock, self.times)

    @cached_property
    def choice(self) -> tuple[Recipe, list[str]]:
        """The inputs that training would use, and a note on each column that it would not."""
        return choose_inputs(self.process, self.settings, self.clock, self.times, self.until, self.results)

    @cached_property
    def inputs(self) -> pd.DataFrame:
        """The tags and derived inputs; NaN where the unit is down or the period is excluded."""
        recipe, _ = self.choice
        X, down = recipe.apply(self.times, *self.readings(recipe))
        X = np.where(down[:, None] | np.isinf(X), np.nan, X)[:, recipe.chosen]
        return pd.DataFrame(X, self.clock.times(self.times), list(recipe.inputs))

    def readings(self, recipe: Recipe) -> tuple[Floats, Columns]:
        return read_columns(self.process, recipe)


def prepare(
    process: Sources | Records,
    lab: Sources | None,
    settings: SensorSettings,
    trained: tuple[Clock, Filling] | None = None,
) -> Records:
    """Read the tables and time the lab reports. A `trained` sensor brings its clock and its filling."""
    if isinstance(process, Records):
        return replace(process, settings=settings)
    rows = read_export(process, role="process")
    clock = trained[0] if trained else Clock.of(rows.table.index, settings.period)
    times = clock.ticks(rows.table.index)
    if np.any(np.diff(times) <= 0):
        at = rows.table.index[1:][np.diff(times) <= 0][0]
        raise DataError(f"The process times do not increase at {at}. Give each row a time of its own.")
    labs = None if lab is None else align_lab(rows, read_export(lab, role="lab"), must_overlap=not trained)
    if labs is None and trained and fold(settings.target) not in map(fold, rows.table.columns):
        reports = pd.DataFrame(columns=["sampled_at", "reported_at", "value", "sample_id"])
    else:
        reports = lab_reports(labs or _target_column(rows, settings.target), settings.target)

    sampled, values = clock.ticks(reports["sampled_at"]), reports["value"].to_numpy(float)
    stamped = reports["reported_at"].notna().to_numpy()
    filling, real, shown, notes = Filling(), np.ones(len(values), bool), sampled, []
    if (
        len(times) > 1
        and np.all(np.diff(sampled) > 0)
        and not stamped.any()
        and reports["sample_id"].isna().all()
    ):
        until = _until(settings, clock, times)
        period = np.median(np.diff(times[: max(2, times.searchsorted(until))]))
        filling = (
            trained[1] if trained else Filling.of(sampled[sampled < until], values[sampled < until], period)
        )
        real, shown = filling.samples(sampled, values)
    if not real.all():
        notes.append(
            f"{settings.target} is {filling.how} between samples, so only its {real.sum():,} real samples "
            f"of {len(real):,} values are used."
        )
    if settings.period and not clock.row:
        notes.append("The data has its own times, so the period is not used.")

    reports, sampled, stamped, shown = reports[real], sampled[real], stamped[real], shown[real]
    stamps = sampled.copy()
    stamps[stamped] = clock.ticks(reports["reported_at"][stamped])
    if (early := stamps < sampled).any():
        first = f"the sample of {clock.time(sampled[early][0])} is reported at {clock.time(stamps[early][0])}"
        if early.sum() > 0.2 * stamped.sum():
            raise DataError(
                f"{early.sum()} results in {(labs or rows).named('the lab table')} are reported before "
                f"they were sampled: {first}. Check that the two columns are not swapped."
            )
        notes.append(
            f"A reporting time before the sampling time is not used ({early.sum()} in all): {first}."
        )
    assumed, assumption = _assume_reported(sampled, stamped & ~early, settings, clock)
    reported = np.where(stamped & ~early, stamps, np.maximum(assumed, shown))
    results = reports.assign(sampled_at=sampled, reported_at=reported).reset_index(drop=True)
    return Records(settings, rows, labs, clock, times, results, filling, assumption, tuple(notes))


def _until(settings: SensorSettings, clock: Clock, times: Ticks) -> int:
    return NEVER if settings.until is None else moment(settings.until, clock, times, "until")


def _target_column(rows: Export, target: str) -> Export:
    name = find_name(
        target, rows.table.columns, f"{rows.named('the process table')}, and no lab file was given"
    )
    return replace(rows, table=rows.table[[name]])


def _assume_reported(
    sampled: Ticks, stamped: Flags, settings: SensorSettings, clock: Clock
) -> tuple[Ticks, str]:
    """When results count as known if they do not say, and that rule in words."""
    if settings.lab_delay is None:
        later = np.unique(sampled)
        reported = np.r_[later, NEVER][later.searchsorted(sampled, "right")]
        rule = "when the next sample is taken, since no lab delay was given (--lab-delay)"
    else:
        delay = clock.span(settings.lab_delay, "The lab delay")
        reported = sampled + delay
        rule = f"{clock.spell(delay)} after sampling" if delay else "as soon as they are sampled"
    if not stamped.any():
        return reported, f"Lab results count as known {rule}."
    others = "" if stamped.all() else f", and those without one {rule}"
    return reported, f"Lab results count as known from their reporting times{others}."
