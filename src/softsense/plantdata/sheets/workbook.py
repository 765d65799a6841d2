"""Workbooks to sheets."""

import re
import zipfile
import zlib
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from softsense.errors import DataError
from softsense.names import fold
from softsense.plantdata import limits
from softsense.plantdata.export import ReadLog
from softsense.plantdata.sheets.frames import cell_text, from_values
from softsense.plantdata.sheets.header import HEAD_ROWS, find_header, sheet_from
from softsense.plantdata.sheets.sheet import Sheet, no_rows

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)>')


def read_workbook(path: Path, log: ReadLog) -> list[Sheet]:
    """The sheet that the settings name, or else every visible one that holds a table."""
    log.formats.append("workbook")
    wanted = log.use("sheet")
    try:
        if zipfile.is_zipfile(path):
            _check_size(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible]
            if wanted is not None and not (names := [n for n in book.sheet_names if fold(n) == fold(wanted)]):
                known = ", ".join(map(repr, book.sheet_names))
                raise DataError(f"{path} has no sheet {wanted!r}. It has {known}.")
            sheets = [_read(path, book.get_sheet_by_name(n, load_merged_cells=False), log) for n in names]
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        raise DataError(
            f"{path} is not a workbook that can be read ({error}). If it is an archive, unpack it. "
            "If it has a password, or is from an Excel before 1995, save it as .xlsx without one."
        ) from None
    if not any(sheets):
        raise no_rows(str(path))
    return list(filter(None, sheets))


def _read(path: Path, page: CalamineSheet, log: ReadLog) -> Sheet | None:
    limits.check_shape(str(path), page.height, page.width)
    name, first = f"{path}, sheet {page.name!r}", (page.start or (0, 0))[0] + 1
    rows = page.to_python(preserve_errors=True, empty_as_none=True)
    head = [list(map(cell_text, row)) for row in rows[:HEAD_ROWS]]
    header = find_header(head, log.use("header_rows"), first)
    if header.start >= len(head):
        if rows:
            log.notes.append(f"{name} holds no table.")
        return None
    columns = [pa.chunked_array([from_values(c)]) for c in zip(*rows[header.start :], strict=True)]
    sheet = sheet_from(name, header, columns, lambda row: f"row {first + header.start + row}", log)
    sheet.workbook = str(path)
    return sheet


def _check_size(path: Path) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far from the table can ask for gigabytes."""
    with zipfile.ZipFile(path) as archive:
        most = min(limits.UNPACKED_BYTES, max(50_000_000, limits.COMPRESSION * path.stat().st_size))
        unpacked = sum(part.file_size for part in archive.infolist())
        limits.check(str(path), "bytes unpacked", unpacked, most, "Save it as CSV")
        for part in (name for name in archive.namelist() if name.endswith(".xml")):
            height = width = 0
            with archive.open(part) as file:
                while chunk := file.read(1 << 20) + file.readline(1 << 8):
                    if cells := _FILLED_CELL.findall(chunk):
                        letters = max({column for column, _ in cells}, key=lambda name: (len(name), name))
                        width = max(width, sum((b - 64) * 26**i for i, b in enumerate(reversed(letters))))
                        height = max(height, int(cells[-1][1]))
            cure = "Delete any stray cell far from the table, or save it as CSV"
            limits.check(str(path), "cells in a sheet", height * width, limits.SHEET_CELLS, cure)
