"""Sheets of process history, in any layout, to one table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from softsense.errors import DataError
from softsense.plantdata.cells.stamps import NEVER, Ticks
from softsense.plantdata.conversions import notice_conversions
from softsense.plantdata.export import Account
from softsense.plantdata.layouts.long import read_long
from softsense.plantdata.layouts.pairs import is_lone_pair, name_pair, paired
from softsense.plantdata.layouts.sentinels import cleared
from softsense.plantdata.layouts.values import cut_short
from softsense.plantdata.layouts.wide import read_wide
from softsense.plantdata.process import joining
from softsense.plantdata.process.ordering import Piece
from softsense.plantdata.sheets.sheet import Column, Sheet, no_rows
from softsense.plantdata.times.column import TimeColumn, Timed
from softsense.plantdata.times.finding import main_time
from softsense.settings.reading import ReadSettings


def read_process(found: Timed, settings: ReadSettings, account: Account) -> pd.DataFrame:
    """The history in sheets that have times."""
    pieces = []
    for sheet, times in found.items():
        pairs = paired(sheet, times)
        account.unread_reports |= len(times) > 1 and any(time.column.meaning == "reported" for time in times)
        for time, columns in pairs or [(main_time(sheet, times), [])]:
            pieces += _pieces(time, columns, any(len(own) == 1 for _, own in pairs), settings, account)
    if not (pieces := [piece for piece in pieces if len(piece.ticks)]):
        raise DataError(f"{next(iter(found)).name} has no row with both a time and a value.")
    return joining.join(pieces, settings, account)


def _pieces(
    time: TimeColumn, pair: list[Column], on_change: bool, settings: ReadSettings, account: Account
) -> list[Piece]:
    """What one column of times is for: the columns of its `pair` or, with none, its whole sheet."""
    sheet = time.sheet
    ticks, zone = time.read(settings.sample_time, account)
    cut = _is_cut_short([time.column, *pair], ticks)
    if pair:
        blocks = [read_wide(sheet, pair, ticks, settings, account)]
        layout, on_change = "pairs", on_change or len(blocks[0].values) == 1
    elif blocks := read_long(sheet, time, ticks, settings, account, lab=False):
        layout, on_change = "long", True
    else:
        if is_lone_pair(time, sheet.columns):
            name_pair(time, sheet.columns)
        blocks = [read_wide(sheet, sheet.columns, ticks, settings, account)]
        layout = "wide"
    account.layouts.append(layout)
    account.notes += [cut_short(tag) for block in blocks for tag in block.values if cut]
    if sheet.from_pandas and not settings.grid:
        blocks[0].empty.clear()  # NaN may have been a bad value, which must not be filled
    return [Piece(sheet.name, ticks[block.rows], zone, block, on_change, cut) for block in blocks]


def _is_cut_short(columns: Sequence[Column], ticks: Ticks) -> bool:
    rows = np.r_[np.flatnonzero(ticks == NEVER), np.flatnonzero(ticks != NEVER)[-1:]]
    texts = [c.cells.take(rows) for c in columns if pa.types.is_string(c.cells.type)]
    return any(pc.any(pc.starts_with(cells, "resize to show", ignore_case=True)).as_py() for cells in texts)


def read_clockless(sheets: list[Sheet], settings: ReadSettings, account: Account) -> pd.DataFrame:
    """The history in sheets that have no times: one after another, in the order given."""
    tables = []
    for sheet in sheets:
        if sheet.column_for("tag") and sheet.column_for("value"):
            raise DataError(
                f"{sheet.name} has tags and values, but no times. Name their column with --time-column."
            )
        tables.append(
            pd.DataFrame(read_wide(sheet, sheet.columns, None, settings, account).values, copy=False)
        )
        if set(tables[-1]).isdisjoint(tables[0]):
            raise DataError(
                f"{sheet.name} has no times, and none of the columns of {sheets[0].name} to continue."
            )
    notice_conversions(zip((sheet.name for sheet in sheets), tables, strict=True), account)
    table = pd.concat(tables, ignore_index=True)
    if table.empty:
        raise no_rows(sheets[0].name)
    own = sheets[0].rows if len(sheets) == 1 else None
    if own is not None and own.is_monotonic_increasing and own.is_unique:
        table.index = own
    account.layouts.append("wide, no clock")
    return cleared(table, settings.sentinels, account).rename_axis("time")
