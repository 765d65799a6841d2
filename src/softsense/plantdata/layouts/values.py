"""A sheet's columns as tags' values, with every lost cell counted."""

import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from softsense.plantdata import vocabulary
from softsense.plantdata.cells.numbers import (
    NUMBER,
    AmbiguousNumberError,
    ParsedNumbers,
    decimal_marks,
    read_numbers,
)
from softsense.plantdata.cells.text import as_text, read_states, some_cells
from softsense.plantdata.export import ReadLog
from softsense.plantdata.sheets.sheet import Sheet, SheetColumn
from softsense.plantdata.vocabulary import key
from softsense.settings.reading import ReadSettings

_REASONS = 12  # for one tag; the rest are counted together


@dataclass(eq=False)
class TagGroup:
    """The values of the tags that are in the same rows of a sheet."""

    rows: NDArray[np.intp]
    values: dict[str, NDArray[Any]]
    empty: dict[str, NDArray[np.bool_]] = field(default_factory=dict)
    """For a wide table, the cells with nothing in them, as opposed to a bad value."""


def read_columns(
    sheet: Sheet, columns: Sequence[SheetColumn], settings: ReadSettings, log: ReadLog
) -> list[ParsedNumbers]:
    """Read columns as numbers. A number like 1,234 follows its column's decimal mark, or else its sheet's."""
    shown = [
        decimal_marks(some_cells(c.cells)) if pa.types.is_string(c.cells.type) else set() for c in columns
    ]
    anywhere = set().union(*shown)

    def read(column: SheetColumn, own: set[str]) -> ParsedNumbers:
        marks = own or anywhere or set(sheet.mark or "")
        mark: str | None = settings.decimal or (min(marks) if len(marks) == 1 else None)
        if not (settings.decimal or anywhere or sheet.mark) and not sheet.semicolons:
            mark = None if _has_commas(column) else "."
        try:
            parsed = read_numbers(column.cells, mark)
        except AmbiguousNumberError as ambiguous:
            text = as_text(column.cells)[ambiguous.row].as_py().strip()
            raise sheet.error(
                ambiguous.row,
                f"{text!r} in {column.name!r} could have a decimal mark or a thousands separator. "
                'Set `decimal = "."` or `decimal = ","` to name the decimal mark.',
            ) from None
        if not parsed.holds_states() and column.meaning not in ("value", "result"):
            column.cells = None  # a large file's text need not outlive its numbers
            pa.default_memory_pool().release_unused()
        return parsed

    if "," in (settings.decimal, sheet.mark, *anywhere):
        log.formats.append("decimal commas")
    pa.default_memory_pool().release_unused()  # what parsing left behind would add to the peak
    with ThreadPoolExecutor(min(pa.cpu_count(), 4)) as pool:
        return list(pool.map(read, columns, shown))


def _has_commas(column: SheetColumn) -> bool:
    return pa.types.is_string(column.cells.type) and any("," in cell for cell in some_cells(column.cells))


def tag_values(
    tag: str, parsed: ParsedNumbers, column: SheetColumn, rows: NDArray[np.intp], log: ReadLog
) -> NDArray[Any]:
    """One tag's numbers or states in some rows, given in rising order."""
    if len(rows) < len(parsed.numbers):
        parsed = parsed.take(rows)
    values: NDArray[Any]
    if column.cells is not None and parsed.holds_states():
        values, lost = read_states(column.cells.take(rows))
    else:
        values, lost = parsed.numbers, parsed.reasons()
        _note_limits(tag, lost, log)
        if damaged := [text for text in lost if key(text) and re.fullmatch(r"[-+]?\d*(?:[.,]\d*){2,}", text)]:
            lost[f"misplaced decimal marks, as in {damaged[0][:20]}"] = sum(map(lost.pop, damaged))
    for rank, (text, count) in enumerate(lost.most_common()):
        log.drop(tag, (text[:60] or "empty") if rank < _REASONS else "other text", count)
        if key(text) == vocabulary.CUT_SHORT:
            log.notes.append(cut_short(tag))
    return values


def cut_short(tag: str) -> str:
    return f"The export of {tag} was cut short ('Resize to show all values'). Export it again for the rest."


def _note_limits(tag: str, reasons: Counter[str], log: ReadLog) -> None:
    """Take results such as <0.01, which were used, out of the reasons for dropping a cell."""
    for signs, use in (
        ("<≤", "below a limit were taken as half of it"),
        (">≥", "above a limit were taken as it"),
    ):
        texts = [text for text in reasons if text.startswith(tuple(signs)) and NUMBER.match(text)]
        if count := sum(reasons.pop(text) for text in texts):
            log.notes.append(f"{tag}: {count:,} result(s) {use}, such as {texts[0]!r}.")
