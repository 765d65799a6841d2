"""Putting rows in order: strays, zones, the hour that repeats, and rows that share a stamp."""

from datetime import UTC, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from softsense.errors import DataError
from softsense.plantdata.cells import as_text
from softsense.plantdata.clocks import TimeColumn
from softsense.plantdata.export import Account
from softsense.plantdata.stamps import DAY, HOUR, NEVER, SECOND, Ticks
from softsense.plantdata.vocabulary import SHIFTING_ZONES

Mask = NDArray[np.bool_]
_STRAY = 5 * 365 * DAY
_FIRST_RECORDS = 10 * 365 * DAY  # 1980. Unset clocks count from 1900 or 1970.
_MOST_STRAYS = 20


def as_index(ticks: Ticks, zone: tzinfo | None = None) -> pd.DatetimeIndex:
    index = pd.DatetimeIndex(ticks.view("M8[ns]"), name="time")
    return index if zone is None else index.tz_localize("UTC").tz_convert(zone)


def shown_in(table: pd.DataFrame, zone: tzinfo | None) -> pd.DataFrame:
    """A table with its times in another zone. Here a time with no zone, or a zone of None, means UTC."""

    def shown(times: pd.Index | pd.Series) -> pd.DatetimeIndex:
        return pd.to_datetime(pd.DatetimeIndex(times), utc=True).tz_convert(zone)

    others = {name: shown(table[name]) for name in table.select_dtypes(["datetime", "datetimetz"])}
    return table.set_axis(shown(table.index)).assign(**others)


def checked(column: TimeColumn, sample_time: str | None, account: Account) -> tuple[Ticks, tzinfo | None]:
    """A column's times, NEVER where a row has none. A mistyped time is an error, and a footer is not."""
    ticks, zone = column.resolve()
    ticks = _with_hours(column, ticks, sample_time, account)
    missing = np.flatnonzero(ticks == NEVER)
    texts = as_text(column.column.cells.take(missing))
    mistyped = missing[np.asarray(pc.match_substring_regex(texts, r"^\W*\d.*\d[-/.: ]+\w*\d|^\d{5}"))]
    if len(mistyped) > (len(ticks) - len(missing)) // 1000:
        row = int(mistyped[0])
        raise column.sheet.error(
            row,
            f"the time {column.text(row)!r} in {column.column.name!r}, or its time of day, cannot be read. "
            "Write it like 2024-03-15 06:00.",
        )
    known = ticks[ticks != NEVER]
    if len(known) > 2 and int(known.max()) - int(known.min()) > _STRAY:
        low, high = (int(end) for end in np.quantile(known.astype(float), [0.3, 0.7], method="nearest"))
        reach = max(_STRAY, 5 * (high - low))
        stray = (ticks != NEVER) & (
            (ticks < max(low - reach, NEVER)) | (ticks > min(high + reach, -NEVER - 1))
        )
        plausible = stray & (ticks > _FIRST_RECORDS)
        if len(np.unique(ticks[plausible])) > _MOST_STRAYS:  # another campaign, and no slip
            stray &= ~plausible
        if stray.any():
            row = int(stray.argmax())
            account.notes.append(
                f"{column.sheet.name}, {column.sheet.locate(row)}: {column.text(row)!r} is years from the "
                f"other times. {stray.sum():,} such time(s) were dropped."
            )
            ticks = np.where(stray, NEVER, ticks)
    return ticks, zone


def _with_hours(column: TimeColumn, ticks: Ticks, sample_time: str | None, account: Account) -> Ticks:
    """Give a time of day to the dates that have none, where one can be given safely."""
    if not (untimed := column.untimed()).any():
        return ticks
    if column.column.meaning == "reported":
        taken, later = "the end of that day", DAY
    elif sample_time:
        taken, later = sample_time, pd.Timedelta(f"{sample_time}:00").value
    else:
        account.dates_only = True
        return ticks
    account.notes.append(f"Where {column.column.name!r} gives only a date, it was taken as {taken}.")
    return ticks + untimed * later


def oldest_first(ticks: Ticks) -> NDArray[np.intp]:
    """The rows that have a time, as in the file, or backward if the file has its newest row first."""
    rows = np.flatnonzero(ticks != NEVER)
    later = ticks[rows[1:]] > ticks[rows[:-1]]
    earlier = ticks[rows[1:]] < ticks[rows[:-1]]
    return rows[::-1] if earlier.sum() > 2 * later.sum() else rows


def _twice_shown(ticks: Ticks, zone: str) -> Mask:
    """Which wall-clock times come twice in this zone."""
    index = as_index(ticks).tz_localize(ZoneInfo(zone), ambiguous="NaT", nonexistent="shift_forward")
    return np.asarray(index.isna())


