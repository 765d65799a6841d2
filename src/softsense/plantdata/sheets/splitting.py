"""How a line of text is cut into cells: at a separator, or where its columns line up."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice

from softsense.errors import DataError
from softsense.plantdata import limits
from softsense.plantdata.sheets.header import HEAD_ROWS, TextRow, find_header
from softsense.plantdata.sheets.sheet import kind

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}

NumberedRows = Iterator[tuple[int, TextRow]]
"""Rows of cells, each with the number of the line that it ends on."""
Splitter = Callable[[Iterable[str]], NumberedRows]

_CLOCK = r"\d\d?:\d\d\S*(?: [AP]M\b)?"
_DATE = r"\d+[-/.]\w+[-/.]\d+|\d\d? [A-Z][a-z]+ \d{4}"
_TOKEN = re.compile(rf'"[^"]*"|(?:{_DATE}) {_CLOCK}|{_CLOCK}|\S+')


def find_split(name: str, first: list[str], lines: Callable[[], Iterator[str]]) -> tuple[str, Splitter]:
    """A file's separator, judged by its `first` lines, and the way to cut its lines into rows."""
    separator = _separator([line for line in first if line.strip()][-20:])
    split = _split_aligned(name, lines) if separator == " " else partial(_split, separator=separator)
    return separator, split


def _split(lines: Iterable[str], separator: str) -> NumberedRows:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, row) for row in reader)


def _separator(lines: list[str]) -> str:
    """The separator that leaves the least text that is neither a number nor a time."""

    def leftover(separator: str) -> float:
        rows = [row[:200] for _, row in _split((line[:4000].strip(" \r\n") for line in lines), separator)]
        if 3 * sum(len(row) > 1 for row in rows) <= len(rows):
            return float("inf")
        # The later rows count for more, since the first may be a title.
        return sum(
            i * len(c.replace(" ", "")) for i, row in enumerate(rows, 1) for c in row if kind(c) in "ts"
        )

    # Spaces are in many a name, date and status, so they must do far better than the rest.
    return min(SEPARATORS, key=lambda separator: leftover(separator) * (3 if separator == " " else 1))


def _at_wide_gaps(line: str) -> TextRow:
    return re.findall(r"\S+(?: \S+)*", line)


def _at_any_gap(line: str) -> TextRow:
    return [cell.strip('"') for cell in _TOKEN.findall(line)] if ":" in line or '"' in line else line.split()


def _at(spans: list[tuple[int, int]], line: str) -> TextRow:
    return [line[start:end].strip() for start, end in spans] if line.strip() else []


def _split_aligned(name: str, lines: Callable[[], Iterator[str]]) -> Splitter:
    """A way to cut lines at spaces, though a cell may hold one, that gives each row the header's width."""
    head = list(islice(lines(), HEAD_ROWS))
    limits.check_shape(name, 1, max(len(line.split()) for line in head))
    start = find_header([_at_any_gap(line) for line in head]).start
    # A header may lack the first name, as pandas and R write it.
    for cut, lacking in ((_at_wide_gaps, 0), (_at_any_gap, 0), (str.split, 0), (_at_any_gap, 1)):
        names = find_header([cut(line) for line in head]).names
        widths = {len(cut(line)) for line in islice(lines(), start, None) if re.search(r"\d", line)}
        fits_header = widths == {len(names) + lacking} if names else cut is not _at_wide_gaps
        if len(widths) == 1 and widths != {1} and fits_header:
            return partial(_rows, cut)
    # Some cells are empty or hold spaces, so only their place on the line says whose they are.
    used: set[int] = set()
    for line in islice(lines(), max(start - 1, 0), None):
        used.update(place for place, letter in enumerate(line) if not letter.isspace())
    pattern = "".join("x" if place in used else " " for place in range(max(used) + 1))
    cut = partial(_at, [found.span() for found in re.finditer("x+", pattern)])
    rows = [cut(line) for line in head[start:]]
    if len(pattern.split()) < 2 or any(
        re.search(r"(?<![\d:/-])[\d.,]+ +-?[\d.,]+(?: |$)", cell) for row in rows for cell in row
    ):
        raise DataError(
            f"{name}: its lines hold different numbers of values, and do not line up in columns. "
            "Save it with commas, semicolons or tabs between the values."
        )
    return partial(_rows, cut)


def _rows(cut: Callable[[str], TextRow], lines: Iterable[str]) -> NumberedRows:
    return enumerate(map(cut, lines), 1)
