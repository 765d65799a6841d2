"""Workbooks to sheets."""

import re
import zipfile
import zlib
from functools import partial
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from softsense.errors import DataError
from softsense.names import fold
from softsense.plantdata import limits
from softsense.plantdata.export import ReadLog
from softsense.plantdata.sheets.frames import cell_text, from_values
from softsense.plantdata.sheets.header import HEAD_ROWS, find_header, sheet_from
from softsense.plantdata.sheets.sheet import Sheet, no_rows

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)>')


def read_workbook(path: Path, wanted: str | None, log: ReadLog) -> list[Sheet]:
    """The sheet that is `wanted`, or else every visible one that holds a table."""
    sheets = []
    try:
        if zipfile.is_zipfile(path):
            _check_size(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible]
            if wanted is not None and not (names := [n for n in book.sheet_names if fold(n) == fold(wanted)]):
                raise DataError(
                    f"{path} has no sheet {wanted!r}. It has {', '.join(map(repr, book.sheet_names))}."
                )
            for name in names:
                page = book.get_sheet_by_name(name, load_merged_cells=False)
                limits.check_shape(str(path), page.height, page.width)
                rows = page.to_python(preserve_errors=True, empty_as_none=True)
                header = find_header([[cell_text(cell) for cell in row] for row in rows[:HEAD_ROWS]])
                if header.start == min(len(rows), HEAD_ROWS):
                    if rows:
                        log.notes.append(f"{path.name}: the sheet {name!r} holds no table.")
                    continue
                columns = [
                    pa.chunked_array([from_values(c)]) for c in zip(*rows[header.start :], strict=True)
                ]
                first = (page.start or (0, 0))[0] + header.start + 1
                sheets.append(sheet_from(f"{path}, sheet {name!r}", header, columns, partial(_locate, first)))
                sheets[-1].book = str(path)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        raise DataError(
            f"{path} is not a workbook that can be read ({error}). "
            "If it is an archive, unpack it. If it has a password, save it without."
        ) from None
    if not sheets:
        raise no_rows(str(path))
    return sheets


def _locate(first: int, row: int) -> str:
    return f"row {first + row}"


def _check_size(path: Path) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far from the table can ask for gigabytes."""
    with zipfile.ZipFile(path) as archive:
        most = min(limits.UNPACKED_BYTES, max(50_000_000, limits.COMPRESSION * path.stat().st_size))
        cure = "Save it as CSV"
        limits.check(
            str(path), "bytes unpacked", sum(part.file_size for part in archive.infolist()), most, cure
        )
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