def second_pass(ticks: Ticks, zone: str | None) -> Mask:
    """Which of one tag's rows, in the order written, belong to the second run of an hour that repeats."""
    second = np.zeros(len(ticks), bool)
    stalls = ticks[1:][ticks[1:] <= ticks[:-1]]
    if not len(stalls):
        return second
    hours = np.unique(stalls // HOUR) * HOUR
    shown = np.any([_twice_shown(hours, one) for one in ([zone] if zone else SHIFTING_ZONES)], axis=0)
    for hour in hours[shown]:
        rows = np.flatnonzero((ticks >= hour) & (ticks < hour + HOUR))
        steps = np.diff(ticks[rows], prepend=hour)
        alone = (abs(hours - hour) <= 2 * HOUR).sum() == 1  # or else the stamps repeat for another reason
        if (steps < 0).sum() == 1 and (zone or (steps.min() < -HOUR // 4 and _nothing_between(ticks, rows))):
            second[rows] = np.cumsum(steps < 0) > 0
        elif alone and 2 * (again := pd.Index(ticks[rows]).duplicated()).sum() >= (~again).sum():
            second[rows] = again
    return second


def _nothing_between(ticks: Ticks, rows: NDArray[np.intp]) -> bool:
    return bool(rows[-1] - rows[0] == len(rows) - 1)


def place(
    ticks: Ticks, second: Mask, zone: str | None, where: str, account: Account, strict: bool = True
) -> Ticks:
    """Wall-clock times in UTC if their zone is given, or else as they are, with a repeated hour kept."""
    if zone is not None:
        index = as_index(ticks).tz_localize(ZoneInfo(zone), ambiguous=~second, nonexistent="NaT")
        skipped = np.asarray(index.isna()) & (ticks != NEVER)
        if skipped.any() and strict:
            raise DataError(
                f"{where}: clocks in {zone} never showed {pd.Timestamp(ticks[skipped][0])}, as they went "
                "forward then. If the historian ignores daylight saving, pass a --timezone that has none, "
                "such as UTC or Etc/GMT-1."
            )
        if skipped.any():  # someone had not yet reset their watch
            return place(np.where(skipped, ticks + HOUR, ticks), second, zone, where, account)
        return np.asarray(index.asi8)
    ticks = ticks.copy()
    for hour in np.unique(ticks[second] // HOUR) * HOUR:
        inside = (ticks >= hour) & (ticks < hour + HOUR)
        # The first run keeps its stamps, so that no row moves because of one that came after it.
        last = max(ticks[inside & ~second].max(initial=hour), hour)
        times, ranks = np.unique(ticks[inside & second], return_inverse=True)
        step = (hour + HOUR - last) // (len(times) + 1)
        ticks[inside & second] = last + (ranks + 1) * (step // 10**6 * 10**6 or step)
        account.notes.append(
            f"The hour from {pd.Timestamp(hour):%Y-%m-%d %H:%M} comes twice, as when clocks go back. Both "
            "are kept, the second pressed in after the first. Pass --timezone to give it its true length."
        )
    return ticks


def is_coarse(ticks: Ticks) -> bool:
    """Whether most stamps are shared by neighbouring rows, as when Excel has cut off the seconds."""
    same = ticks[1:] == ticks[:-1]
    runs = np.diff(np.flatnonzero(np.r_[True, ~same, True]))
    return bool(same.sum() >= 3 and 2 * (runs > 1).sum() > len(runs))


def spread(ticks: Ticks) -> Ticks:
    """Rows in order that share a stamp, spaced evenly from it toward the next."""
    starts = np.flatnonzero(np.r_[True, ticks[1:] != ticks[:-1]])
    runs = np.diff(np.r_[starts, len(ticks)])
    gaps = np.diff(ticks[starts])
    usual = int(np.median(gaps)) if len(gaps) else 60 * SECOND
    steps = np.minimum(np.r_[gaps, usual], usual) // np.maximum(runs, int(np.median(runs)))
    ranks = np.arange(len(ticks)) - np.repeat(starts, runs)
    return np.asarray(ticks + ranks * np.repeat(np.where(steps > 10**6, steps // 10**6 * 10**6, steps), runs))


def common_zone(zones: dict[str, tzinfo | None], named: str | None, flag: str) -> tzinfo | None:
    """The zone to show the times of several sheets in."""
    if named:
        return ZoneInfo(named)
    bare = [where for where, zone in zones.items() if zone is None]
    if bare and len(bare) < len(zones):
        raise DataError(f"The times of {bare[0]} name no zone, but others do. Name theirs with {flag}.")
    return next(iter(zones.values())) if len(set(zones.values())) == 1 else UTC
