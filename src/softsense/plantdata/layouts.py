"""Wide tables, long tables and pairs of columns, all read as blocks: some tags beside one column of times."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from softsense.errors import DataError
from softsense.names import fold
from softsense.plantdata.cells import Cells, sample
from softsense.plantdata.clocks import TimeColumn
from softsense.plantdata.export import Account
from softsense.plantdata.header import kind
from softsense.plantdata.long import long_columns, read_long
from softsense.plantdata.sheet import Block, Column, Sheet
from softsense.plantdata.stamps import NEVER, Ticks
from softsense.plantdata.values import bad_quality, is_quality, read_columns, tag_values, without
from softsense.plantdata.vocabulary import TOTAL, UNIT, is_timing, key, split_heading
from softsense.settings.reading import ReadSettings


def paired(sheet: Sheet, times: list[TimeColumn]) -> list[list[Column]] | None:
    """The columns that belong to each column of times, if each has its own."""
    if len(times) < 2 or any(time.column.meaning == "reported" for time in times):
        return None
    places = [time.column.place for time in times]
    filled = [
        c for c in sheet.columns if sample(c.cells) or split_heading(c.heading)[1] or c.place - 1 in places
    ]
    for way in (1, -1):  # values stand right of their times, or else left
        owners = [
            max((p for p in places if way * p < way * c.place), key=lambda p: way * p, default=None)
            for c in filled
        ]
        groups = [[c for c, owner in zip(filled, owners, strict=True) if owner == place] for place in places]
        if set(owners) == set(places):
            return groups if all(map(_heads, times, groups)) else None
    return None


def _heads(time: TimeColumn, columns: list[Column]) -> bool:
    """Whether headings allow that these times are the columns' own, unlike `End time` amid a wide table."""
    stem, holds = split_heading(time.column.heading)
    stems = {fold(split_heading(column.heading)[0]) for column in columns}
    return bool(stems & {"", fold(stem)}) or (not stem and holds in ("", "time", "sampled"))


def name_pair(time: TimeColumn, columns: list[Column]) -> None:
    """Name a pair's values after its tag, whichever of the two headings carries it."""
    beside = min(columns, key=lambda column: abs(column.place - time.column.place))
    stem, holds = split_heading(beside.heading)
    if holds == "value" or not stem:
        beside.heading = stem or split_heading(time.column.heading)[0] or beside.heading
    beside.unit = beside.unit or time.column.unit
    beside.description = beside.description or time.column.description


def read_wide(
    sheet: Sheet, columns: list[Column], ticks: Ticks | None, settings: ReadSettings, account: Account
) -> Block:
    """The block of a table with a column per tag."""
    flags = _quality_flags(columns)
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


def _quality_flags(columns: list[Column]) -> dict[Column, Column]:
    """The tags that have a column of quality codes, each with that column."""
    by_name = {
        fold(split_heading(c.heading)[0]): c for c in columns if split_heading(c.heading)[1] != "quality"
    }
    found = {}
    bare = []
    for flag in (column for column in columns if split_heading(column.heading)[1] == "quality"):
        stem = fold(split_heading(flag.heading)[0])
        if stem and stem in by_name and is_quality(flag, any_codes="quality" in key(flag.heading)):
            found[by_name[stem]] = flag
        elif not stem and is_quality(flag):
            bare.append(flag)
    # One such column speaks for its whole row, and several each for the tags before them.
    for tag in by_name.values():
        if flags := [flag for flag in bare if flag.place > tag.place or len(bare) == 1]:
            found.setdefault(tag, flags[0])
    return found


def _is_counter(column: Column, cells: Cells) -> bool:
    """Whether a column numbers the rows, or times them from an unknown start."""
    if column.meaning not in ("time", "counter", "sample") and (column.heading or column.place):
        return False
    steps = np.diff(cells.numbers[~np.isnan(cells.numbers)])
    if not len(steps):
        return False
    if is_timing(column.heading):
        return bool(max((steps > 0).mean(), (steps < 0).mean()) >= 0.9)
    if column.meaning == "time":
        return bool(steps[0] >= np.nanmin(cells.numbers) and np.allclose(steps, steps[0], rtol=0.01))
    # NO may be nitric oxide, and ID a fan.
    return bool(not (steps % 1).any() and max((steps > 0).mean(), (steps < 0).mean()) >= 0.9)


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
    keep = np.full(len(columns[0].numbers), sheet.from_pandas)
    for cells in columns:
        keep |= ~np.isnan(cells.numbers)
        keep[cells.odd] |= np.array([kind(text) == "s" for text in cells.texts], bool)[cells.codes]
    for cells in columns[:1] if not sheet.from_pandas else []:
        keep[cells.odd] &= np.array([not TOTAL.fullmatch(key(text)) for text in cells.texts], bool)[
            cells.codes
        ]
    return np.flatnonzero(keep)


def read_blocks(
    sheet: Sheet, time: TimeColumn | None, ticks: Ticks, settings: ReadSettings, account: Account, lab: bool
) -> tuple[list[Block], bool]:
    """A sheet's blocks, and whether it is a long table."""
    if time and (long := long_columns(sheet, ticks)):
        headings = [column.heading for column in (time.column, *sheet.columns)]
        return read_long(sheet, *long, ticks, headings, settings, account, lab), True
    return [read_wide(sheet, sheet.columns, ticks, settings, account)], False
