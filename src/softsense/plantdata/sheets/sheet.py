"""The columns of one file, worksheet or pandas table, before anything is made of them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from softsense.errors import DataError
from softsense.plantdata.cells.numbers import NUMBER, decimal_marks, read_numbers
from softsense.plantdata.cells.stamps import TIME_OF_DAY, is_date
from softsense.plantdata.cells.text import some_cells, tidy
from softsense.plantdata.vocabulary import meaning, means_no_value


@lru_cache(maxsize=4096)
def kind(cell: str) -> str:
    """A letter for what a cell holds: nothing (space), number, date, clock time, status or other text."""
    cell = tidy(cell[:100]).strip('"')
    if not cell:
        return " "
    if NUMBER.match(cell):
        return "n"
    return (
        "d" if is_date(cell) else "c" if TIME_OF_DAY.fullmatch(cell) else "s" if means_no_value(cell) else "t"
    )


@dataclass(eq=False)
class SheetColumn:
    """One column of a sheet: its heading, its position from the left, and its cells as they were written."""

    heading: str
    position: int
    cells: Any
    """An Arrow array: text, or numbers or times where the source already has them as such."""
    unit: str = ""
    description: str = ""

    @property
    def name(self) -> str:
        return self.heading or f"c{self.position}"

    @property
    def meaning(self) -> str:
        return meaning(self.heading)

    def kinds(self, size: int = 60) -> str:
        """The `kind` of each of some filled cells, from all along it."""
        return "".join(map(kind, some_cells(self.cells, size)))

    def numbers(self) -> NDArray[np.float64]:
        """Its cells as numbers, where they are times or row numbers rather than a tag's values."""
        return read_numbers(self.cells, min(decimal_marks(some_cells(self.cells)), default=".")).numbers


@dataclass(eq=False)
class Sheet:
    """The table in one text file, worksheet or pandas table."""

    name: str
    columns: list[SheetColumn]
    locate: Callable[[int], str]
    """Where a row of data is, as the user would look for it: `line 14`."""
    mark: str | None = None
    """The decimal mark, where the first rows show it."""
    semicolons: bool = False
    """Where cells are set apart like this, 1.234 may well be a thousand."""
    book: str = ""
    """The workbook that it is part of."""
    from_pandas: bool = False
    rows: pd.Index | None = None
    """A pandas table's own row numbers."""
    attrs: dict[str, Any] = field(default_factory=dict)
    """For a table that was read before, what its files left open: see `ReadLog.export`."""
    notes: list[str] = field(default_factory=list)

    def column_for(self, *meanings: str) -> SheetColumn | None:
        """The first column with the first of these meanings that any has."""
        return next(
            (column for wanted in meanings for column in self.columns if column.meaning == wanted), None
        )

    def error(self, row: int, message: str) -> DataError:
        return DataError(f"{self.name}, {self.locate(int(row))}: {message}")


def no_rows(name: str) -> DataError:
    return DataError(f"{name} has no rows of data. Expected a header, and below it times and numbers.")
