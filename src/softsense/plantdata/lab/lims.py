"""Sheets from a lab: when each sample was taken and reported, and what describes it."""

from datetime import tzinfo

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from softsense.clock import Ticks
from softsense.errors import DataError
from softsense.plantdata.cells.stamps import NO_TIME
from softsense.plantdata.cells.text import as_text, factorize, some_cells, words
from softsense.plantdata.conversions import notice_conversions
from softsense.plantdata.export import ReadLog
from softsense.plantdata.lab import reports
from softsense.plantdata.layouts.long import read_long
from softsense.plantdata.layouts.pairs import paired
from softsense.plantdata.layouts.wide import read_wide
from softsense.plantdata.process.grid import SLOW, usual_step
from softsense.plantdata.sheets.sheet import Sheet, SheetColumn
from softsense.plantdata.times.column import SheetTimes, TimeColumn
from softsense.plantdata.times.finding import main_time
from softsense.plantdata.times.zones import as_index, common_zone, in_second_run, localize, oldest_first
from softsense.plantdata.vocabulary import key
from softsense.settings.reading import ReadSettings

_KEYS = {"sample": "sample_id", "point": "sample_point", "withdrawn": "withdrawn", "quality": "status"}


def is_lab(sheet: Sheet, times: list[TimeColumn], by_spacing: bool = True) -> bool:
    """Whether a sheet holds lab results, by its headings or else by how far apart its rows are."""
    meanings = {column.meaning for column in sheet.columns}
    if not times:
        return any(column.heading in reports.DETAILS for column in sheet.columns)
    texts = {c.meaning for c in sheet.columns if c.meaning and "t" in c.kinds()}
    if any(time.column.meaning == "reported" for time in times) or {"component", "result"} <= meanings:
        return True
    if "sample" in meanings or texts & {"point", "withdrawn"}:
        return True
    # A long table whose rows are hours apart holds samples, and holding them would invent results.
    long = bool({"tag", "component", "test"} & meanings and {"value", "result"} & meanings) or len(times) > 1
    if not (long and by_spacing):
        return False
    ticks = times[0].parsed.by_order[times[0].order or next(iter(times[0].parsed.by_order))]
    return 2 * SLOW <= usual_step(np.sort(pd.unique(ticks[ticks != NO_TIME]))) < np.inf


def read_lab(found: SheetTimes, settings: ReadSettings, log: ReadLog) -> pd.DataFrame:
    """A row per report, indexed by sampling time, or by process row where there is no clock."""
    zones: dict[str, tzinfo | None] = {}

    def read_times(time: TimeColumn) -> Ticks:
        ticks, zones[f"{time.sheet.name}, {time.column.name!r}"] = _times(time, settings, log)
        return ticks

    tables, files = [], {}
    for sheet, times in found.items():
        for time, columns in (pairs := paired(sheet, times)):
            group = read_wide(sheet, columns, ticks := read_times(time), settings, log)
            tables.append(reports.of_sheet(pd.DataFrame({"sampled_at": ticks}), [group], False, log))
            log.layouts.append("lab, pairs")
        if pairs:
            continue
        sampled, reported = _sampled_and_reported(sheet, times)
        ticks = read_times(sampled) if sampled else _row_numbers(sheet, log)
        details = _take_details(sheet, ticks, bool(sampled))
        if reported:
            details["reported_at"] = read_times(reported)
        long = read_long(sheet, sampled, ticks, settings, log, lab=True) if sampled else []
        groups = long or [read_wide(sheet, sheet.columns, ticks, settings, log)]
        if sampled:
            log.layouts.append("lab, long" if long else "lab, wide")
        tables.append(reports.of_sheet(details, groups, bool(long), log))
        files[sheet.name] = tables[-1]
    notice_conversions(files.items(), log)
    table = reports.join(tables, settings, log)
    ticks = table.pop("sampled_at").to_numpy(np.int64)
    zone = common_zone(zones, settings.lab_timezone or settings.timezone, "lab_timezone") if zones else None
    if "reported_at" in table:
        known = table["reported_at"].to_numpy(np.int64)
        table["reported_at"] = as_index(known, zone) if zones else np.where(known == NO_TIME, np.nan, known)
    return table.set_axis(as_index(ticks, zone) if zones else pd.Index(ticks, name="time"))


