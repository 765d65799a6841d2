"""Long tables: a row for each value, with its tag, its time and perhaps its quality."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from softsense.errors import DataError
from softsense.plantdata import limits
from softsense.plantdata.cells.stamps import NEVER, Ticks
from softsense.plantdata.cells.text import labels, sample
from softsense.plantdata.export import Account
from softsense.plantdata.layouts.quality import bad_quality, is_quality, without
from softsense.plantdata.layouts.values import Block, read_columns, tag_values
from softsense.plantdata.sheets.sheet import Column, Sheet
from softsense.plantdata.times.column import TimeColumn
from softsense.plantdata.vocabulary import key
from softsense.settings.reading import ReadSettings


def _long_columns(sheet: Sheet, ticks: Ticks) -> tuple[Column, Column] | None:
    """The columns of tag names and of values, if this is a long table."""
    names, values = sheet.column_for("component", "tag", "test"), sheet.column_for("result", "value")
    if names and values:
        return names, values
    if len(sheet.columns) > 6:
        return None
    rest = [
        c for c in sheet.columns if c is names or (c.meaning in ("", "result", "value") and sample(c.cells))
    ]
    texts = [c for c in rest if set(c.kinds()) <= {"t"} and not is_quality(c)]
    numbers = [c for c in rest if "n" in c.kinds()]
    if len(texts) != 1 or len(numbers) != 1 or texts[0] is numbers[0]:
        return None
    # Without the headings to say so, a text tag beside one number looks the same, but for its times.
    known = ticks[ticks != NEVER]
    pairs = pd.MultiIndex.from_arrays([ticks, labels(texts[0].cells)[0]])[ticks != NEVER]
    shared = pairs.nunique() >= 1.2 * len(np.unique(known))
    return (texts[0], numbers[0]) if names is texts[0] or shared else None


def read_long(
    sheet: Sheet, time: TimeColumn, ticks: Ticks, settings: ReadSettings, account: Account, *, lab: bool
) -> list[Block]:
    """A block for each tag of a long table. Empty for any other layout."""
    if not (found := _long_columns(sheet, ticks)):
        return []
    names, values = found
    headings = [column.heading for column in (time.column, *sheet.columns)]
    codes, tags = labels(names.cells)
    order = np.argsort(codes.astype(np.uint16) if len(tags) < 2**16 else codes, kind="stable")
    order = order[ticks[order] != NEVER]
    used, starts = np.unique(codes[order], return_index=True)
    limits.check(sheet.name, f"different names in {names.name!r}", len(used), limits.COLUMNS)
    spellings: dict[str, list[NDArray[np.intp]]] = {}
    for code, rows in zip(used, np.split(order, starts[1:]), strict=False):
        spellings.setdefault(account.tag(tags[code]), []).append(rows)
    account.drop(values.name, "no tag name", sum(map(len, spellings.pop("", []))))
    values.heading = "value"  # its text is kept, since any of the tags may be a text tag
    (cells,) = read_columns(sheet, [values], settings, account)
    account.drop(
        "(no tag)", "no time", (~cells.empty() & (ticks == NEVER) & np.array(tags, bool)[codes]).sum()
    )
    flags = [
        c
        for c in sheet.columns
        if c.meaning == "quality" or (not c.heading and c is not values and is_quality(c))
    ]
    flag = None if lab else max(flags, key=lambda c: key(c.heading) == "opcquality", default=None)
    filled = ~np.isnan(cells.numbers) & (ticks != NEVER)
    reasons = bad_quality(sheet, flag, headings, filled, settings) if flag else None
    units, descriptions = (_texts(sheet.column_for(what)) for what in ("unit", "description"))
    blocks = []
    for tag, parts in spellings.items():
        rows = np.sort(np.concatenate(parts))
        measured = rows[filled[rows]]
        for unit in units(measured) or [cells.unit * bool(len(measured))]:
            account.describe(tag, unit, next(iter(descriptions(measured)), ""))
        own = tag_values(tag, cells, values, rows, account)
        blocks.append(
            Block(rows, {tag: own if reasons is None else without(tag, own, reasons[rows], account)})
        )
    if not blocks:
        raise DataError(f"{sheet.name} has no row with a time, a name in {names.name!r} and a value.")
    return blocks


def _texts(column: Column | None) -> Callable[[NDArray[np.intp]], list[str]]:
    """A way to look up the distinct texts that a column, if there is one, has in some rows."""
    if column is None:
        return lambda rows: []
    codes, texts = labels(column.cells)
    return lambda rows: [texts[code] for code in pd.unique(codes[rows]) if texts[code]]
