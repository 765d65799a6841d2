"""Wide tables: a column for each tag."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from softsense.clock import Ticks
from softsense.errors import DataError
from softsense.names import fold
from softsense.plantdata.cells.numbers import ParsedNumbers
from softsense.plantdata.cells.stamps import NO_TIME
from softsense.plantdata.export import ReadLog
from softsense.plantdata.layouts.quality import bad_quality, quality_columns, without
from softsense.plantdata.layouts.values import TagGroup, read_columns, tag_values
from softsense.plantdata.sheets.sheet import Sheet, SheetColumn, kind
from softsense.plantdata.vocabulary import TOTAL, UNIT, is_timing, key
from softsense.settings.reading import ReadSettings


def read_wide(
    sheet: Sheet, columns: list[SheetColumn], ticks: Ticks | None, settings: ReadSettings, log: ReadLog
) -> TagGroup:
    """The group of a table with a column per tag."""
    qualities = quality_columns(columns)
    columns = [column for column in columns if column not in qualities.values()]
    named = any(column.heading for column in sheet.columns)
    read = dict(zip(columns, read_columns(sheet, columns, settings, log), strict=True))
    for column, parsed in list(read.items()):
        if not column.heading and parsed.empty().all():
            del read[column]
        elif named and _is_counter(column, parsed):
            log.notes.append(f"{column.name!r} only counts the rows, so it is neither a clock nor a tag.")
            del read[column]
    if not read:
        raise DataError(f"{sheet.name} has no column of values. Is each row split at the right separator?")
    _check_repeated_headers(sheet, read)
    rows = _rows(sheet, list(read.values()), ticks)
    group = TagGroup(rows, {})
    for column, parsed in read.items():
        tag = _tag(column, parsed, group, log)
        if len(rows) < len(parsed.numbers):
            log.drop(tag, "no time", (~np.isnan(np.delete(parsed.numbers, rows))).sum())
        values = tag_values(tag, parsed, column, rows, log)
        if quality := qualities.get(column):
            reasons = bad_quality(sheet, quality, (), ~np.isnan(parsed.numbers), settings)
            values = without(tag, values, reasons[rows], log)
        if tag in group.values and not pd.Series(values).equals(pd.Series(group.values[tag])):
            raise DataError(f"{sheet.name} has two different columns named {tag!r}. Rename or remove one.")
        group.values[tag] = values
        if 4 * len(parsed.odd) > len(rows):
            group.empty[tag] = parsed.empty()[rows]
    return group


def _check_repeated_headers(sheet: Sheet, read: dict[SheetColumn, ParsedNumbers]) -> None:
    """Exports pasted one below the other must have their columns in one order."""
    headings = {fold(column.heading) for column in read if column.heading}
    for column, parsed in read.items():
        for code, text in enumerate(parsed.texts):
            if fold(text) in headings and fold(text) != fold(column.heading) and not parsed.holds_states():
                raise sheet.error(
                    parsed.odd[np.argmax(parsed.codes == code)],
                    f"a second header puts {text!r} below {column.name!r}. Save each part as its own file.",
                )


def _tag(column: SheetColumn, parsed: ParsedNumbers, group: TagGroup, log: ReadLog) -> str:
    tag = log.tag(column.name)
    if tag in group.values:  # side by side, `t` and `T` are two tags
        tag = column.name
    bracketed = re.search(r"[(\[]([^()\[\]]{1,12})[)\]]$", column.heading)
    unit = column.unit or (bracketed[1] if bracketed and UNIT.fullmatch(bracketed[1]) else "")
    log.describe(tag, unit or ("" if parsed.holds_states() else parsed.unit), column.description)
    return tag


def _is_counter(column: SheetColumn, parsed: ParsedNumbers) -> bool:
    """Whether a column numbers the rows, or times them from an unknown start."""
    if column.meaning not in ("time", "counter", "sample") and (column.heading or column.position):
        return False
    steps = np.diff(parsed.numbers[~np.isnan(parsed.numbers)])
    if not len(steps):
        return False
    one_way = bool(max((steps > 0).mean(), (steps < 0).mean()) >= 0.9)
    if is_timing(column.heading):
        return one_way
    if column.meaning == "time":
        return bool(steps[0] >= np.nanmin(parsed.numbers) and np.allclose(steps, steps[0], rtol=0.01))
    return one_way and not (steps % 1).any()  # NO may be nitric oxide, and ID a fan


def _rows(sheet: Sheet, columns: list[ParsedNumbers], ticks: Ticks | None) -> NDArray[np.intp]:
    """The rows of data: those with a time or, without a clock, all but blanks, headers and totals."""
    if ticks is not None:
        untimed = ticks == NO_TIME
        if untimed.any():
            lacking_time = untimed & np.any([~np.isnan(parsed.numbers) for parsed in columns], axis=0)
            if lacking_time.sum() > max(5, (~untimed).sum() // 2):
                raise sheet.error(
                    lacking_time.argmax(),
                    f"this row and {lacking_time.sum() - 1:,} more have values but no time.",
                )
        return np.flatnonzero(~untimed)
    if sheet.from_pandas:
        return np.arange(len(columns[0].numbers))
    keep = np.zeros(len(columns[0].numbers), bool)
    for parsed in columns:
        keep |= ~np.isnan(parsed.numbers) | parsed.where(lambda text: kind(text) == "s")
    keep &= ~columns[0].where(lambda text: TOTAL.fullmatch(key(text)))
    return np.flatnonzero(keep)
