"""Sheets of process history, in any layout, to one table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from softsense.clock import Ticks
from softsense.errors import DataError
from softsense.plantdata.cells.stamps import NO_TIME
from softsense.plantdata.conversions import notice_conversions
from softsense.plantdata.export import ReadLog
from softsense.plantdata.layouts.long import read_long
from softsense.plantdata.layouts.pairs import is_lone_pair, name_pair, paired
from softsense.plantdata.layouts.sentinels import cleared
from softsense.plantdata.layouts.values import cut_short
from softsense.plantdata.layouts.wide import read_wide
from softsense.plantdata.process import joining
from softsense.plantdata.process.ordering import HistoryPart
from softsense.plantdata.sheets.sheet import Sheet, SheetColumn, no_rows
from softsense.plantdata.times.column import SheetTimes, TimeColumn
from softsense.plantdata.times.finding import main_time
from softsense.settings.reading import ReadSettings


def read_process(found: SheetTimes, settings: ReadSettings, log: ReadLog) -> pd.DataFrame:
    """The history in sheets that have times."""
    parts = []
    for sheet, times in found.items():
        pairs = paired(sheet, times)
        log.unread_reports |= len(times) > 1 and any(time.column.meaning == "reported" for time in times)
        for time, columns in pairs or [(main_time(sheet, times), [])]:
            parts += _history_parts(time, columns, any(len(own) == 1 for _, own in pairs), settings, log)
    if not (parts := [part for part in parts if len(part.ticks)]):
        raise DataError(f"{next(iter(found)).name} has no row with both a time and a value.")
    return joining.join(parts, settings, log)


def _history_parts(
    time: TimeColumn, pair: list[SheetColumn], on_change: bool, settings: ReadSettings, log: ReadLog
) -> list[HistoryPart]:
    """What one column of times is for: the columns of its `pair` or, with none, its whole sheet."""
    sheet = time.sheet
    ticks, zone = time.read(settings.sample_time, log)
    cut = _is_cut_short([time.column, *pair], ticks)
    if pair:
        groups = [read_wide(sheet, pair, ticks, settings, log)]
        layout, on_change = "pairs", on_change or len(groups[0].values) == 1
    elif groups := read_long(sheet, time, ticks, settings, log, lab=False):
        layout, on_change = "long", True
    else:
        if is_lone_pair(time, sheet.columns):
            name_pair(time, sheet.columns)
        groups = [read_wide(sheet, sheet.columns, ticks, settings, log)]
        layout = "wide"
    log.layouts.append(layout)
    log.notes += [cut_short(tag) for group in groups for tag in group.values if cut]
    if sheet.from_pandas and not settings.grid:
        groups[0].empty.clear()  # NaN may have been a bad value, which must not be filled
    return [HistoryPart(sheet.name, ticks[group.rows], zone, group, on_change, cut) for group in groups]


def _is_cut_short(columns: Sequence[SheetColumn], ticks: Ticks) -> bool:
    rows = np.r_[np.flatnonzero(ticks == NO_TIME), np.flatnonzero(ticks != NO_TIME)[-1:]]
    texts = [c.cells.take(rows) for c in columns if pa.types.is_string(c.cells.type)]
    return any(pc.any(pc.starts_with(cells, "resize to show", ignore_case=True)).as_py() for cells in texts)


def read_clockless(sheets: list[Sheet], settings: ReadSettings, log: ReadLog) -> pd.DataFrame:
    """The history in sheets that have no times: one after another, in the order given."""
    tables = []
    for sheet in sheets:
        if sheet.column_for("tag") and sheet.column_for("value"):
            raise DataError(
                f"{sheet.name} has tags and values, but no times. Name their column with `time_column`."
            )
        tables.append(pd.DataFrame(read_wide(sheet, sheet.columns, None, settings, log).values, copy=False))
        if set(tables[-1]).isdisjoint(tables[0]):
            raise DataError(
                f"{sheet.name} has no times, and none of the columns of {sheets[0].name} to continue."
            )
    notice_conversions(zip((sheet.name for sheet in sheets), tables, strict=True), log)
    table = pd.concat(tables, ignore_index=True)
    if table.empty:
        raise no_rows(sheets[0].name)
    own = sheets[0].rows if len(sheets) == 1 else None
    if own is not None and own.is_monotonic_increasing and own.is_unique:
        table.index = own
    log.layouts.append("wide, no clock")
    return cleared(table, settings.sentinels, log).rename_axis("time")
