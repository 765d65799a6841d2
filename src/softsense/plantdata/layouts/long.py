"""Long tables: a row for each value, with its tag, its time and perhaps its quality."""

import re

import numpy as np
import pandas as pd

from softsense.arrays import Ints
from softsense.clock import Ticks
from softsense.errors import DataError
from softsense.plantdata import limits
from softsense.plantdata.cells.stamps import NO_TIME
from softsense.plantdata.cells.text import factorize, some_cells
from softsense.plantdata.layouts.quality import bad_quality, is_quality
from softsense.plantdata.layouts.values import TagGroup, read_columns, tag_values
from softsense.plantdata.sheets.sheet import Sheet, SheetColumn
from softsense.plantdata.times.column import TimeColumn
from softsense.plantdata.vocabulary import key


def _long_columns(sheet: Sheet, ticks: Ticks) -> tuple[SheetColumn, SheetColumn] | None:
    """The columns of tag names and of values, if this is a long table."""
    names, values = sheet.column_for("component", "tag", "test"), sheet.column_for("result", "value")
    if names and values:
        return names, values
    if len(sheet.columns) > 6:
        return None
    rest = [c for c in sheet.columns if c is names or c.meaning in ("", "result", "value")]
    rest = [c for c in rest if some_cells(c.cells) and not is_quality(sheet, c)]
    texts, numbers = ([column for column in rest if column.kind() == letter] for letter in "tn")
    if len(texts) != 1 or len(numbers) != 1:
        return None
    if all(re.fullmatch(r"[012]?\d\D+[0-5]\d(?:\D+\d\d)?\D*", cell) for cell in some_cells(texts[0].cells)):
        return None  # times of day that were not recognised
    # Without the headings to say so, a text tag beside one number looks the same, but for its times.
    pairs = pd.MultiIndex.from_arrays([ticks, factorize(texts[0].cells)[0]])[ticks != NO_TIME]
    shared = pairs.nunique() >= 1.2 * len(np.unique(ticks[ticks != NO_TIME]))
    return (texts[0], numbers[0]) if names is texts[0] or shared else None


def read_long(time: TimeColumn, ticks: Ticks, *, lab: bool) -> list[TagGroup]:
    """A group for each tag of a long table. Empty for any other layout."""
    sheet, log = time.sheet, time.sheet.log
    if not (found := _long_columns(sheet, ticks)):
        return []
    names, values = found
    headings = [column.heading for column in (time.column, *sheet.columns)]
    codes, spellings = factorize(names.cells)
    limits.check(sheet.name, f"different names in {names.name!r}", len(spellings), limits.COLUMNS)
    timed = np.flatnonzero(ticks != NO_TIME)
    numbers_of_tags, tags = pd.factorize(np.array([log.tag(name) for name in spellings], object))
    groups = pd.Series(timed).groupby(numbers_of_tags[codes[timed]]).indices
    rows_of = {tags[number]: timed[rows] for number, rows in groups.items()}
    log.drop(values.name, "no tag name", len(rows_of.pop("", ())))
    if not rows_of:
        raise DataError(f"{sheet.name} has no row with a time, a name in {names.name!r} and a value.")
    others = [] if lab else [column for column in sheet.columns if column not in found]
    qualities = [c for c in others if c.meaning == "quality" or (not c.meaning and is_quality(sheet, c))]
    values.heading = "value"  # its text is kept, since any of the tags may be a text tag
    (parsed,) = read_columns(sheet, [values])
    named = np.array(spellings, bool)[codes]
    log.drop("(no tag)", "no time", (~parsed.empty() & (ticks == NO_TIME) & named).sum())
    numbers = np.where(ticks == NO_TIME, np.nan, parsed.numbers)
    if quality := max(qualities, key=lambda c: (key(c.heading) == "opcquality", c.meaning), default=None):
        values.bad_quality = bad_quality(sheet, quality, headings, numbers)
    labels = {what: factorize(c.cells) for what in ("unit", "description") if (c := sheet.column_for(what))}

    def distinct(what: str, rows: Ints) -> list[str]:
        label, texts = labels.get(what, (None, []))
        return [] if label is None else [texts[i] for i in pd.unique(label[rows]) if texts[i]]

    for tag, rows in rows_of.items():
        measured = rows[~np.isnan(numbers[rows])]
        for unit in distinct("unit", measured) or [parsed.unit if len(measured) else ""]:
            log.describe(tag, unit, next(iter(distinct("description", measured)), ""))
    return [TagGroup(own, {tag: tag_values(tag, values, parsed, own, log)}) for tag, own in rows_of.items()]
