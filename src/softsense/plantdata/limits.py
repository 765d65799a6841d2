"""The largest input that is read. Each limit is checked before the memory is asked for."""

from softsense.errors import DataError

FILE_BYTES = 4_000_000_000
UNPACKED_BYTES = 2_000_000_000
COMPRESSION = 200  # real workbooks shrink five to twenty times
COLUMNS = 10_000
CELLS = 300_000_000
SHEET_CELLS = 60_000_000
GRID_ROWS = 20_000_000


def check(where: str, what: str, found: int, limit: int, cure: str = "Export less at a time") -> None:
    if found > limit:
        raise DataError(f"{where}: {found:,} {what} is past the limit of {limit:,}. {cure}.")


def check_shape(where: str, rows: int, columns: int) -> None:
    check(where, "columns", columns, COLUMNS, "Export only the tags that may matter")
    check(where, "cells", rows * columns, CELLS)
