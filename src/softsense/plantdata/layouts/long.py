"""Long tables: a row for each value, with its tag, its time and perhaps its quality."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from softsense.clock import Ticks
from softsense.errors import DataError
from softsense.plantdata import limits
from softsense.plantdata.cells.stamps import NO_TIME
from softsense.plantdata.cells.text import factorize, some_cells
from softsense.plantdata.export import ReadLog
from softsense.plantdata.layouts.quality import bad_quality, is_quality, without
from softsense.plantdata.layouts.values import TagGroup, read_columns, tag_values
from softsense.plantdata.sheets.sheet import Sheet, SheetColumn
from softsense.plantdata.times.column import TimeColumn
from softsense.plantdata.vocabulary import key
from softsense.settings.reading import ReadSettings


def _long_columns(sheet: Sheet, ticks: Ticks) -> tuple[SheetColumn, SheetColumn] | None:
    """The columns of tag names and of values, if this is a long table."""
    names, values = sheet.column_for("component", "tag", "test"), sheet.column_for("result", "value")
    if names and values:
        return names, values
    if len(sheet.columns) > 6:
        return None
    rest = [
        c
        for c in sheet.columns
        if c is names or (c.meaning in ("", "result", "value") and some_cells(c.cells))
    ]
    texts = [c for c in rest if set(c.kinds()) <= {"t"} and not is_quality(c)]
    numbers = [c for c in rest if "n" in c.kinds()]
    if len(texts) != 1 or len(numbers) != 1 or texts[0] is numbers[0]:
        return None
    # Without the headings to say so, a text tag beside one number looks the same, but for its times.
    known = ticks[ticks != NO_TIME]
    pairs = pd.MultiIndex.from_arrays([ticks, factorize(texts[0].cells)[0]])[ticks != NO_TIME]
    shared = pairs.nunique() >= 1.2 * len(np.unique(known))
    return (texts[0], numbers[0]) if names is texts[0] or shared else None


def read_long(
    sheet: Sheet, time: TimeColumn, ticks: Ticks, settings: ReadSettings, log: ReadLog, *, lab: bool
) -> list[TagGroup]:
    """A group for each tag of a long table. Empty for any other layout."""
    if not (found := _long_columns(sheet, ticks)):
        return []
    names, values = found
    headings = [column.heading for column in (time.column, *sheet.columns)]
    codes, tags = factorize(names.cells)
    order = np.argsort(codes.astype(np.uint16) if len(tags) < 2**16 else codes, kind="stable")
    order = order[ticks[order] != NO_TIME]
    used, starts = np.unique(codes[order], return_index=True)
    limits.check(sheet.name, f"different names in {names.name!r}", len(used), limits.COLUMNS)
    spellings: dict[str, list[NDArray[np.intp]]] = {}
    for code, rows in zip(used, np.split(order, starts[1:]), strict=False):
        spellings.setdefault(log.tag(tags[code]), []).append(rows)
    log.drop(values.name, "no tag name", sum(map(len, spellings.pop("", []))))
    values.heading = "value"  # its text is kept, since any of the tags may be a text tag
    (parsed,) = read_columns(sheet, [values], settings, log)
    log.drop(
        "(no tag)", "no time", (~parsed.empty() & (ticks == NO_TIME) & np.array(tags, bool)[codes]).sum()
    )
    qualities = [
        c
        for c in sheet.columns
        if c.meaning == "quality" or (not c.heading and c is not values and is_quality(c))
    ]
    quality = None if lab else max(qualities, key=lambda c: key(c.heading) == "opcquality", default=None)
    filled = ~np.isnan(parsed.numbers) & (ticks != NO_TIME)
    reasons = bad_quality(sheet, quality, headings, filled, settings) if quality else None
    units, descriptions = (_texts(sheet.column_for(what)) for what in ("unit", "description"))
    groups = []
    for tag, parts in spellings.items():
        rows = np.sort(np.concatenate(parts))
        measured = rows[filled[rows]]
        for unit in units(measured) or [parsed.unit if len(measured) else ""]:
            log.describe(tag, unit, next(iter(descriptions(measured)), ""))
        own = tag_values(tag, parsed, values, rows, log)
        groups.append(
            TagGroup(rows, {tag: own if reasons is None else without(tag, own, reasons[rows], log)})
        )
    if not groups:
        raise DataError(f"{sheet.name} has no row with a time, a name in {names.name!r} and a value.")
    return groups


def _texts(column: SheetColumn | None) -> Callable[[NDArray[np.intp]], list[str]]:
    """A way to look up the distinct texts that a column, if there is one, has in some rows."""
    if column is None:
        return lambda rows: []
    codes, texts = factorize(column.cells)
    return lambda rows: [texts[code] for code in pd.unique(codes[rows]) if texts[code]]
