"""Opening a file of any kind as sheets."""

import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from softsense.errors import DataError
from softsense.names import fold
from softsense.plantdata import limits
from softsense.plantdata.delimited import read_text
from softsense.plantdata.export import Account
from softsense.plantdata.header import HEAD_ROWS, find_header
from softsense.plantdata.sheet import Sheet, from_pandas, from_values, headed, spell
from softsense.settings.reading import ReadSettings

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)>')


def open_file(path: Path, wanted: str | None, settings: ReadSettings, account: Account) -> list[Sheet]:
    """The sheets of a file. Its first bytes tell its kind, since many an `.xls` is really text."""
    try:
        if path.is_dir():
            raise DataError(f"{path} is a folder. Name the files in it.")
        limits.check(str(path), "bytes", path.stat().st_size, limits.FILE_BYTES)
        with path.open("rb") as file:
            start = file.read(4)
        if not start:
            raise DataError(f"{path} is empty. Export it again.")
        if start == b"PAR1":
            account.formats.append("Parquet")
            return [_parquet(path)]
        if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            account.formats.append("workbook")
            return _workbook(path, wanted, account)
        return [read_text(path, settings, account)]
    except FileNotFoundError:
        raise DataError(f"There is no file {path}.") from None
    except (OSError, pa.ArrowException) as error:
        raise DataError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def _parquet(path: Path) -> Sheet:
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
            limits.check_shape(str(path), sum(group.num_rows for group in groups), file.metadata.num_columns)
            limits.check(
                str(path), "bytes unpacked", sum(g.total_byte_size for g in groups), limits.FILE_BYTES
            )
            table = file.read()
        table.validate(full=True)
        frame = table.to_pandas()
    except DataError:
        raise
    except (ValueError, KeyError, TypeError) as error:  # from the description that pandas left in it
        raise DataError(f"{path} is a damaged Parquet file ({error}). Export it again.") from None
    sheet = from_pandas(frame, str(path))
    sheet.rows = None
    return sheet


def _workbook(path: Path, wanted: str | None, account: Account) -> list[Sheet]:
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
                header = find_header([[spell(cell) for cell in row] for row in rows[:HEAD_ROWS]])
                if header.start == min(len(rows), HEAD_ROWS):
                    account.notes += [f"{path.name}: the sheet {name!r} holds no table."] * bool(rows)
                    continue
                columns = [
                    pa.chunked_array([from_values(c)]) for c in zip(*rows[header.start :], strict=True)
                ]
                first = (page.start or (0, 0))[0] + header.start + 1
                sheets.append(headed(f"{path}, sheet {name!r}", header, columns, _rows_from(first)))
                sheets[-1].book = str(path)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        raise DataError(
            f"{path} is not a workbook that can be read ({error}). "
            "If it is an archive, unpack it. If it has a password, save it without."
        ) from None
    if not sheets:
        raise DataError(f"{path} has no rows of data. Expected a header, and below it times and numbers.")
    return sheets


def _rows_from(first: int) -> Callable[[int], str]:
    return lambda row: f"row {first + row}"


def _check_size(path: Path) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far from the table can ask for gigabytes."""
    with zipfile.ZipFile(path) as archive:
        most = min(limits.UNPACKED_BYTES, max(50_000_000, limits.PACKING * path.stat().st_size))
        cure = "Save it as CSV"
        limits.check(
            str(path), "bytes unpacked", sum(part.file_size for part in archive.infolist()), most, cure
        )
        for part in (name for name in archive.namelist() if name.endswith(".xml")):
            height = width = 0
            with archive.open(part) as file:
                while block := file.read(1 << 20) + file.readline(1 << 8):
                    if cells := _FILLED_CELL.findall(block):
                        letters = max({column for column, _ in cells}, key=lambda name: (len(name), name))
                        width = max(width, sum((b - 64) * 26**i for i, b in enumerate(reversed(letters))))
                        height = max(height, int(cells[-1][1]))
            cure = "Delete any stray cell far from the table, or save it as CSV"
            limits.check(str(path), "cells in a sheet", height * width, limits.SHEET_CELLS, cure)
