"""Where a table begins, and which of the rows above it hold its names, units and descriptions."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress, pairwise
from typing import Any

from softsense.errors import DataError
from softsense.plantdata.cells.text import tidy
from softsense.plantdata.sheets.sheet import Sheet, SheetColumn, kind
from softsense.plantdata.vocabulary import TIMES, UNIT, key, meaning

TextRow = Sequence[str]
HEAD_ROWS = 400


@dataclass(frozen=True)
class Header:
    """The rows above the data. Lists are empty where a file has no such row."""

    start: int
    """The first row of data."""
    names: TextRow = ()
    units: TextRow = ()
    descriptions: TextRow = ()
    skipped: int = 0
    """How many rows above the data hold something else, such as a title."""
    across: bool = False
    """Whether the times run across a row, and not down a column."""


def _shape(row: TextRow) -> str:
    return "" if row and row[0].startswith("# ") and len(row[0]) > 2 else "".join(map(kind, row))


def find_header(rows: Sequence[TextRow]) -> Header:
    """Read the first rows of a sheet. Where none of them is data, `start` is their number."""
    rows = rows[:40] if _starts_soon(rows) else rows
    shapes = [_shape(row) for row in rows]
    start, body = _find_data(rows, shapes)
    if not body:
        return Header(start)
    used = {place for shape in body for place, letter in enumerate(shape) if letter != " "}
    clock = body[0].find("d")
    filled = [i for i in range(start) if shapes[i].strip()]
    above = {i: [tidy(cell) for cell in rows[i]] for i in filled if "d" not in shapes[i]}
    fit = {i: _fit(row, clock, used) for i, row in above.items()}
    candidates = [i for i in above if 2 * fit[i][1] >= len(used) - (clock >= 0 and len(used) > 2)]
    across = any(
        a.count("d") > 2 and "d" not in b and b.count("n") > 2 for a, b in pairwise(shapes[: start + 2])
    )
    if not candidates:
        return Header(start, skipped=len(filled), across=across)
    # Of rows that fit alike, a title is set apart or wordy, and descriptions follow the names.
    apart = max((i for i in range(max(candidates)) if not shapes[i].strip()), default=-1)
    wordy = {i: sum(" " in cell for cell in above[i]) for i in candidates}
    best = max(candidates, key=lambda i: (*fit[i], i > apart, -wordy[i], i if fit[i][3] else -i))
    below = [row for i, row in above.items() if i > best and not _is_numeric(shapes[i])]
    while start > best + 1 and "n" in shapes[start - 1] and above.get(start - 1, [""])[0][:1].isdecimal():
        start -= 1  # a first row with a mistyped time is data all the same
    skipped = sum(i < start for i in filled) - 1 - min(len(below), 2)
    names = _qualified(above[best], above.get(best - 1, []))
    return Header(start, names, *_units_and_descriptions(below), skipped, across)


def _find_data(rows: Sequence[TextRow], shapes: list[str]) -> tuple[int, list[str]]:
    """The first row of data, and the shapes of all such rows."""
    dated = sum("d" in shape for shape in shapes)
    if dated and 2 * dated >= sum("n" in shape for shape in shapes[len(shapes) // 2 :]):
        data = ["d" in shape for shape in shapes]
    else:
        data = [
            _is_numeric(shape) or (set(shape) == {"s"} and any(map(key, row)))
            for row, shape in zip(rows, shapes, strict=True)
        ]
        if len(rows) > 1 and len(rows[0]) > 2 and list(rows[0]) == list(map(str, range(len(rows[0])))):
            data[0] = False  # the names that pandas gives to columns that have none
    start = next(
        (i for i in range(len(rows)) if data[i] and not _is_detail(i, rows, shapes, data)), len(rows)
    )
    return start, list(compress(shapes[start:], data[start:]))


def _units_and_descriptions(rows: list[list[str]]) -> tuple[TextRow, TextRow]:
    units = next((row for row in rows if _is_units(row)), [])
    others = [row for row in rows if row is not units]
    if not units and others and max(map(len, others[-1][1:]), default=0) <= 8:
        units = others.pop()
    if units and all(re.search(r"\w ?[(\[].+[)\]]$", cell) for cell in units[1:] if cell):
        others.append([re.sub(r" ?[(\[].*", "", cell) for cell in units])  # Top temperature (degC)
        units = [re.sub(r"^.*[(\[]", "", cell) for cell in units]
    return units, others[0] if others else ()


def _starts_soon(rows: Sequence[TextRow]) -> bool:
    """Whether the data is well under way by row 40, so that the rows after it need no look."""
    return (
        len(rows) > 40
        and "n" in _shape(rows[-1])
        and _shape(rows[20]) == _shape(rows[39]) == _shape(rows[-1])
    )


def _is_numeric(shape: str) -> bool:
    return "n" in shape and (shape.count("n") >= shape.count("t") or shape.count("n") > 1 or shape[0] == "n")


def _is_detail(i: int, rows: Sequence[TextRow], shapes: list[str], data: list[bool]) -> bool:
    """Whether a row that looks like data is a detail above the header, like `Start, 15-Mar-24`."""
    filled = shapes[i].replace(" ", "")
    if filled[0] in "dn" and "n" in filled[1:]:
        return False
    for row, shape in zip(rows[:i], shapes, strict=False):
        if (
            "d" not in shape
            and len(shape.replace(" ", "")) > 1
            and any(meaning(tidy(c)) in TIMES for c in row)
        ):
            return False
    last = max(j for j in range(len(rows)) if data[j])
    widths = [
        shapes[j].count("t")
        for j in range(i + 1, min(last, i + 60))
        if not data[j] and rows[j] not in rows[:i]
    ]
    least = 1 if len(filled) <= 2 else len(filled) + ("n" in filled)
    return tidy(rows[i][0]).endswith(":") or max(widths, default=0) >= least


def _is_units(row: TextRow) -> bool:
    cells = [cell.strip("[]()") for cell in row if cell]
    known = sum(len(cell) <= 10 and bool(UNIT.fullmatch(cell)) for cell in cells)
    return meaning(cells[0]) == "unit" or 2 * known > len(cells)


def _fit(row: TextRow, clock: int, used: set[int]) -> tuple[bool, float, bool, bool]:
    """How well a row would serve as the names: greater is better."""
    cells = [cell for place, cell in enumerate(row) if place in used and place != clock and cell]
    label = row[clock] if 0 <= clock < len(row) else ""
    if label and not meaning(label):  # the same label over every pair, as in `Count, 6, Count, 6`
        cells = [cell for cell in cells if cell != label]
    numbered = 0.5 if clock < 0 or not label or meaning(label) in TIMES else 0  # tags may be named 101, 102
    names = sum(numbered if kind(cell) == "n" else 1 for cell in set(cells)) + (clock >= 0)
    aside = _is_units(row) or meaning(label) == "description" or (label.endswith(":") and not meaning(label))
    return not aside, names, meaning(label) in (*TIMES, "tag"), bool(label)


def _qualified(names: TextRow, above: TextRow) -> list[str]:
    """The names, with the tag above each where they only say Time, Value, Time, Value."""
    names = [re.sub(r"^'(?=[-=+@])|^#(?=\w)", "", name) for name in names]
    filled = [name for name in names if name]
    if len(set(filled)) == len(filled) or not all(map(meaning, filled)):
        return names
    tag = ""
    for place, name in enumerate(names):
        tag = (above[place] if place < len(above) else "") or tag
        names[place] = f"{tag} {name}".strip() if name else ""
    return names


def sheet_from(name: str, header: Header, columns: Sequence[Any], locate: Callable[[int], str]) -> Sheet:
    """A sheet of the columns found under a header."""
    if header.across:
        raise DataError(f"{name} has its times across a row. Transpose it, so that each time has a row.")
    rows = [[*row, *[""] * len(columns)] for row in (header.names, header.units, header.descriptions)]
    sheet = Sheet(
        name,
        [
            SheetColumn(rows[0][i], i, cells, rows[1][i].strip("[]()"), rows[2][i])
            for i, cells in enumerate(columns)
        ],
        locate,
    )
    if header.skipped:
        sheet.notes.append(f"Passed over {header.skipped} title or detail row(s) above the data.")
    return sheet
