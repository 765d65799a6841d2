"""Where a table begins, and which of the rows above it hold its names, units and descriptions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from softsense.plantdata.cells import NUMBER, tidy
from softsense.plantdata.stamps import CLOCK, is_date
from softsense.plantdata.vocabulary import TIMES, UNIT, is_status, meaning

Row = Sequence[str]
HEAD_ROWS = 400


@dataclass(frozen=True)
class Header:
    """The rows above the data. Lists are empty where a file has no such row."""

    start: int
    """The first row of data."""
    names: Row = ()
    units: Row = ()
    descriptions: Row = ()
    skipped: int = 0
    """How many rows above the data hold something else, such as a title."""


@lru_cache(maxsize=4096)
def kind(cell: str) -> str:
    """A letter for what a cell holds: nothing (space), a number, a date, a clock, a status or other text."""
    cell = tidy(cell[:100]).strip('"')
    if not cell:
        return " "
    if NUMBER.match(cell):
        return "n"
    return "d" if is_date(cell) else "c" if CLOCK.fullmatch(cell) else "s" if is_status(cell) else "t"


def _shape(row: Row) -> str:
    return "" if row and row[0].startswith("# ") and len(row[0]) > 2 else "".join(map(kind, row))


def find_header(rows: Sequence[Row]) -> Header:
    """Read the first rows of a sheet. Where none of them is data, `start` is their number."""
    rows = rows[: max(40, 4000 // max(map(len, rows), default=1))] if _starts_soon(rows) else rows
    shapes = [_shape(row) for row in rows]
    dated = [shape for shape in shapes if "d" in shape]
    timed = 2 * len(dated) >= sum("n" in shape for shape in shapes[-len(shapes) // 2 :]) and bool(dated)
    data = [("d" in shape) if timed else _is_numeric(shape) for shape in shapes]
    start = next(
        (i for i in range(len(rows)) if data[i] and not _is_detail(i, rows, shapes, data)), len(rows)
    )
    if start == len(rows):
        return Header(start)
    body = [shape for shape, is_data in zip(shapes[start:], data[start:], strict=True) if is_data]
    used = {place for shape in body for place, letter in enumerate(shape) if letter != " "}
    clock = shapes[start].find("d") if timed else -1
    above = {i: [tidy(cell) for cell in rows[i]] for i in range(start) if shapes[i].strip() and not data[i]}
    fit = {i: _fit(row, clock, used) for i, row in above.items()}
    candidates = [i for i in above if 2 * fit[i][1] >= len(used) - (timed and len(used) > 2)]
    if not candidates:
        return Header(start, skipped=sum(bool(shape.strip()) for shape in shapes[:start]))
    # Of rows that fit alike, a description follows the names, and a title is set apart or labelled.
    apart = max((i for i in range(max(candidates)) if not shapes[i].strip()), default=-1)
    best = max(candidates, key=lambda i: (*fit[i], i > apart, i if fit[i][3] else -i))
    below = [
        row
        for i, row in above.items()
        if i > best and not _is_numeric(shapes[i]) and "n" not in shapes[i][1:2]
    ]
    units = next((row for row in below if _is_units(row)), None)
    others = [row for row in below if row is not units]
    if units is None and others and max(map(len, others[-1][1:]), default=0) <= 8:
        units = others.pop()
    if units and all(re.search(r"\w[ ]?[(\[].+[)\]]$", cell) for cell in units[1:] if cell):
        others.append([re.sub(r" ?[(\[].*", "", cell) for cell in units])  # Top temperature (degC)
        units = [re.sub(r"^.*[(\[]", "", cell) for cell in units]
    taken = 1 + min(len(below), 2)
    return Header(
        start,
        _qualified(above[best], above.get(best - 1, [])),
        units or (),
        others[0] if others else (),
        sum(bool(shape.strip()) for shape in shapes[:start]) - taken,
    )


def _starts_soon(rows: Sequence[Row]) -> bool:
    """Whether the data is well under way by row 40, so that the rows after it need no look."""
    return len(rows) > 40 and _shape(rows[20]) == _shape(rows[39]) == _shape(rows[-1]) != ""


def _is_numeric(shape: str) -> bool:
    return "n" in shape and (shape.count("n") >= shape.count("t") or shape.count("n") > 1 or shape[0] == "n")


def _is_detail(i: int, rows: Sequence[Row], shapes: list[str], data: list[bool]) -> bool:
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
    labelled = tidy(rows[i][0]).endswith(":")
    return labelled or any(width > len(filled) or (width and len(filled) <= 2) for width in widths)


def _is_units(row: Row) -> bool:
    cells = [cell.strip("[]()") for cell in row if cell]
    known = sum(len(cell) <= 10 and bool(UNIT.fullmatch(cell)) for cell in cells)
    return meaning(cells[0]) == "unit" or 2 * known > len(cells)


def _fit(row: Row, clock: int, used: set[int]) -> tuple[bool, float, bool, bool]:
    """How well a row would serve as the names: greater is better."""
    cells = [cell for place, cell in enumerate(row) if place in used and place != clock and cell]
    label = row[clock] if 0 <= clock < len(row) else ""
    names = sum(0.5 if kind(cell) == "n" else 1 for cell in set(cells)) + (clock >= 0)
    aside = _is_units(row) or meaning(label) == "description" or (label.endswith(":") and not meaning(label))
    return not aside, names, meaning(label) in (*TIMES, "tag"), bool(label)


def _qualified(names: Row, above: Row) -> list[str]:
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