def _sampled_and_reported(
    sheet: Sheet, times: list[TimeColumn]
) -> tuple[TimeColumn | None, TimeColumn | None]:
    # Of entered and authorised, the later is when a result could be relied on.
    reported = max((t for t in times if t.column.meaning == "reported"), key=TimeColumn.middle, default=None)
    sampled = main_time(sheet, times, reported) if times else None
    if sampled is not None and sampled is reported:
        raise DataError(
            f"{sheet.name} says when results were reported ({sampled.column.name!r}), but not when "
            "samples were taken. Add that column, or head this one 'time' to use it as such."
        )
    return sampled, reported


def _row_numbers(sheet: Sheet, log: ReadLog) -> Ticks:
    """For lab results with no clock, the process row that each was sampled at."""
    if counter := sheet.column_for("sampled", "time", "counter"):
        numbers = counter.numbers()
        whole = (numbers % 1 == 0) & (abs(numbers) < 1e9)
        if (
            whole.any()
            and not np.array_equal(numbers, np.arange(1, len(numbers) + 1))
            and key(counter.heading) not in ("id", "no", "nr", "序号")  # these number the samples
        ):
            sheet.columns.remove(counter)
            sheet.notes.append(f"{counter.name!r} was taken as each result's process row, counting from 0.")
            log.layouts.append("lab, by row number")
            if (broken := ~whole & ~np.isnan(numbers)).any():
                raise sheet.error(broken.argmax(), f"{counter.name!r} holds neither a time nor a row number.")
            return np.where(whole, np.nan_to_num(numbers), NO_TIME).astype(np.int64)
    log.layouts.append("lab, row by row")
    return np.arange(len(sheet.columns[0].cells)) if sheet.rows is None else sheet.rows.to_numpy()


def _take_details(sheet: Sheet, ticks: Ticks, timed: bool) -> pd.DataFrame:
    """Take the columns that describe a report out of a sheet. The result has a row for each of its rows."""
    details = pd.DataFrame({"sampled_at": ticks})
    for column in list(sheet.columns):
        name = "sample_id" if key(column.heading) == "id" else _KEYS.get(column.meaning)
        if column.meaning == "reported" and not (timed and some_cells(column.cells)):  # empty, or row numbers
            numbers = column.numbers()
            details["reported_at"] = np.where(abs(numbers) < 1e9, np.nan_to_num(numbers), NO_TIME).astype(
                np.int64
            )
        elif name is None or (name == "status" and not _is_status(column)):
            continue
        elif name not in details:
            without_zeros = pc.replace_substring_regex(as_text(column.cells), r"^\s*(\d+)\.0\s*$", r"\1")
            details[name] = pd.Series(words(without_zeros), dtype=object)
        sheet.columns.remove(column)
    if "sample_id" in details:
        named = details[(details["sample_id"] != "") & (ticks != NO_TIME)].drop_duplicates(
            ["sample_id", "sampled_at"]
        )
        # An id that comes back day after day names a place or a bottle. As an id, it would make corrections.
        if named["sample_id"].duplicated().sum() > max(1, len(named) // 10):
            reused = details.pop("sample_id")
            if "sample_point" not in details and not _are_bottles(named):
                details["sample_point"] = reused
            sheet.notes.append(
                "The same sample ids come at many times, so samples are told apart by their times."
            )
    return details


def _are_bottles(named: pd.DataFrame) -> bool:
    """Whether ids that come back are bare numbers, or a long numbered series that is used one at a time."""
    stems = set(named["sample_id"].str.replace(r"\d+", "", regex=True))
    series = len(stems) == 1 and named["sample_id"].nunique() > 12 and named["sampled_at"].is_unique
    return stems == {""} or bool(series)


def _is_status(column: SheetColumn) -> bool:
    """A lab's `Quality` may be the very thing that it measures."""
    return "status" in key(column.heading) or not any(
        text.lstrip("+-<>., ")[:1].isdecimal() for text in factorize(column.cells)[1]
    )


def _times(column: TimeColumn, settings: ReadSettings, log: ReadLog) -> tuple[Ticks, tzinfo | None]:
    """A column of lab times, in UTC where their zone is known."""
    ticks, own = column.read(settings.sample_time, log)
    zone, reporting = settings.lab_timezone or settings.timezone, column.column.meaning == "reported"
    if zone and own is None:
        rows = oldest_first(ticks)
        second = np.full(len(ticks), reporting)  # in doubt, a result was known later and not sooner
        if not reporting and not pd.Index(ticks[rows]).has_duplicates:
            second[rows] = in_second_run(ticks[rows], zone)
        ticks = localize(ticks, second, zone, column.sheet.name, log, strict=False)
    return ticks, own
