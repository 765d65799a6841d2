"""Sheets from a lab: when each sample was taken and reported, and what describes it."""

from datetime import tzinfo

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from softsense.arrays import Floats
from softsense.clock import Ticks
from softsense.plantdata.cells.stamps import NO_TIME
from softsense.plantdata.cells.text import as_text, factorize, some_cells
from softsense.plantdata.conversions import notice_conversions
from softsense.plantdata.export import ReadLog
from softsense.plantdata.lab import reports
from softsense.plantdata.layouts.long import read_long
from softsense.plantdata.layouts.wide import paired, read_wide
from softsense.plantdata.sheets.sheet import Sheet, SheetColumn
from softsense.plantdata.times.column import SheetTimes, TimeColumn
from softsense.plantdata.times.finding import main_time
from softsense.plantdata.times.zones import as_index, common_zone, in_second_run, localize, oldest_first
from softsense.plantdata.vocabulary import key

_KEYS = {"sample": "sample_id", "point": "sample_point", "withdrawn": "withdrawn", "quality": "status"}


def read_lab(found: SheetTimes, log: ReadLog) -> pd.DataFrame:
    """A row per report, indexed by sampling time, or by process row where there is no clock."""
    zones: dict[str, tzinfo | None] = {}
    named_zone = (log.use("lab_timezone") or log.use("timezone")) if any(found.values()) else None

    def read_times(time: TimeColumn) -> Ticks:
        ticks, zones[f"{time.sheet.name}, {time.column.name!r}"] = _times(time, named_zone)
        return ticks

    tables, files = [], {}
    for sheet, times in found.items():
        pairs = paired(sheet, times)
        for sampled in list(pairs) if pairs else [main_time(times, lab=True) if times else None]:
            columns = pairs[sampled] if sampled and pairs else sheet.columns
            ticks = read_times(sampled) if sampled else _row_numbers(sheet, log)
            details = _take_details(sheet, [] if pairs else columns, ticks, bool(sampled))
            # Of entered and authorised, the later is when a result could be relied on.
            if reported := [read_times(t) for t in times if t.column.meaning == "reported" and t != sampled]:
                details["reported_at"] = max(reported, key=lambda t: pd.Series(t[t != NO_TIME]).median())
            long = read_long(sampled, ticks, lab=True) if sampled and not pairs else []
            if sampled:
                log.layouts.append("lab, pairs" if pairs else "lab, long" if long else "lab, wide")
            groups = long or [read_wide(sheet, columns, ticks)]
            files[sheet.name] = reports.of_sheet(details, groups, long=bool(long))
            tables.append(files[sheet.name])
    notice_conversions(files, log)
    table = reports.join(tables, log)
    ticks = table.pop("sampled_at").to_numpy(np.int64)
    zone = common_zone(zones, named_zone, "lab_timezone") if zones else None
    if "reported_at" in table:
        known = table["reported_at"].to_numpy(np.int64)
        table["reported_at"] = as_index(known, zone) if zones else np.where(known == NO_TIME, np.nan, known)
    return table.set_axis(as_index(ticks, zone) if zones else pd.Index(ticks, name="time"))


def _row_numbers(sheet: Sheet, log: ReadLog) -> Ticks:
    """For lab results with no clock, the process row that each was sampled at."""
    counter = sheet.column_for("sampled", "time", "counter")
    if counter and key(counter.heading) not in ("id", "no", "nr", "序号", "样本编号"):  # these number samples
        rows = _whole(numbers := counter.numbers())
        if (rows != NO_TIME).any() and not np.array_equal(rows, np.arange(1, len(rows) + 1)):
            sheet.columns.remove(counter)
            sheet.notes.append(f"{counter.name!r} was taken as each result's process row, counting from 0.")
            log.layouts.append("lab, by row number")
            if (broken := (rows == NO_TIME) & ~np.isnan(numbers)).any():
                raise sheet.error(broken.argmax(), f"{counter.name!r} holds neither a time nor a row number.")
            return rows
    log.layouts.append("lab, row by row")
    return np.arange(len(sheet.columns[0].cells)) if sheet.rows is None else sheet.rows.to_numpy()


def _whole(numbers: Floats) -> Ticks:
    return np.where((numbers % 1 == 0) & (abs(numbers) < 1e9), numbers, NO_TIME).astype(np.int64)


def _take_details(sheet: Sheet, columns: list[SheetColumn], ticks: Ticks, timed: bool) -> pd.DataFrame:
    """Take the columns that describe a report out of `columns`. The result has a row for each row."""
    details = pd.DataFrame({"sampled_at": ticks})
    for column in list(columns):
        name = "sample_id" if key(column.heading) == "id" else _KEYS.get(column.meaning)
        if column.meaning == "reported" and not (timed and some_cells(column.cells)):  # empty, or row numbers
            details["reported_at"] = _whole(column.numbers())
        elif name is None or (name == "status" and not _is_status(column)):
            continue
        elif name not in details:
            rows, texts = factorize(pc.replace_substring_regex(as_text(column.cells), r"^(\d+)\.0$", r"\1"))
            details[name] = pd.Series(np.array(texts, object)[rows], dtype=object)
        columns.remove(column)
    if "sample_id" in details:
        named = details.loc[(details["sample_id"] != "") & (ticks != NO_TIME), ["sample_id", "sampled_at"]]
        named = named.drop_duplicates()
        # An id that comes back day after day names a place or a bottle. As an id, it would make corrections.
        if named["sample_id"].duplicated().sum() > max(1, len(named) // 10):
            reused = details.pop("sample_id")
            if "sample_point" not in details and not _are_bottles(named):
                details["sample_point"] = reused
            sheet.notes.append("The same sample ids come at many times, so only times tell samples apart.")
    return details


def _are_bottles(named: pd.DataFrame) -> bool:
    """Whether ids that come back are bare numbers, or a long numbered series that is used one at a time."""
    stems = set(named["sample_id"].str.replace(r"\d+", "", regex=True))
    series = len(stems) == 1 and named["sample_id"].nunique() > 12 and named["sampled_at"].is_unique
    return stems == {""} or bool(series)


def _is_status(column: SheetColumn) -> bool:
    """A lab's `Quality` may be the very thing that it measures."""
    measures = any(text.lstrip("+-<>., ")[:1].isdecimal() for text in factorize(column.cells)[1])
    return "status" in key(column.heading) or not measures


def _times(column: TimeColumn, zone: str | None) -> tuple[Ticks, tzinfo | None]:
    """A column of lab times, in UTC where their zone is known."""
    (ticks, own), reporting = column.read(), column.column.meaning == "reported"
    if zone and own is None:
        rows = oldest_first(ticks)
        second = np.full(len(ticks), reporting)  # in doubt, a result was known later and not sooner
        if not reporting and not pd.Index(ticks[rows]).has_duplicates:
            second[rows] = in_second_run(ticks[rows], zone)
        ticks = localize(ticks, second, zone, column.sheet.name, column.sheet.log, strict=False)
    return ticks, own
