"""The columns of one file, worksheet or pandas table, before anything is made of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from python_calamine import CellError

from softsense.errors import DataError
from softsense.plantdata import limits
from softsense.plantdata.cells import tidy
from softsense.plantdata.header import Header
from softsense.plantdata.vocabulary import meaning


@dataclass(eq=False)
class Column:
    heading: str
    place: int
    cells: Any
    """An Arrow array: text, or numbers or times where the source already has them as such."""
    unit: str = ""
    description: str = ""

    @property
    def name(self) -> str:
        return self.heading or f"c{self.place}"

    @property
    def meaning(self) -> str:
        return meaning(self.heading)


@dataclass(eq=False)
class Sheet:
    name: str
    columns: list[Column]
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
    """For a table that was read before, what its files left open: see `Account.close`."""
    notes: list[str] = field(default_factory=list)

    def column_for(self, *meanings: str) -> Column | None:
        """The first column with the first of these meanings that any has."""
        return next(
            (column for wanted in meanings for column in self.columns if column.meaning == wanted), None
        )

    def error(self, row: int, message: str) -> DataError:
        return DataError(f"{self.name}, {self.locate(int(row))}: {message}")


@dataclass(eq=False)
class Block:
    """Tags that share their rows of a sheet."""

    rows: NDArray[np.intp]
    values: dict[str, NDArray[Any]]
    empty: dict[str, NDArray[np.bool_]] = field(default_factory=dict)
    """For a wide table, the cells with nothing in them, as opposed to a bad value."""


def headed(name: str, header: Header, columns: Sequence[Any], locate: Callable[[int], str]) -> Sheet:
    """A sheet of the columns found under a header."""
    if header.across:
        raise DataError(f"{name} has its times across a row. Transpose it, so that each time has a row.")
    rows = [[*row, *[""] * len(columns)] for row in (header.names, header.units, header.descriptions)]
    sheet = Sheet(
        name,
        [
            Column(rows[0][i], i, cells, rows[1][i].strip("[]()"), rows[2][i])
            for i, cells in enumerate(columns)
        ],
        locate,
    )
    if header.skipped:
        sheet.notes.append(f"Passed over {header.skipped} title or detail row(s) above the data.")
    return sheet


def spell(cell: object) -> str:
    """A spreadsheet's or Python's value as text that can be read in only one way."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        text = "" if cell != cell else repr(float(cell)).removesuffix(".0")
        return text + "0" * (text[-4:-3] == "." and "e" not in text)  # 1.234 might pass for a thousand
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(cell, CellError):
        return cell.value
    return "" if cell is None or cell is pd.NaT or cell is pd.NA else str(cell)


def from_values(values: Sequence[object]) -> Any:
    """A column of Python values: numbers if that is all they are, or else text."""
    if set(map(type, values)) <= {float, type(None)}:
        return pa.array(values, pa.float64())
    return pa.array([spell(value).encode(errors="replace") for value in values], pa.string())


def from_pandas(table: pd.DataFrame, name: str) -> Sheet:
    """A pandas table as a sheet. An index that is more than row numbers becomes its first column."""
    limits.check_shape(name, *table.shape)
    index = table.index.to_timestamp() if isinstance(table.index, pd.PeriodIndex) else table.index
    numbered = pd.api.types.is_integer_dtype(index) and not index.hasnans and (index < 10**8).all()
    levels = [] if numbered else [index.get_level_values(level) for level in range(index.nlevels)]
    columns = [Column(_index_heading(level), -1, _from_series(level)) for level in levels]
    for place, (heading, series) in enumerate(table.items()):
        parts = heading if isinstance(heading, tuple) else (heading,)
        text = "" if isinstance(table.columns, pd.RangeIndex) else tidy(" ".join(map(str, parts)))
        columns.append(Column(text, place, _from_series(series)))
    rows = index.astype(np.int64) if numbered else None
    return Sheet(name, columns, lambda row: f"row {row}", from_pandas=True, rows=rows, attrs=table.attrs)


def _index_heading(level: pd.Index) -> str:
    if isinstance(level, pd.DatetimeIndex):
        return str(level.name) if meaning(str(level.name)) == "sampled" else "time"
    return str(level.name or ("time" if level.dtype.kind == "f" else "index"))


def _from_series(series: Any) -> Any:
    if series.dtype.kind in "fiub":
        exact = series.dtype.kind in "iu"  # long sample numbers must keep their digits
        values = series if exact else series.to_numpy(float, na_value=np.nan)
        return pa.chunked_array([pa.array(values, from_pandas=True)])
    if series.dtype.kind == "M" and not isinstance(series.dtype, pd.ArrowDtype):
        return pa.chunked_array([pa.array(series)])
    if isinstance(series.dtype, pd.StringDtype):
        return pa.table({"text": series.array})["text"].cast(pa.string())
    return pa.chunked_array([from_values(series.tolist())])
