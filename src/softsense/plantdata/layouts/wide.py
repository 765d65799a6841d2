"""Wide tables: a column for each tag."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from softsense.errors import DataError
from softsense.names import fold
from softsense.plantdata.cells.numbers import Cells
from softsense.plantdata.cells.stamps import NEVER, Ticks
from softsense.plantdata.export import Account
from softsense.plantdata.layouts.quality import bad_quality, quality_columns, without
from softsense.plantdata.layouts.values import Block, read_columns, tag_values
from softsense.plantdata.sheets.sheet import Column, Sheet, kind
from softsense.plantdata.vocabulary import TOTAL, UNIT, is_timing, key
from softsense.settings.reading import ReadSettings


def read_wide(
    sheet: Sheet, columns: list[Column], ticks: Ticks | None, settings: ReadSettings, account: Account
) -> Block:
    """The block of a table with a column per tag."""
    flags = quality_columns(columns)
    columns = [column for column in columns if column not in flags.values()]
    named = any(column.heading for column in sheet.columns)
    read = dict(zip(columns, read_columns(sheet, columns, settings, account), strict=True))
    for column, cells in list(read.items()):
        if not column.heading and cells.empty().all():
            del read[column]
        elif named and _is_counter(column, cells):
            account.notes.append(f"{column.name!r} only counts the rows, so it is neither a clock nor a tag.")
            del read[column]
    if not read:
        raise DataError(f"{sheet.name} has no column of values. Is each row split at the right separator?")
    _check_repeated_headers(sheet, read)
    rows = _rows(sheet, list(read.values()), ticks)
    block = Block(rows, {})
    for column, cells in read.items():
        tag = _tag(column, cells, block, account)
        if len(rows) < len(cells.numbers):
            account.drop(tag, "no time", (~np.isnan(np.delete(cells.numbers, rows))).sum())
        values = tag_values(tag, cells, column, rows, account)
        if flag := flags.get(column):
            reasons = bad_quality(sheet, flag, (), ~np.isnan(cells.numbers), settings)
            values = without(tag, values, reasons[rows], account)
        if tag in block.values and not pd.Series(values).equals(pd.Series(block.values[tag])):
            raise DataError(f"{sheet.name} has two different columns named {tag!r}. Rename or remove one.")
        block.values[tag] = values
        if 4 * len(cells.odd) > len(rows):
            block.empty[tag] = cells.empty()[rows]
    return block


def _check_repeated_headers(sheet: Sheet, read: dict[Column, Cells]) -> None:
    """Exports pasted one below the other must have their columns in one order."""
    headings = {fold(column.heading) for column in read if column.heading}
    for column, cells in read.items():
        for code, text in enumerate(cells.texts):
            if fold(text) in headings and fold(text) != fold(column.heading) and not cells.holds_states():
                raise sheet.error(
                    cells.odd[np.argmax(cells.codes == code)],
                    f"a second header puts {text!r} below {column.name!r}. Save each part as its own file.",
                )


def _tag(column: Column, cells: Cells, block: Block, account: Account) -> str:
    tag = account.tag(column.name)
    if tag in block.values:  # side by side, `t` and `T` are two tags
        tag = column.name
    bracketed = re.search(r"[(\[]([^()\[\]]{1,12})[)\]]$", column.heading)
    unit = column.unit or (bracketed[1] if bracketed and UNIT.fullmatch(bracketed[1]) else "")
    account.describe(tag, unit or ("" if cells.holds_states() else cells.unit), column.description)
    return tag


def _is_counter(column: Column, cells: Cells) -> bool:
    """Whether a column numbers the rows, or times them from an unknown start."""
    if column.meaning not in ("time", "counter", "sample") and (column.heading or column.place):
        return False
    steps = np.diff(cells.numbers[~np.isnan(cells.numbers)])
    if not len(steps):
        return False
    one_way = bool(max((steps > 0).mean(), (steps < 0).mean()) >= 0.9)
    if is_timing(column.heading):
        return one_way
    if column.meaning == "time":
        return bool(steps[0] >= np.nanmin(cells.numbers) and np.allclose(steps, steps[0], rtol=0.01))
    return one_way and not (steps % 1).any()  # NO may be nitric oxide, and ID a fan


def _rows(sheet: Sheet, columns: list[Cells], ticks: Ticks | None) -> NDArray[np.intp]:
    """The rows of data: those with a time or, without a clock, all but blanks, headers and totals."""
    if ticks is not None:
        untimed = ticks == NEVER
        if untimed.any():
            orphans = untimed & np.any([~np.isnan(cells.numbers) for cells in columns], axis=0)
            if orphans.sum() > max(5, (~untimed).sum() // 2):
                raise sheet.error(
                    orphans.argmax(), f"this row and {orphans.sum() - 1:,} more have values but no time."
                )
        return np.flatnonzero(~untimed)
    if sheet.from_pandas:
        return np.arange(len(columns[0].numbers))
    keep = np.zeros(len(columns[0].numbers), bool)
    for cells in columns:
        keep |= ~np.isnan(cells.numbers) | cells.where(lambda text: kind(text) == "s")
    keep &= ~columns[0].where(lambda text: TOTAL.fullmatch(key(text)))
    return np.flatnonzero(keep)
