"""Where a table begins, and which of the rows above it hold its names, units and descriptions."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise, takewhile, zip_longest
from typing import Any

from softsense.errors import DataError
from softsense.plantdata.cells.text import tidy, tidy_heading
from softsense.plantdata.export import ReadLog
from softsense.plantdata.sheets.sheet import Sheet, SheetColumn, kind
from softsense.plantdata.vocabulary import TIMES, UNIT, key, meaning

TextRow = Sequence[str]
HEAD_ROWS = 400


@dataclass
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


def find_header(rows: Sequence[TextRow], given: Sequence[int] = (), first: int = 1) -> Header:
    """Read the first rows of a sheet. Where none of them is data, `start` is their number.

    `given` are the rows of names, where the user has said. They count from `first`, as the user sees them.
    """
    if given:
        named = [list(map(tidy_heading, row)) for n, row in enumerate(rows, first) if n in given]
        below = [list(map(tidy, row)) for row in rows[max(*given, first - 1) - first + 1 :]]
        details = list(takewhile(lambda row: not {"n", "d"} & set(_shape(row)), below))
        names = reduce(partial(_joined, always=True), named) if named else ()
        return Header(len(rows) - len(below) + len(details), names, *_units_and_descriptions(details))
    usual = _usual_shape(rows)
    end = next((i for i, row in enumerate(rows) if _is_data(row, usual)), len(rows))
    if end == len(rows):
        return Header(end)
    shapes = [_shape(row) for row in rows[: end + 20]]
    used = {place for shape in [*shapes[end:], usual] for place, letter in enumerate(shape) if letter != " "}
    clock = shapes[end].find("d")
    filled = [i for i in range(end) if any(map(tidy_heading, rows[i])) and shapes[i].strip()]
    above = {i: list(map(tidy_heading, rows[i])) for i in filled if "d" not in shapes[i]}
    fit = {i: _fit(row, clock, used) for i, row in above.items()}
    candidates = [i for i in above if 2 * fit[i][1] >= len(used) - (clock >= 0 and len(used) > 2)]
    across = any(a.count("d") > 2 < b.count("n") and "d" not in b for a, b in pairwise(shapes[: end + 2]))
    # Of rows that fit alike, a title is set apart or wordy, and descriptions follow the names.
    apart = max((i for i in range(max(candidates, default=0)) if not shapes[i].strip()), default=-1)
    wordy = {i: sum(" " in cell for cell in above[i]) for i in candidates}
    best = max(candidates, key=lambda i: (*fit[i], i > apart, -wordy[i], i if fit[i][3] else -i), default=-1)
    start = next((i for i in filled if i > best and _is_poor_data(rows[i], clock)), end)
    if not candidates:
        return Header(start, skipped=sum(i < start for i in filled), across=across)
    # Two rows name the columns together if that tells more of them apart than one row does.
    names, lower = above[best], best
    for i in (best, best - 1):
        if sum(map(bool, above.get(i, []))) > 1 and any(row := above.get(i + 1, [])) and not _is_units(row):
            both = _joined(above[i], row)
            if "n" not in shapes[i + 1] and _distinct(both, used - {clock}) > _distinct(
                names, used - {clock}
            ):
                names, lower = both, i + 1
    below = [row for i, row in above.items() if lower < i < start and not _is_numeric(shapes[i])]
    units, descriptions = _units_and_descriptions(below)
    two_rows = names is not above[best]
    skipped = sum(i < start for i in filled) - 1 - two_rows - min(len(below), 2)
    return Header(start, names, units, descriptions or (above[lower] if two_rows else ()), skipped, across)


def _usual_shape(rows: Sequence[TextRow]) -> str:
    """The commonest shape of the later rows. Where most of those with numbers have dates, it has one too."""
    shapes = list(filter(str.strip, map(_shape, rows[::-1][:40])))
    numeric = [shape for shape in shapes[: len(shapes) // 2 + 1] if "n" in shape]
    dated = [shape for shape in shapes if "d" in shape]
    body = dated if dated and 2 * len(dated) >= len(numeric) else numeric
    return max(body or shapes, key=lambda shape: ("n" in shape, body.count(shape)), default="")


def _is_data(row: TextRow, usual: str) -> bool:
    """Whether a row has its dates and numbers where the usual row has, unlike `Exported, 15-Mar-24`."""
    pairs = Counter(map("".join, zip(_shape(row), usual, strict=False)))
    if "d" in usual:
        return pairs["dd"] > 0 and ("n" not in usual or pairs["nn"] + pairs["n "] > 0)
    counts_columns = len(row) > 2 and list(row) == list(map(str, range(len(row))))  # as pandas names them
    return pairs["nn"] + pairs["n "] + pairs["dn"] > pairs["tn"] and not counts_columns


def _is_poor_data(row: TextRow, clock: int) -> bool:
    """Whether a row just below the names is data all the same, with a mistyped time or only bad values."""
    if clock < 0:
        return _is_numeric(shape := _shape(row)) or (set(shape) == {"s"} and any(map(key, row)))
    return clock < len(row) and (kind(row[clock]) == "d" or bool(re.match(r"\s*\d.*\d", row[clock])))


def _units_and_descriptions(rows: list[list[str]]) -> tuple[TextRow, TextRow]:
    units = next((row for row in rows if any(row) and _is_units(row)), [])
    others = [row for row in rows if any(row) and row is not units]
    if not units and others and max(map(len, others[-1][1:]), default=0) <= 8:
        units = others.pop()
    if units and all(re.search(r"\w ?[(\[].+[)\]]$", cell) for cell in units[1:] if cell):
        others.append([re.sub(r" ?[(\[].*", "", cell) for cell in units])  # Top temperature (degC)
        units = [re.sub(r"^.*[(\[]", "", cell) for cell in units]
    return units, others[0] if others else ()


def _is_numeric(shape: str) -> bool:
    return "n" in shape and (shape.count("n") >= shape.count("t") or shape.count("n") > 1 or shape[0] == "n")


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


def _distinct(names: TextRow, positions: set[int]) -> int:
    return len({name for position, name in enumerate(names) if name and position in positions})


def _joined(upper: TextRow, lower: TextRow, always: bool = False) -> list[str]:
    """Names from two rows. A cell of the upper row, such as Product, heads the columns up to the next one."""
    groups: list[tuple[str, list[str]]] = []
    for label, cell in zip_longest(upper, lower, fillvalue=""):
        if not groups or label not in ("", groups[-1][0]):
            groups.append((label, []))
        groups[-1][1].append(cell)
    names, grouped = [], {cell for _, cells in groups if len(cells) > 1 for cell in cells}
    for label, cells in groups:
        if not label or sum(map(bool, cells)) > 1 or (cells[0] and (always or cells[0] in grouped)):
            names += [f"{label} {cell}".strip() if cell and cells[0] else cell for cell in cells]
            names[-len(cells)] = names[-len(cells)] or label
        else:  # a tag's name above its description
            names += [label, *[""] * (len(cells) - 1)]
    return names


def sheet_from(
    name: str, header: Header, columns: Sequence[Any], locate: Callable[[int], str], log: ReadLog
) -> Sheet:
    """A sheet of the columns found under a header."""
    if header.across:
        raise DataError(f"{name} has its times across a row. Transpose it, so that each time has a row.")
    sheet = Sheet(name, [], locate, log)
    labels = zip_longest(header.names, header.units, header.descriptions, columns, fillvalue="")
    for position, (cells, (heading, unit, description, _)) in enumerate(zip(columns, labels, strict=False)):
        sheet.columns.append(SheetColumn(heading, position, cells, unit.strip("[]()"), description))
    if header.skipped > 0:
        sheet.notes.append(f"Passed over {header.skipped} title or detail row(s) above the data.")
    return sheet
