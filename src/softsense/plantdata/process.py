"""Sheets of process history, in any layout, to one table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from softsense.errors import DataError
from softsense.plantdata import joining, layouts, timeline
from softsense.plantdata.clocks import Timed, main_time
from softsense.plantdata.export import Account
from softsense.plantdata.sentinels import cleared
from softsense.plantdata.sheet import Column, Sheet
from softsense.plantdata.stamps import NEVER, Ticks
from softsense.plantdata.values import cut_short
from softsense.settings.reading import ReadSettings


def read_process(found: Timed, settings: ReadSettings, account: Account) -> pd.DataFrame:
    pieces = []
    for sheet, times in found.items():
        groups = layouts.paired(sheet, times)
        for i, time in enumerate(times if groups else [main_time(sheet, times)]):
            if not groups and len(sheet.columns) == 1 and not sheet.columns[0].heading:
                layouts.name_pair(time, sheet.columns)
            ticks, zone = timeline.checked(time, settings.sample_time, account)
            cut = _is_cut_short([time.column, *groups[i]] if groups else [time.column], ticks)
            if groups:
                layouts.name_pair(time, groups[i])
                blocks = [layouts.read_wide(sheet, groups[i], ticks, settings, account)]
                layout, on_change = "pairs", min(map(len, groups)) == 1 or len(blocks[0].values) == 1
            else:
                blocks, on_change = layouts.read_blocks(sheet, time, ticks, settings, account, lab=False)
                layout = "long" if on_change else "wide"
            account.layouts.append(layout)
            for block in blocks:
                if sheet.from_pandas and not settings.grid:
                    block.empty.clear()  # NaN may have been a bad value, which must not be filled
                pieces.append(joining.Piece(sheet.name, ticks[block.rows], zone, block, on_change, cut))
                account.notes += [cut_short(tag) for tag in block.values if cut]
    if not (pieces := [piece for piece in pieces if len(piece.ticks)]):
        raise DataError(f"{next(iter(found)).name} has no row with both a time and a value.")
    return joining.join(pieces, settings, account)


def _is_cut_short(columns: Sequence[Column], ticks: Ticks) -> bool:
    rows = np.r_[np.flatnonzero(ticks == NEVER), np.flatnonzero(ticks != NEVER)[-1:]]
    texts = [c.cells.take(rows) for c in columns if pa.types.is_string(c.cells.type)]
    return any(pc.any(pc.starts_with(cells, "resize to show", ignore_case=True)).as_py() for cells in texts)


def read_clockless(sheets: list[Sheet], settings: ReadSettings, account: Account) -> pd.DataFrame:
    tables = []
    for sheet in sheets:
        if sheet.column_for("tag") and sheet.column_for("value"):
            raise DataError(
                f"{sheet.name} has tags and values, but no times. Name their column with --time-column."
            )
        tables.append(
            pd.DataFrame(layouts.read_wide(sheet, sheet.columns, None, settings, account).values, copy=False)
        )
        if set(tables[-1]).isdisjoint(tables[0]):
            raise DataError(
                f"{sheet.name} has no times, and none of the columns of {sheets[0].name} to continue."
            )
    table = pd.concat(tables, ignore_index=True)
    if table.empty:
        raise DataError(f"{sheets[0].name} has no rows of data.")
    own = sheets[0].rows if len(sheets) == 1 else None
    if own is not None and own.is_monotonic_increasing and own.is_unique:
        table.index = own
    account.layouts.append("wide, no clock")
    return cleared(table, settings.sentinels, account).rename_axis("time")
