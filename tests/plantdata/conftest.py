from itertools import count
from pathlib import Path

import openpyxl
import pandas as pd
import pytest


@pytest.fixture
def exports():
    """Small exports written after vendors' documented layouts. None is from a real plant."""
    return Path(__file__).parent / "exports"


@pytest.fixture
def expected(exports):
    table = pd.read_csv(exports / "expected-process.csv", index_col=0, parse_dates=True)
    return table.set_axis(table.index.as_unit("ns"))


@pytest.fixture
def write(tmp_path):
    """Write lines to a new file."""
    numbers = count(1)

    def write(*lines, name=None, encoding="utf-8", end="\n"):
        path = tmp_path / (name or f"export{next(numbers)}.csv")
        path.write_bytes(("\n".join(lines) + end).encode(encoding))
        return path

    return write


@pytest.fixture
def workbook(tmp_path):
    """Write a workbook with a sheet for each keyword, from its rows."""

    def workbook(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return workbook
