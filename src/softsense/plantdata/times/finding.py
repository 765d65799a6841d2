"""Which columns of a sheet hold its times."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from softsense.clock import SECOND
from softsense.errors import DataError
from softsense.names import find_name
from softsense.plantdata.cells import stamps
from softsense.plantdata.cells.stamps import DAY, NO_TIME, ParsedTimes
from softsense.plantdata.cells.text import some_cells
from softsense.plantdata.sheets.sheet import Sheet, SheetColumn
from softsense.plantdata.times.column import TimeColumn
from softsense.plantdata.vocabulary import ENDS, STARTS, TIMES, is_timing, key, split_heading


def find_times(sheet: Sheet, wanted: str | None) -> list[TimeColumn]:
    """Take the columns of times out of a sheet, from left to right. A date and its time of day become one."""
    chosen = None
    if wanted is not None:
        try:
            name = find_name(wanted, [column.name for column in sheet.columns], sheet.name)
            chosen = next(column for column in sheet.columns if column.name == name)
        except DataError:  # the setting may be meant for the other of the process and lab files
            if not any(column.meaning in TIMES for column in sheet.columns):
                raise
    kinds = {column: _kind(column) for column in sheet.columns}
    dated = [column for column in sheet.columns if kinds[column] == "d" and column.meaning != "sample"]
    found = [TimeColumn(sheet, c, _from_dates(sheet, c)) for c in dated]
    for column in sheet.columns:
        named = column is chosen or column.meaning in TIMES
        if kinds[column] == "n" and (not dated or column is chosen or column.meaning in TIMES[:2]):
            if counted := _from_numbers(sheet, column, named):
                found.append(TimeColumn(sheet, column, counted))
        elif column is chosen or column.meaning in (TIMES[:2] if dated else TIMES):
            _check_not_times(sheet, column, kinds[column], column is chosen or not dated)
    found = sorted(found or _from_parts(sheet), key=lambda time: time.column.position)
    sheet.columns = [column for column in sheet.columns if all(column is not time.column for time in found)]
    for column in list(sheet.columns):
        _add_clock(sheet, column, kinds[column], found)
    return (
        [time for time in found if time.column is chosen or time.column.meaning == "reported"]
        if chosen
        else found
    )


def _check_not_times(sheet: Sheet, column: SheetColumn, letter: str, needed: bool) -> None:
    """A column headed like times, which could not be read as such, must not pass for a tag."""
    cell = next(iter(some_cells(column.cells)), "")
    if letter == "t" and re.search(r"\d" if needed else r"\d[-:/]\d", cell):
        raise DataError(
            f"{sheet.name}: {cell[:60]!r} in the column {column.name!r} is not a time that can be read. "
            "Write times like 2024-03-15 06:00."
        )
    if (
        letter == " "
        and needed
        and is_timing(column.heading)
        and column.meaning != "reported"
        and len(column.cells)
    ):
        raise DataError(f"{sheet.name}: the column {column.name!r} holds no times. Export it again.")


def _kind(column: SheetColumn) -> str:
    """The letter for what most of a column's cells hold."""
    if not pa.types.is_string(column.cells.type):
        return "d" if pa.types.is_temporal(column.cells.type) else "n"
    letters = column.kinds(24)
    if 4 * letters.count("d") > len(letters):  # footers and repeated headers may outnumber a few rows
        return "d"
    return max("nct", key=letters.count) if letters else " "


def _from_dates(sheet: Sheet, column: SheetColumn) -> ParsedTimes:
    if pa.types.is_string(column.cells.type):
        return stamps.from_text(column.cells)
    dates = "dates_only" in sheet.attrs and column.meaning != "reported"
    return stamps.from_typed(column.cells, dates=dates, epoch="epoch" in sheet.attrs)


def _from_numbers(sheet: Sheet, column: SheetColumn, named: bool) -> ParsedTimes | None:
    """Numbers are a clock if they are of the right size, and the heading or their even steps say so."""
    after = sheet.columns[sheet.columns.index(column) + 1 :][:1]
    paired = split_heading(column.heading)[1] == "time" or bool(
        column.heading and after and not after[0].heading
    )
    if not (named or paired or column is sheet.columns[0]) or column.meaning in ("sample", "counter"):
        return None
    numbers = column.numbers()
    if not named:
        steps = np.diff(numbers[~np.isnan(numbers)])
        if (
            not len(steps)
            or max((steps >= 0).mean(), (steps <= 0).mean()) < 0.95
            or not (usual := np.median(steps))
        ):
            return None
        if not paired and (abs(usual) == 1 or np.isclose(steps, usual, rtol=0.05).mean() < 0.8):
            return None
    counted = stamps.from_numbers(numbers)
    if (
        counted
        and counted.epoch
        and len(np.unique(numbers)) < len(numbers) / 2
        and "E+" in some_cells(column.cells)[0]
    ):
        raise sheet.error(
            0, f"a spreadsheet has rounded the times in {column.name!r}. Use the original export."
        )
    return counted


def _from_parts(sheet: Sheet) -> list[TimeColumn]:
    """Times spread over columns named year, month, day, hour and so on."""
    units = ("year", "month", "day", "hour", "minute", "second")
    parts = {key(column.heading): column for column in sheet.columns if key(column.heading) in units}
    if not parts.keys() >= set(units[:3]):
        return []
    numbers = pd.DataFrame({unit: column.numbers() for unit, column in parts.items()})
    times = pd.to_datetime(numbers.where(numbers.abs() < 3000), errors="coerce")
    sheet.columns = [column for column in sheet.columns if column not in parts.values()]
    typed = stamps.from_typed(pa.chunked_array([pa.array(times)]), dates="hour" not in parts)
    return [TimeColumn(sheet, parts["year"], typed)]


def _add_clock(sheet: Sheet, column: SheetColumn, letter: str, found: list[TimeColumn]) -> None:
    """If this column holds times of day, add them to the nearest column of bare dates."""
    if letter != "c" and not (letter == "n" and (is_timing(column.heading) or key(column.heading) == "hour")):
        return
    dates = [time for time in found if _at_midnight(time.parsed)]
    nearest = min(dates, key=lambda time: abs(time.column.position + 0.1 - column.position), default=None)
    if letter == "c":
        clock = stamps.from_clock(column.cells)
    else:
        numbers = column.numbers()
        per_day = 24 if key(column.heading) == "hour" else 1  # a spreadsheet keeps a time as part of a day
        if nearest is None or (numbers < 0).any() or (numbers > per_day).any():
            return
        seconds = np.nan_to_num(numbers * 86_400 / per_day).round().astype(np.int64)
        clock = ParsedTimes({"": np.where(np.isnan(numbers), NO_TIME, seconds * SECOND)})
    sheet.columns.remove(column)
    if nearest is None:
        sheet.notes.append(f"{column.name!r} holds times of day with no date, and was not used.")
    else:
        nearest.parsed = nearest.parsed.at(clock)
        if nearest.column.meaning not in TIMES[:2] and column.meaning in TIMES[:2]:
            nearest.column = replace(nearest.column, heading=column.heading)


def _at_midnight(column: ParsedTimes) -> bool:
    ticks = next(iter(column.by_order.values()))
    return column.zone is None and not (ticks[ticks != NO_TIME] % DAY).any()


def main_time(sheet: Sheet, times: list[TimeColumn], used: TimeColumn | None = None) -> TimeColumn:
    """The column that says when a row was measured: by its heading, or else the earliest."""
    # An average over a period is not known until the period's end.
    period = any(STARTS.fullmatch(key(time.column.heading)) for time in times)

    def rank(time: TimeColumn) -> tuple[int, float]:
        otherwise = 2 if period and ENDS.fullmatch(key(time.column.heading)) else 3
        by_heading = {"sampled": 0, "time": 1, "reported": 4}.get(time.column.meaning, otherwise)
        return by_heading, time.column.position if by_heading < 2 else time.middle()

    main = min(times, key=rank)
    if others := [repr(time.column.name) for time in times if time not in (main, used)]:
        sheet.notes.append(
            f"Times are from {main.column.name!r}, not {' or '.join(others)}. See `time_column`."
        )
    return main
